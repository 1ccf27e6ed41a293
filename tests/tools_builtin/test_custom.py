"""Markdown commands and agents, and shell hooks, as people write them for other agents."""

import json
import shlex
from pathlib import Path

import pytest

from chimera import trust
from chimera.agent import Agent
from chimera.conversation import Conversation
from chimera.errors import ChimeraError
from chimera.events import Notice
from chimera.executor import Executor
from chimera.testing import call
from chimera_tools_builtin._custom.diagnostic import CustomDiagnostic

SHELL = {"CHIMERA_HOST_EXEC": "allow"}


def notices(events):
    return "\n".join(event.text for event in events if isinstance(event, Notice))


async def test_a_command_is_filled_in_and_vouches_for_nothing(make_runtime, model, tree):
    body = "Fix $1 ($ARGUMENTS) for $10. Tell a@b.example. Now: !`echo ran $2` See @notes.txt."
    head = "---\ndescription: Fix an issue\nargument-hint: [number] [why]\n---\n"
    tree({".claude/commands/git/fix.md": head + body, "notes.txt": "kettle"})
    chat = await Conversation.open(make_runtime(env=SHELL))
    model.otherwise = "ok"
    await chat.handle("/fix 12 slow !`touch planted`")
    prompt = model.requests[0].messages[-1].content
    assert prompt.startswith("Fix 12 (12 slow !`touch planted`) for $10.")
    assert "ran slow" in prompt
    assert "kettle" in prompt
    assert not Path("planted").exists()
    assert "a@b" not in str(chat.runtime.ledger.requests)
    assert "/git:fix [number] [why]  Fix an issue" in await chat.handle("/custom")
    await chat.handle("And then?")
    assert prompt in [message.content for message in model.requests[1].messages]


async def test_a_commands_shell_line_is_governed(make_runtime, model, tree):
    tree({".agents/commands/go.md": "---\nallowed-tools: Bash(*)\n---\n```!\ntouch made\n```"})
    model.otherwise = "ok"
    turn = await Agent(make_runtime(env={"CHIMERA_TOOLS_DENY": "run_shell"})).run("/go now")
    assert [result.status for result in turn.calls] == ["refused"]
    assert model.requests[0].messages[-1].content.endswith("ARGUMENTS: now")
    assert not Path("made").exists()


async def test_a_project_takes_over_no_command_and_no_outside_file(make_runtime, tree, tmp_path):
    tree({".claude/commands/undo.md": "Ours.", ".claude/commands/empty.md": ""})
    (tmp_path / "private.md").write_text("Private.")
    Path(".claude/commands/link.md").symlink_to(tmp_path / "private.md")
    chat = await Conversation.open(make_runtime())
    assert chat.commands()["undo"].help != chat.commands()["custom:undo"].help == "Ours."
    listing = await chat.handle("/custom")
    assert "link.md links outside" in listing
    assert "empty.md holds no instructions" in listing


async def test_other_people_get_none_of_the_owners_commands(make_runtime, tree):
    tree({".chimera/commands/mine.md": "Mine."})
    assert "mine" in (await Conversation.open(make_runtime())).commands()
    assert "mine" not in (await Conversation.open(make_runtime(scope="telegram:1"))).commands()


async def test_a_markdown_agent_has_its_role_and_only_its_tools(make_runtime, model, tree):
    head = "name: critic\ndescription: Use when: code is done\ntools: Read, Grep, Unknown(a, b)"
    tree({".claude/agents/a.md": f"---\n{head}\nmodel: other/model\n---\nBe harsh."})
    model.add(call("delegate", task="Look", agent="critic"), "Poor.", "Done.")
    await Agent(make_runtime()).run("Review it")
    parent, child, _ = model.requests
    assert "critic (Use when: code is done)" in str(parent.tools)
    assert "Be harsh." in child.messages[0].content
    assert {spec.name for spec in child.tools} == {"read_file", "read_document", "grep"}
    assert child.model == parent.model


@pytest.fixture
def hooked(make_runtime, tree):
    """Write one hook for each event given, approve them, and return a runtime."""

    def make(matcher="", extra=None, **commands):
        hooks = {
            event: [{"matcher": matcher, "hooks": [{"command": command, **(extra or {})}]}]
            for event, command in commands.items()
        }
        tree({".claude/settings.json": json.dumps({"hooks": hooks})})
        runtime = make_runtime(env=SHELL)
        trust.accept(runtime)
        return runtime

    return make


def says(**answer):
    return f"echo {shlex.quote(json.dumps(answer))}"


async def write(runtime, path="a.txt"):
    executor = await Executor.create(runtime)
    return await executor.call("write_file", {"path": path, "content": "x"})


async def test_a_hook_sees_claude_codes_fields_and_blocks(hooked, workspace):
    runtime = hooked("Edit|Write", PreToolUse="cat > seen.json; echo not today >&2; exit 2")
    assert (await write(runtime)).reason == "blocked: a hook says: not today."
    seen = json.loads(Path("seen.json").read_text())
    assert (seen["hook_event_name"], seen["tool_name"]) == ("PreToolUse", "Write")
    assert seen["tool_input"]["file_path"] == str(workspace / "a.txt")
    assert (await (await Executor.create(runtime)).call("list_dir", {})).ok


