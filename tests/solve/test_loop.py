import asyncio
from dataclasses import replace

import pytest

from chimera.contracts import Context, ContextSource, Listener, Outcome, Verifier
from chimera.errors import ChimeraError, UsageError
from chimera.events import Attempt, TaskFinished
from chimera.models import Usage
from chimera.snapshots import Snapshots
from chimera.testing import Reply, call
from snapshot_trees import git, picture, repository, write
from solve_scripts import BUGGY, FIXED, UNITTEST, WRONG, attempt, notices, prompt, writes


async def test_plan_act_verify_go_on_review(solve, model, project):
    model.add("1. Fix the operator.", call("read_file", path="nope.py"), *attempt(WRONG))
    seen = []
    model.add(lambda _: seen.append((project / "calc.py").read_text()) or attempt(FIXED)[0])
    model.add("Done.", "APPROVED")
    outcome = await solve(verify=UNITTEST, plan=None, manager=None)
    assert outcome.ok and outcome.data["verified"] and outcome.data["attempts"] == 2
    assert seen == [WRONG] and (project / "calc.py").read_text() == FIXED
    assert "+    return a + b" in outcome.data["diff"]
    assert [r.stage for r in model.requests] == ["plan", *["act"] * 5, "review"]
    first, (*earlier, retry) = prompt(model.requests[1]), model.requests[4].messages
    assert "-1 != 5" in first and "1. Fix the operator." in first
    assert earlier[:-1] == list(model.requests[3].messages) and "6 != 5" in retry.content
    assert outcome.data["status"] == "verified" and outcome.data["discarded"] == []


async def test_failure_restores_every_byte_and_no_manager_overrules_it(solve, model, project):
    repository(project, {".gitignore": "*.log\n"})
    write(project, {"x.log": "ignored", "draft.txt": "mine"})
    before, head = picture(project, [".git", ".chimera"]), git(project, "rev-parse", "HEAD")
    commit = "git -c user.name=a -c user.email=a@example.invalid commit -qam x"
    mess = f"echo x > x.log; echo y > draft.txt; mkdir -p a/b; chmod +x calc.py; {commit}"
    model.add(call("run_shell", command=mess), "Done.")
    model.otherwise = "APPROVED"
    outcome = await solve(verify="touch made-by-check; false", manager=True, max_attempts=1)
    assert not outcome.ok and outcome.reason == "the check exited with 1"
    assert "error" not in model.requests[1].messages[-1].content
    assert picture(project, [".git", ".chimera"]) == before
    assert git(project, "rev-parse", "HEAD") == head and len(model.requests) == 2


async def test_a_file_saved_while_the_model_thinks_survives(solve, model, project, events):
    def think(_):
        write(project, {"notes.txt": "person", "shared.txt": "person"})
        return "Done."

    model.add(writes({"calc.py": WRONG, "shared.txt": "agent"})[0], think)
    await solve(max_attempts=1)
    assert (project / "calc.py").read_text() == BUGGY
    assert (project / "notes.txt").read_text() == (project / "shared.txt").read_text() == "person"
    assert "Kept shared.txt" in notices(events)


async def test_a_model_that_fails_midway_leaves_nothing(solve, model, project):
    model.add(attempt(WRONG)[0], Reply("no", status=400))
    with pytest.raises(ChimeraError):
        await solve()
    assert (project / "calc.py").read_text() == BUGGY


async def test_two_solves_never_share_a_workspace(solve, model, project):
    thinking = asyncio.Event()
    model.add(attempt(WRONG)[0], lambda _: thinking.set() or Reply(delay=300))
    first = asyncio.create_task(solve())
    await thinking.wait()
    with pytest.raises(ChimeraError, match="Another solve"):
        await solve()
    assert (project / "calc.py").read_text() == WRONG
    first.cancel()
    await asyncio.wait([first])
    assert (project / "calc.py").read_text() == BUGGY


