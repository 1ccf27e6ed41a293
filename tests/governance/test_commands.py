import pytest

from chimera.governance import Answer
from chimera.testing import ScriptedApprover
from governed_tools import shell

OFF = {"CHIMERA_SANDBOX": "off"}


@pytest.mark.parametrize(
    ("arguments", "asks", "runs"),
    [
        ({"command": "pytest"}, "", True),
        ({"command": "rm -r src"}, "", True),
        ({"command": "git reset --hard"}, "discards uncommitted changes", True),
        ({"command": "uv sync", "network": True}, "asks for the network", True),
        ({"command": "rm -rf /"}, "", False),
    ],
)
async def test_in_a_sandbox(start, sandboxed, arguments, asks, runs):
    tool, person = shell(), ScriptedApprover(Answer.ONCE)
    _, executor = await start(tool, approver=person)
    await executor.call("sh", arguments)
    assert [asks in question.reason for question in person.questions] == [True] * bool(asks)
    assert bool(tool.calls) is runs


@pytest.mark.parametrize(
    ("mode", "reason"), [("", "nobody is there"), ("deny", "blocked"), ("allow", "")]
)
async def test_with_no_sandbox_the_setting_decides(start, mode, reason):
    tool = shell()
    _, executor = await start(tool, env={**OFF, "CHIMERA_HOST_EXEC": mode})
    result = await executor.call("sh", {"command": "ls"})
    assert reason in result.reason
    assert bool(tool.calls) == (not reason)
    assert (await executor.call("sh", {"command": "ls"}, by_owner=True)).ok
    assert not (await executor.call("sh", {"command": "git push -f"})).ok


async def test_a_new_policy_binds_at_once_and_a_broken_one_blocks(start, sandboxed):
    runtime, executor = await start(shell())
    install = {"command": "uv sync", "network": True}
    assert not (await executor.call("sh", install)).ok
    (runtime.home / "policy.yaml").write_text("allow: [uv sync]\ndeny: [make deploy]")
    assert (await executor.call("sh", install)).ok
    assert not (await executor.call("sh", {**install, "command": "uv sync; curl a.org"})).ok
    assert "deny rule" in (await executor.call("sh", {"command": "make deploy"})).reason
    (runtime.home / "policy.yaml").write_text("denny: [make deploy]")
    assert "Did you mean deny" in (await executor.call("sh", {"command": "ls"})).reason