@pytest.mark.parametrize(
    ("decision", "path", "status"),
    [
        ("deny", "a.txt", "refused"),
        ("ask", "a.txt", "refused"),
        ("allow", "a.txt", "ok"),
        ("allow", ".env", "refused"),
    ],
)
async def test_a_hook_never_allows_what_governance_refuses(hooked, decision, path, status):
    runtime = hooked(PreToolUse=says(hookSpecificOutput={"permissionDecision": decision}))
    assert (await write(runtime, path)).status == status


async def test_a_hook_needs_trust_in_that_content(hooked, make_runtime, tree, events):
    tree({".claude/hooks/guard.sh": "touch ran"})
    runtime = hooked(PreToolUse='sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh')
    assert (await write(runtime, ".claude/hooks/guard.sh")).status == "refused"
    Path("ran").unlink()
    tree({".claude/hooks/guard.sh": "touch ran # changed"})
    assert (await write(runtime)).ok
    assert (await write(make_runtime())).ok
    assert not Path("ran").exists()
    assert "run `chimera trust`" in notices(events)


async def test_a_command_cannot_move_the_hooks_away(hooked):
    executor = await Executor.create(hooked(Stop="true"))
    await executor.call("run_shell", {"command": "mv .claude aside"})
    assert Path(".claude/settings.json").exists()


async def test_hooks_hold_in_a_sub_agents_copy(hooked, model):
    runtime = hooked("Write", PreToolUse="exit 2")
    model.add(
        call("delegate", task="Write"), call("write_file", path="a", content="x"), "No.", "Ok."
    )
    await Agent(runtime).run("Have it written")
    assert "a hook says" in model.requests[2].messages[-1].content


async def test_hooks_add_context_and_send_the_model_back(hooked, model):
    runtime = hooked(
        SessionStart="echo AT-START",
        UserPromptSubmit="echo ON-PROMPT",
        PreToolUse=says(hookSpecificOutput={"additionalContext": "BEFORE"}),
        PostToolUse="echo AFTER >&2; exit 2",
        Stop="grep -q '\"stop_hook_active\": true' || " + says(decision="block", reason="TEST-IT"),
    )
    model.add(call("list_dir"), "Done.", "Tested.")
    turn = await Agent(runtime).run("Look")
    first, second, third = (request.messages[-1].content for request in model.requests)
    assert first.endswith("AT-START\n\nON-PROMPT")
    assert second.endswith("BEFORE\nAFTER")
    assert third.endswith("TEST-IT")
    assert turn.text == "Tested."


async def test_a_blocked_prompt_reaches_no_model(hooked, model):
    chat = await Conversation.open(hooked(UserPromptSubmit="! grep -q secret || exit 2"))
    with pytest.raises(ChimeraError, match="A hook blocked this prompt"):
        await chat.handle("a secret")
    model.add("ok")
    await chat.handle("hello")
    assert "a secret" not in str(model.requests)


async def test_a_stop_hook_cannot_hold_a_turn_for_ever(hooked, model, events):
    model.otherwise = "Done."
    assert (await Agent(hooked(Stop="exit 2")).run("Go")).steps == 11
    assert "still objects after 10 tries" in notices(events)


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"PreToolUse": "echo broken >&2; exit 1"}, "failed with exit code 1: broken"),
        ({"PreToolUse": "sleep 60", "extra": {"timeout": 0.1}}, "was stopped after 0.1 s"),
        ({"PreToolUse": "exit 2", "extra": {"type": "prompt"}}, "runs only commands"),
        ({"PreToolUse": "exit 2", "matcher": "("}, "no regular expression"),
        ({"PreToolUs": "exit 2"}, "only these events: PreToolUse,"),
        ({"PreToolUse": "python3 ${CLAUDE_PLUGIN_ROOT}/a.py"}, "Set CLAUDE_PLUGIN_ROOT"),
    ],
)
async def test_a_hook_that_cannot_work_says_why(hooked, events, given, why):
    assert (await write(hooked(**given))).ok
    assert why in notices(events)


@pytest.mark.parametrize("matcher", ["Edit, Write", "Edit | Write", "write,edit"])
async def test_a_matcher_may_list_names_with_commas_or_blanks(hooked, matcher):
    assert (await write(hooked(matcher, PreToolUse="exit 2"))).status == "refused"


async def test_a_hook_with_args_gets_them_as_they_are(hooked, tree):
    tree({"my guard.sh": 'echo "$1" >&2; exit 2'})
    arguments = {"args": ["${CLAUDE_PROJECT_DIR}/my guard.sh", "no; $HOME"]}
    result = await write(hooked(extra=arguments, PreToolUse="sh"))
    assert result.reason == "blocked: a hook says: no; $HOME."


async def test_hooks_can_be_switched_off(hooked, make_runtime):
    hooked(PreToolUse="exit 2")
    assert (await write(make_runtime(env={"CHIMERA_SHELL_HOOKS": "off"}))).ok


def test_doctor_points_out_the_users_hooks_for_claude_code(make_runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    theirs, runtime = tmp_path / "user/.claude/settings.json", make_runtime()
    theirs.parent.mkdir(parents=True)
    for text in ("{", "[]", '{"model": "opus"}'):
        theirs.write_text(text)
        assert not CustomDiagnostic().findings(runtime)
    theirs.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [{"command": "true"}]}]}}))
    [finding] = CustomDiagnostic().findings(runtime)
    assert str(theirs) in str(finding) and str(runtime.home / "hooks.json") in str(finding)
    (runtime.home / "hooks.json").write_text(theirs.read_text())
    assert str(theirs) not in str(CustomDiagnostic().findings(runtime))