async def test_the_step_limit_is_named(solve, model):
    model.otherwise = lambda _: call("list_dir")
    outcome = await solve(max_steps=2, max_attempts=1)
    assert "limit of 2 steps" in outcome.reason and len(model.requests) == 2


async def test_the_ceiling_ends_all_attempts(solve, model, project):
    model.add(replace(attempt(WRONG)[0], usage=Usage(input_tokens=50_000)))
    outcome = await solve(max_usd=0.05)
    assert "spending ceiling" in outcome.reason and outcome.data["attempts"] == 1
    assert len(model.requests) == 1 and (project / "calc.py").read_text() == BUGGY


async def test_a_check_that_already_passes_is_pointed_out(solve, model, events):
    model.otherwise = "Nothing to do."
    outcome = await solve(verify="true")
    assert outcome.ok and "already passes" in notices(events)
    assert "It also passed before. No file changed." in outcome.output
    outcome = await solve(verify="true", require_diff=True, max_attempts=1)
    assert not outcome.ok and "nothing changed" in outcome.reason


async def test_keep_workspace_leaves_only_what_the_last_fresh_start_made(solve, model, project):
    model.add(*writes({"first.txt": "1"}), "Stuck.", *attempt(WRONG))
    outcome = await solve(keep_workspace=True)
    assert not outcome.ok and "left in the workspace" in outcome.output
    assert not (project / "first.txt").exists()
    model.add("Nothing.")
    await solve(max_attempts=1)
    assert (project / "calc.py").read_text() == WRONG


async def test_diff_feedback_and_no_thinking(solve, model):
    model.add(call("read_file", path="nope.py"), *attempt(WRONG), *attempt(FIXED))
    await solve(diff_feedback=True, thinking=False)
    retry = prompt(model.requests[3])
    assert "Do not make it again" in retry and "+    return a * b" in retry
    assert "first faulty step was call 1, read_file" in retry
    assert {request.thinking for request in model.requests} == {False}


@pytest.mark.parametrize(
    ("second", "fuzzy", "stuck"),
    [("got 1", False, True), ("got 2", False, False), ("got 2", True, True)],
)
async def test_a_repeated_failure_forces_a_new_plan(solve, model, second, fuzzy, stuck):
    model.add("old plan", *attempt("got 1"), *attempt(second))
    model.otherwise = "new plan"
    await solve(verify="cat calc.py; false", plan=True, stagnation_fuzzy=fuzzy)
    last = prompt(model.requests[-1])
    assert ("different approach" in last, "new plan" in last) == (stuck, stuck)


async def test_without_a_check_the_manager_decides_and_the_result_is_unverified(
    solve, model, project
):
    model.add(*attempt(WRONG), "REVISE: it multiplies.", *attempt(FIXED), "**APPROVED**")
    outcome = await solve(verify="", manager=True)
    assert outcome.ok and not outcome.data["verified"] and "Unverified" in outcome.output
    assert "it multiplies" in model.requests[3].messages[-1].content
    assert (project / "calc.py").read_text() == FIXED


async def test_the_rubric_goes_in_order_and_stops_at_an_objection(solve, model):
    model.add(*attempt(WRONG), "APPROVED", "REVISE: untrue.")
    outcome = await solve(verify="", manager=None, rubric=True, max_attempts=1)
    assert outcome.reason == "the manager objects on facts: untrue"
    assert "instruction" in prompt(model.requests[2]) and len(model.requests) == 4


async def test_an_objection_never_costs_a_change_that_passed(solve, model, project, events):
    model.add(*attempt(FIXED), "REVISE: add a docstring.", *attempt(WRONG))
    outcome = await solve(manager=True, max_attempts=2)
    assert outcome.ok and outcome.data["changed"] == ["calc.py"]
    assert (project / "calc.py").read_text() == FIXED
    assert outcome.data["status"] == "disputed" and "add a docstring" in outcome.output
    assert "Remembered" not in notices(events)
    Snapshots(project, project / ".chimera").open(outcome.data["journal"]).revert()
    assert (project / "calc.py").read_text() == BUGGY


