import json

import pytest

from chimera.conversation import Conversation
from chimera.errors import ChimeraError, UsageError
from chimera.testing import Reply, call
from snapshot_trees import git, picture, repository, write
from solve_scripts import WRONG, prompt

PANEL = {"CHIMERA_FUSION_PANEL": "scripted/a,scripted/b,scripted/c"}


def found(*texts, file="calc.py"):
    return json.dumps({"findings": [{"file": file, "line": 2, "text": text} for text in texts]})


@pytest.fixture
def changed(project):
    repository(project, {".gitignore": "*.log\n"})
    write(project, {"calc.py": WRONG, "né w.py": "new = 1\n", "x.log": "ignored"})
    return project


def test_findings_have_a_file_and_a_line_and_nothing_changes(chimera, server, changed):
    before = picture(changed, [".chimera"])
    server.add(call("write_file", path="calc.py", content=""), found("It multiplies."))
    result = chimera("review")
    assert result.exit_code == 0 and picture(changed, [".chimera"]) == before
    assert result.stdout == "calc.py:2: medium: It multiplies.\n1 finding in 2 changed files.\n"
    asked = server.requests[0].text
    assert "    2 +    return a * b" in asked and "FILE né w.py" in asked and "x.log" not in asked


async def test_a_base_takes_in_the_branchs_commits_only(make_runtime, model, changed):
    git(changed, "branch", "trunk")
    git(changed, "add", "-A")
    git(changed, "commit", "-m", "work")
    runtime = make_runtime()
    assert "Nothing differs" in (await runtime.invoke("review", {})).output
    model.add(found())
    outcome = await runtime.invoke("review", {"base": "trunk"})
    assert outcome.output == "No findings in 2 changed files."
    with pytest.raises(UsageError, match="names no commit"):
        await runtime.invoke("review", {"base": "--all"})


async def test_its_git_commands_are_audited_and_a_deny_rule_stops_them(
    make_runtime, model, changed
):
    runtime = make_runtime()
    write(runtime.settings.config_dir, {"policy.yaml": "deny:\n  - git diff\n"})
    with pytest.raises(UsageError, match=r"(?s)The review command `git diff.*did not run"):
        await runtime.invoke("review", {})
    lines = map(json.loads, (runtime.home / "audit.jsonl").read_text().splitlines())
    decisions = [(line["tool"], line["outcome"]) for line in lines if line["kind"] == "judged"]
    assert decisions == [("review", "allowed"), ("review", "allowed"), ("review", "blocked")]
    assert not model.requests


async def test_outside_git_there_is_no_diff(make_runtime, project):
    with pytest.raises(UsageError, match="no git repository"):
        await make_runtime().invoke("review", {})


async def test_an_unusable_review_is_asked_again_and_never_reads_as_clean(
    make_runtime, model, changed
):
    model.add(found("x", file="invented.py"), "Looks fine.")
    with pytest.raises(ChimeraError, match=r"no usable review.*Looks fine"):
        await make_runtime().invoke("review", {})
    assert "no file invented.py" in model.requests[1].messages[-1].content


async def test_the_panel_reviews_and_the_judge_merges(make_runtime, model, changed):
    replies = {"a": found("first"), "b": found("second"), "c": Reply("no", status=400)}
    model.otherwise = lambda r: replies.get(r.model.partition("/")[2], found("merged"))
    outcome = await make_runtime(env=PANEL).invoke("review", {})
    assert [finding["text"] for finding in outcome.data["findings"]] == ["merged"]
    assert outcome.data["models"] == ["scripted/a", "scripted/b"]
    assert "medium: first" in prompt(model.requests[-1]) and "second" in prompt(model.requests[-1])


async def test_the_thread_remembers_a_review(make_runtime, model, changed):
    model.add(found("It multiplies."), "I will.")
    chat = await Conversation.open(make_runtime())
    await chat.handle("/review --base HEAD the arithmetic")
    await chat.handle("Mend that.")
    assert "the arithmetic" in prompt(model.requests[0])
    assert any("calc.py:2" in message.content for message in model.requests[1].messages)
