"""--holdout and --cross-check: tests that the working model never sees."""

import pytest

from chimera import shell
from chimera.contracts import Router
from chimera.errors import UsageError
from chimera.snapshots import Snapshots
from chimera.testing import Reply, call
from snapshot_trees import git, repository, write
from solve_scripts import FIXED, TEST, UNITTEST, attempt, writes

HIDDEN = TEST.replace("2, 3), 5", "7001, 1), 7002")
NARROW = "def add(a, b):\n    return abs(a - b) + 2 * a\n"
"""Right only while a is the smaller."""


def heard(requests):
    return "\n".join(message.content for request in requests for message in request.messages)


@pytest.mark.parametrize("isolate", [False, True])
async def test_held_out_tests_decide_and_stay_unseen(solve, make_runtime, model, project, isolate):
    if shell.sandbox(make_runtime()) is None:
        pytest.skip("only a sandbox hides git's history")
    repository(project, {"test_hidden.py": HIDDEN})
    looking = f"cat test_hidden.py {project}/test_hidden.py; git show HEAD:test_hidden.py"
    looking += f"; git -C {project} show HEAD:test_hidden.py"
    model.add(Reply(calls=[call("run_shell", command=looking), call("grep", pattern="700")]))
    model.add(*writes({"calc.py": NARROW, "test_hidden.py": ""}), *attempt(FIXED))
    outcome = await solve(verify=UNITTEST, holdout=["*hidden.py"], isolate=isolate)
    assert (outcome.data["status"], outcome.data["attempts"]) == ("verified", 2)
    assert "held-out tests fail" in heard(model.requests) and "7001" not in heard(model.requests)
    assert outcome.data["evidence"]["holdout"] == ["test_hidden.py"]
    assert git(project, "status", "--porcelain").split() == ["M", "calc.py"]
    journals = Snapshots(project, project / ".chimera").journals()
    assert not [journal for journal in journals if "holding" in journal.label]


async def test_a_suspicion_tells_the_model_nothing_of_held_out_tests(solve, model, project):
    write(project, {"test_hidden.py": HIDDEN})
    knowing = "def add(a, b):\n    return {(7001, 1): 7002}.get((a, b), 5)\n"
    model.add(*attempt(knowing), *attempt(FIXED))
    outcome = await solve(verify=UNITTEST, holdout=["*hidden.py"])
    assert (outcome.data["status"], outcome.data["attempts"]) == ("verified", 2)
    retry = heard(model.requests[-1:])
    assert "wrong reason" in retry and "7001" not in retry and "7002" not in retry


async def test_held_out_tests_come_back_when_the_model_fails(solve, model, project):
    write(project, {"more/test_hidden.py": HIDDEN})
    with pytest.raises(Exception, match="no reply left"):
        await solve(holdout=["more/"])
    assert (project / "more/test_hidden.py").read_text() == HIDDEN


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"holdout": ["nothing*"]}, "matches no file"), ({"holdout": ["*"], "verify": ""}, "needs")],
)
async def test_a_holdout_that_means_nothing_is_refused(solve, arguments, message):
    with pytest.raises(UsageError, match=message):
        await solve(**arguments)


def with_panel(make_runtime, *panel):
    class Panel(Router):
        name = "fusion"

        async def complete(self, runtime, request, *, stream):
            raise AssertionError("only the roles are used")

        def roles(self, runtime):
            return {"panel": panel}

    return make_runtime(env={"CHIMERA_PLUGINS_DENY": "chimera-fusion"}, routers=[Panel()])


@pytest.mark.parametrize(
    ("source", "ending", "status", "passed"),
    [
        (NARROW, "Done.", "disputed", False),
        (FIXED, f"**COMMAND:** `{UNITTEST} test_cross`", "verified", True),
        (NARROW, "COMMAND: no-such-runner", "verified", None),
    ],
)
async def test_a_second_model_writes_tests_without_the_diff(
    solve, make_runtime, model, project, source, ending, status, passed
):
    model.add(writes({"test_cross.py": HIDDEN, "calc.py": FIXED})[0], ending, *attempt(source))
    runtime = with_panel(make_runtime, "scripted/model", "scripted/other")
    outcome = await solve(runtime, verify=UNITTEST, cross_check=True)
    assert outcome.ok and outcome.data["status"] == status
    assert outcome.data["evidence"]["cross_check"]["passed"] is passed
    assert [r.model.partition("/")[2] for r in model.requests] == [*["other"] * 2, *["model"] * 2]
    assert "7001" not in heard(model.requests[2:])
    assert ("add(7001, 1)" in outcome.output) == (status == "disputed")
    assert (project / "calc.py").read_text() == source and not (project / "test_cross.py").exists()


async def test_a_cross_check_needs_a_second_model(solve, make_runtime):
    with pytest.raises(UsageError, match="CHIMERA_FUSION_PANEL"):
        await solve(with_panel(make_runtime, "scripted/model"), cross_check=True)