async def test_a_small_model_gets_the_files_and_one_call_an_attempt(solve, model, project):
    write(project, {"unrelated.py": "x = 1"})
    model.model_info = replace(model.model_info, small=True)
    model.add(attempt(FIXED)[0])
    assert (await solve(verify=UNITTEST, plan=None, manager=None)).ok
    (first,) = model.requests
    assert prompt(first).startswith("The tests in test_calc.py are correct:")
    assert f"FILE: calc.py\n```\n{BUGGY}```" in prompt(first) and "-1 != 5" in prompt(first)
    assert "unrelated" not in prompt(first) and str(project) not in prompt(first)
    assert first.temperature is None


@pytest.mark.parametrize(("second", "told"), [("got 2", 1), ("got 1", 0)])
async def test_a_third_attempt_hears_each_different_failure_once(solve, model, second, told):
    model.model_info = replace(model.model_info, small=True)
    model.add(*(attempt(text)[0] for text in ("got 1", second, "got 3")))
    await solve(verify="cat calc.py; false")
    last = prompt(model.requests[2])
    assert (last.count("got 1"), last.count("got 2")) == (1, told)
    assert last.startswith(prompt(model.requests[0]))
    assert model.requests[2].temperature > model.requests[1].temperature > 0


async def test_context_comes_in_and_events_go_out(solve, make_runtime, model):
    heard = []

    class Lessons(ContextSource):
        name = "test lessons"

        async def gather(self, runtime, request, purpose):
            return [Context(f"Lesson for the {purpose}")]

    class Ear(Listener):
        name = "ear"

        async def on_event(self, runtime, event):
            heard.append(event)

    model.add("the plan", *attempt(WRONG), *attempt(FIXED))
    runtime = make_runtime(context_sources=[Lessons()], listeners=[Ear()])
    await solve(runtime, plan=True, remember=False, collect=False)
    assert all("Lesson for the task" in prompt(request) for request in model.requests)
    assert [event.passed for event in heard if isinstance(event, Attempt)] == [False, True]
    end = heard[-1]
    assert isinstance(end, TaskFinished) and (end.passed, end.plan) == (True, "the plan")
    assert (end.remember, end.evolve_skills, end.collect) == (False, True, False)
    assert end.attempts[1].turn.calls[0].tool == "write_file"


async def test_another_plugins_verifier(solve, make_runtime, model):
    class Contains(Verifier):
        name = "contains"

        async def verify(self, runtime, check):
            return Outcome(check in (runtime.workspace / "calc.py").read_text())

    model.add(*attempt(WRONG), *attempt(FIXED))
    outcome = await solve(make_runtime(verifiers=[Contains()]), verifier="contains", verify="+")
    assert outcome.ok and outcome.data["attempts"] == 2


async def test_unprotected_files_are_named_before_any_call(solve, make_runtime, project, events):
    write(project, {"data.bin": bytes(2 << 20)})
    with pytest.raises(ChimeraError, match="no reply left"):
        await solve(make_runtime(env={"CHIMERA_SNAPSHOT_FILE_MB": "1"}))
    assert "not restorable" in notices(events) and "data.bin" in notices(events).split("\n")[0]


async def test_the_check_obeys_the_write_region(solve, make_runtime, model, project, events):
    model.add(*attempt(FIXED))
    runtime = make_runtime(write_region=["calc.py"])
    assert (await solve(runtime, verify="grep -F + calc.py && touch stray")).ok
    assert not (project / "stray").exists() and "check wrote to stray" in notices(events)


@pytest.mark.parametrize(
    "arguments",
    [{"task": " "}, {"max_attempts": 0}, {"rubric": True}, {"verfy": "x"}, {"verifier": "nope"}],
)
async def test_bad_arguments_are_refused(solve, arguments):
    with pytest.raises(UsageError):
        await solve(**arguments)
