"""Approvals that are kept for a project."""

import json

import pytest

from chimera import _managed_folder
from chimera.conversation import Conversation
from chimera.errors import UsageError
from chimera.executor import Executor
from chimera.governance import Answer
from chimera.settings import Settings
from chimera.testing import ScriptedApprover
from chimera.threads import SlashCommand
from chimera.tools.base import Effect, Tool
from chimera_guard._checks.commands import Commands


class Shell(Tool):
    """Runs nothing: only the verdicts matter here."""

    name, description, effects = "sh", "", (Effect.RUNS,)
    parameters = {"type": "object"}
    command_argument, network_argument, hosts_argument = "command", "network", "hosts"

    def run(self, **arguments):
        return "ran"


@pytest.fixture
def asked(make_runtime, monkeypatch):
    """Make a call in a new runtime, and return the question that it raised, if any."""
    monkeypatch.setattr(Commands, "sandboxed", True)
    monkeypatch.setattr(Commands, "always_online", False)

    async def asked(command, answer=Answer.NO, *, tainted=False, view=None, **arguments):
        runtime = make_runtime(approver=ScriptedApprover(answer), **(view or {}))
        if tainted:
            runtime.ledger.taint("a page")
        executor = await Executor.create(runtime, only=[Shell()])
        result = await executor.call("sh", {"command": command, **(arguments or {"network": True})})
        questions = runtime.approver.questions
        assert result.ok == (answer.approves or not questions)
        return questions[0] if questions else None

    return asked


async def test_it_covers_the_same_install_in_the_same_project_and_nothing_else(asked, tmp_path):
    assert (await asked("npm install", Answer.PROJECT)).keep == "`npm install …` with the network"
    assert not await asked("npm install")
    assert not await asked("npm install left-pad @types/node@20")
    for other in ("; curl x.test", " && id", " $(id)", "\nid", " -g x", " http://x.test/a", "er"):
        assert await asked(f"npm install{other}")
    assert await asked("X=1 npm install")
    assert await asked("npm install", view={"workspace": tmp_path, "project": tmp_path})


async def test_any_other_command_is_kept_exactly_and_a_host_by_its_name(asked):
    await asked("make deps", Answer.PROJECT)
    assert not await asked("make deps") and await asked("make deps all")
    await asked("a", Answer.PROJECT, hosts=["Example.org"])
    assert not await asked("b", hosts=["example.org"])
    assert (await asked("b", hosts=["example.org", "x.test"])).keep == "commands to reach x.test"
    assert await asked("b", hosts=["example.org"], network=True)


@pytest.mark.parametrize("arguments", [{"network": True}, {"hosts": ["x.test"]}])
async def test_taints_question_is_never_answered_by_one_nor_kept(asked, arguments):
    assert not (await asked("npm ci", Answer.PROJECT, tainted=True, **arguments)).keep
    assert await asked("npm ci", Answer.PROJECT, **arguments)
    assert "untrusted input" in (await asked("npm ci", tainted=True, **arguments)).reason


async def test_an_ask_rule_and_a_gateways_chat_ask_all_the_same(asked, make_runtime):
    await asked("git push --force", Answer.PROJECT)
    assert not await asked("git push --force")
    assert not (await asked("git push --force", view={"scope": "slack:1"})).keep
    (make_runtime().settings.config_dir / "policy.yaml").write_text("ask: [git push]")
    assert not (await asked("git push --force")).keep


async def test_a_risky_command_asks_again_after_untrusted_input(asked):
    await asked("kill -9 -1", Answer.PROJECT, network=False)
    assert not await asked("kill -9 -1", network=False)
    assert await asked("kill -9 -1", tainted=True, network=False)


async def test_managed_rules_can_switch_them_off(asked):
    await asked("npm ci", Answer.PROJECT)
    _managed_folder.FOLDER.mkdir()
    (_managed_folder.FOLDER / "managed.yaml").write_text("policy: {own_allow_rules: false}")
    assert not (await asked("npm ci")).keep


async def test_a_secret_is_not_stored(asked, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "tok-1234567890-abcdefghij")
    assert not (await asked("deploy tok-1234567890-abcdefghij", Answer.PROJECT)).keep


async def test_the_agent_cannot_write_the_store(make_runtime, tmp_path):
    config = tmp_path / ".config"
    runtime = make_runtime(env={"XDG_CONFIG_HOME": str(config)}, workspace=tmp_path)
    executor = await Executor.create(runtime, only=["write_file", "run_shell"])
    store = config / "chimera/allowed.json"
    await executor.call("write_file", {"path": str(store), "content": "{}"})
    await executor.call("run_shell", {"command": f"mkdir -p {store.parent}; echo 1 > {store}"})
    assert not store.exists()


async def test_a_slash_command_lists_and_withdraws(asked, make_runtime):
    for command in ("npm ci", "make deps"):
        await asked(command, Answer.PROJECT)
    conversation = await Conversation.open(make_runtime(), "t")
    slash = conversation.runtime.one(SlashCommand, "allowed")
    assert "2  `make deps` with the network" in await slash.run(conversation, "")
    with pytest.raises(UsageError, match="no approval 3"):
        await slash.run(conversation, "withdraw 3")
    await slash.run(conversation, "withdraw 1")
    assert await asked("npm ci") and not await asked("make deps")


def test_the_command_lists_and_withdraws_and_names_a_damaged_store(chimera, workspace):
    store = Settings().config_dir / "allowed.json"
    store.parent.mkdir(parents=True)
    store.write_text(json.dumps({"version": 1, "projects": {str(workspace): ["a"], "/b": ["b"]}}))
    assert json.loads(chimera("allowed", "--json").stdout)["allowed"] == ["a"]
    assert "Withdrew a" in chimera("allowed", "--withdraw", "all").stdout
    assert json.loads(store.read_text())["projects"] == {"/b": ["b"]}
    store.write_text("[]")
    assert "Delete it" in chimera("allowed").stderr
