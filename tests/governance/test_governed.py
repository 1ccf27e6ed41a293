import json

import pytest

from chimera import governed
from chimera.events import Judged, ToolFinished
from chimera.governance import Answer
from chimera.testing import ScriptedApprover

NO_SANDBOX = {"CHIMERA_SANDBOX": "off"}


def audit(runtime):
    return [json.loads(line) for line in (runtime.home / "audit.jsonl").read_text().splitlines()]


async def run(runtime, command, *, by_owner):
    return await governed.run(runtime, command, name="verify", by_owner=by_owner, timeout=60)


@pytest.mark.parametrize("by_owner", [True, False])
@pytest.mark.parametrize("command", ["touch made", "true && env A=1 sh -c 'touch made'"])
async def test_a_deny_rule_stops_anyones_command(make_runtime, command, by_owner):
    runtime = make_runtime()
    (runtime.home / "policy.yaml").write_text("deny: [touch made]")
    with pytest.raises(governed.RefusedError, match="deny rule 'touch made'"):
        await governed.require(runtime, command, name="verify", by_owner=by_owner)
    with pytest.raises(governed.RefusedError, match="deny rule 'touch made'"):
        await run(runtime, command, by_owner=by_owner)
    assert not (runtime.workspace / "made").exists()
    assert [(line["tool"], line["outcome"]) for line in audit(runtime)] == [
        ("verify", "blocked")
    ] * 2


async def test_nothing_else_stops_the_owner_and_nobody_is_asked(make_runtime):
    person, shown = ScriptedApprover(Answer.NO), []
    limits = {"CHIMERA_HOST_EXEC": "deny", "CHIMERA_REACH": "read_only", "CHIMERA_TOOLS_DENY": "*"}
    runtime = make_runtime(env=NO_SANDBOX | limits, approver=person).derive(sink=shown.append)
    runtime.ledger.taint("a page")
    (runtime.home / "policy.yaml").write_text("ask: [touch]")
    result = await run(runtime, "touch made; exit 3", by_owner=True)
    assert result.exit_code == 3
    assert (runtime.workspace / "made").exists()
    assert not person.questions
    decision, ending = audit(runtime)
    assert (decision["outcome"], ending["reason"]) == ("allowed", "exit code 3")
    assert not [event for event in shown if isinstance(event, Judged | ToolFinished)]


async def test_a_built_in_block_binds_only_others_and_hides_no_deny_rule(make_runtime):
    runtime = make_runtime()
    await governed.require(runtime, "mkfs.ext4 /dev/sda1", name="verify", by_owner=True)
    with pytest.raises(governed.RefusedError):
        await governed.require(runtime, "mkfs.ext4 /dev/sda1", name="verify", by_owner=False)
    (runtime.home / "policy.yaml").write_text("deny: [make]")
    with pytest.raises(governed.RefusedError, match="deny rule"):
        await governed.require(runtime, "mkfs.ext4 /dev/sda1; make", name="verify", by_owner=True)


async def test_a_repositorys_command_is_put_to_the_person_only_when_it_runs(make_runtime):
    person = ScriptedApprover(Answer.NO, Answer.ONCE)
    runtime = make_runtime(env=NO_SANDBOX, approver=person)
    await governed.require(runtime, "touch made", name="verify", by_owner=False)
    assert not person.questions
    with pytest.raises(governed.RefusedError, match="the user refused"):
        await run(runtime, "touch made", by_owner=False)
    assert not (runtime.workspace / "made").exists()
    assert (await run(runtime, "touch made", by_owner=False)).ok


async def test_denying_the_models_shell_denies_a_repositorys_command(make_runtime):
    runtime = make_runtime(env={"CHIMERA_TOOLS_DENY": "run_shell"})
    with pytest.raises(governed.RefusedError, match="CHIMERA_TOOLS_DENY"):
        await run(runtime, "true", by_owner=False)
