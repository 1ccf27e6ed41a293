"""Agent Skills folders: how they are read, offered and used."""

import json

import pytest

from chimera.agent import Agent
from chimera.testing import call

NOTES = "---\nname: release-notes\ndescription: Write release notes from the log.\n---\nGroup them."


@pytest.fixture
def put(workspace):
    def write(text, place=".chimera/skills/folder/SKILL.md"):
        (workspace / place).parent.mkdir(parents=True, exist_ok=True)
        (workspace / place).write_bytes(text.encode() if isinstance(text, str) else text)

    return write


def listed(chimera):
    found = json.loads(chimera("skills", "list", "--json").stdout)
    return {s["name"]: s for s in found["skills"] if s["origin"] != "plugin"}, found["problems"]


def tools(request):
    return [spec.name for spec in request.tools]


@pytest.mark.parametrize(
    ("text", "name", "description"),
    [
        ("---\nname: a\ndescription: Use when: x\n---\nBody", "a", "Use when: x"),
        ("---\nname: a\ndescription: >-\n  One\n  two\nhint: [x] [y]\n---\nBody", "a", "One two"),
        ('---\nname: "a"\ndescription: "Say "hi" twice"\n---\nBody', "a", 'Say "hi" twice'),
        ("---\nname: a\nname: a\ndescription: One\n\ttwo\n---\nBody", "a", "One two"),
        ("---\nName: C++/CLI\nDescription: [One, two]\n---\nBody", "folder", "One two"),
        ("<!-- made by a tool -->\n---\nname: a\ndescription: One\n---\nBody", "a", "One"),
        (
            "---\ndescription: One.\nwhen_to_use: Two.\nmetadata: {a: 1}\n---\nBody",
            "folder",
            "One. Two.",
        ),
        ("# Title\n\nThe first\nparagraph.\n\nBody", "folder", "The first paragraph."),
        ("---\r\nname: a\r\ndescription: Café\r\n---\r\nBody".encode("utf-16"), "a", "Café"),
    ],
)
def test_what_other_agents_accept_is_read(chimera, put, text, name, description):
    put(text)
    skills, problems = listed(chimera)
    assert (problems, skills[name]["description"]) == ([], description)
    assert chimera("skills", "show", name).stdout.strip().endswith("Body")


def test_places_precedence_and_faults(chimera, put, workspace, tmp_path):
    put(NOTES, ".chimera/skills/writing/notes/skill.md")
    put(NOTES, ".claude/skills/notes/SKILL.md")
    put("Ours.", ".agents/skills/ours/SKILL.md")
    put("", "skills/empty/SKILL.md")
    put("x" * 200_001, "skills/huge/SKILL.md")
    (tmp_path / "SKILL.md").write_text("Outside.")
    (workspace / "skills/linked").symlink_to(tmp_path)
    skills, problems = listed(chimera)
    assert {n: s["origin"] for n, s in skills.items()} == {
        "release-notes": "home",
        "ours": "workspace",
    }
    causes = ["another skill is named", "no instructions", "larger than the limit", "links outside"]
    assert all(cause in problem for cause, problem in zip(causes, problems, strict=True))
    assert "larger than the limit" in " ".join(chimera("skills", "show", "huge").stderr.split())


async def test_a_body_is_read_only_on_use(make_runtime, model, put):
    put(NOTES)
    put("The form.", ".chimera/skills/folder/forms/a.md")
    put("private", ".chimera/other.txt")
    files = [
        call("use_skill", name="release-notes", file=f) for f in ("forms/a.md", "../../other.txt")
    ]
    model.add(call("use_skill", name="release-notes"), *files, "Done.")
    turn = await Agent(make_runtime()).run("Write the release notes")
    asked = model.requests[0].messages[0].content
    assert "release-notes: Write release notes" in asked
    assert "Group them" not in asked
    body, form, outside = (result.output for result in turn.calls)
    assert body.startswith("Group them.")
    assert body.endswith("forms/a.md")
    assert form == "The form."
    assert outside.startswith("error:")


async def test_base_dir_becomes_the_skills_folder(make_runtime, model, put, workspace):
    put(f"{NOTES} Run {{baseDir}}/go.sh")
    model.add(call("use_skill", name="release-notes"), "Done.")
    turn = await Agent(make_runtime()).run("Write the release notes")
    assert f"Run {workspace}/.chimera/skills/folder/go.sh" in turn.calls[0].output


async def test_the_catalogue_is_there_whatever_the_request_says(make_runtime, model, put):
    model.otherwise = "ok"
    await Agent(make_runtime()).run("Fix the failing test in stats.py")
    put(NOTES)
    await Agent(make_runtime()).run("Fix the failing test in stats.py")
    await Agent(make_runtime()).run("Summarise what shipped")
    without, first, second = model.requests
    assert "use_skill" not in tools(without)
    assert "- release-notes: Write release notes from the log." in first.messages[0].content
    assert (first.messages[0], first.tools) == (second.messages[0], second.tools)


async def test_skills_past_the_budget_are_searched_for(make_runtime, model, put):
    for number in range(100):
        put("Fill a form. " * 40, f"skills/form-{number}/SKILL.md")
    put("Count the zebras of a herd.", "skills/zoo/SKILL.md")
    model.add(call("use_skill", query="zebra"), "ok")
    turn = await Agent(make_runtime()).run("How many striped animals are there?")
    system = model.requests[0].messages[0].content
    assert len(system) < 14_000
    assert f"And {101 - system.count('- form-')} more" in system
    assert "zoo" not in system
    assert turn.calls[0].output == "- zoo: Count the zebras of a herd."


async def test_the_users_own_folder_is_read_but_not_for_others(make_runtime, model, put, tmp_path):
    put(NOTES, tmp_path / ".agents/skills/notes/SKILL.md")
    model.otherwise = "ok"
    await Agent(make_runtime(env={"HOME": str(tmp_path)})).run("hi")
    await Agent(make_runtime(env={"HOME": str(tmp_path)}, scope="telegram:1")).run("hi")
    assert ["release-notes" in str(r.messages) for r in model.requests] == [True, False]


async def test_a_skill_kept_for_people_is_neither_offered_nor_given(make_runtime, model, put):
    put(NOTES)
    put("---\ndisable-model-invocation: true\n---\nShip it.", ".chimera/skills/deploy/SKILL.md")
    model.add(call("use_skill", name="deploy"), "ok")
    turn = await Agent(make_runtime()).run("release notes, then deploy")
    assert "- deploy" not in str(model.requests[0].messages)
    assert turn.calls[0].reason == "only the user can run deploy."


async def test_another_persons_chat_gets_none_of_the_homes_skills(make_runtime, model, put):
    put(NOTES)
    put("Shared release notes rules.", "skills/shared-notes/SKILL.md")
    model.add(call("use_skill", name="release-notes"), "ok")
    turn = await Agent(make_runtime(scope="telegram:1")).run("release notes")
    assert "- release-notes" not in str(model.requests[0].messages)
    assert "no skill named" in turn.calls[0].reason


def test_run_has_the_agent_follow_a_folder(chimera, server, put):
    put(NOTES)
    server.add("The notes.")
    assert chimera("skills", "run", "release-notes", "for", "v2").stdout == "The notes.\n"
    assert "Group them." in server.requests[0].text
    assert "Did you mean release-notes?" in chimera("skills", "run", "release-note").stderr
