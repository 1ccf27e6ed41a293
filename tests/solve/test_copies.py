"""--isolate, --race and the routers that solve reaches by name."""

import asyncio
import venv

import pytest

from chimera.contracts import Router
from chimera.errors import MissingError
from chimera.models import Completion, Message
from chimera.snapshots import Snapshots
from chimera.testing import Reply
from snapshot_trees import git, picture, repository, write
from solve_scripts import BUGGY, FIXED, TEST, UNITTEST, WRONG, attempt, notices, prompt, writes

ALONE = {"CHIMERA_PLUGINS_DENY": "chimera-fusion"}


class Panel(Router):
    name = "fusion"

    async def complete(self, runtime, request, *, stream):
        return Completion(Message("assistant", "the fused plan"))

    def roles(self, runtime):
        return {"panel": ["scripted/slow", "scripted/wrong", "scripted/right"]}


def by_step(files):
    """A model that writes files and finishes, however its calls interleave with others'."""
    return lambda request: "Done." if request.messages[-1].role == "tool" else writes(files)[0]


async def test_isolate_tests_the_copy_and_merges_only_on_success(solve, model, project):
    (project / "calc.py").unlink()
    repository(project, {"src/calc.py": BUGGY, ".gitignore": ".venv\n"})
    write(project, {"test_calc.py": TEST + "# not committed\n"})
    venv.create(project / ".venv", symlinks=True)
    write(next(project.glob(".venv/lib/*/site-packages")), {"calc.pth": str(project / "src")})
    seen = []

    def meanwhile(_):
        seen.append((project / "src/calc.py").read_text())
        write(project, {"notes.txt": "person"})
        return "Done."

    model.add(*writes({"src/calc.py": WRONG}), writes({"src/calc.py": FIXED})[0], meanwhile)
    outcome = await solve(verify=".venv/bin/python -m unittest", isolate=True)
    assert outcome.ok and seen == [BUGGY] and "6 != 5" in model.requests[2].messages[-1].content
    assert git(project, "status", "--porcelain").split() == [
        *("M", "src/calc.py", "M", "test_calc.py", "??", "notes.txt")
    ]
    assert len(git(project, "worktree", "list").splitlines()) == 1
    Snapshots(project, project / ".chimera").open(outcome.data["journal"]).revert()
    assert (project / "src/calc.py").read_text() == BUGGY


async def test_a_failed_isolated_attempt_touches_nothing_and_can_be_recovered(
    solve, model, project
):
    before = picture(project)
    model.add(*attempt(WRONG))
    outcome = await solve(isolate=True, max_attempts=1)
    assert not outcome.ok and picture(project) == before
    Snapshots(project, project / ".chimera").open(outcome.data["discarded"][0], here=True).redo()
    assert (project / "calc.py").read_text() == WRONG


async def test_a_check_that_spells_out_the_workspace_tests_the_copy(solve, model, project):
    model.add(*attempt(FIXED))
    assert (await solve(verify=f"grep -F + {project}/calc.py", isolate=True, max_attempts=1)).ok


async def test_a_conflict_fails_and_keeps_the_persons_version(solve, model, project):
    model.add(attempt(FIXED)[0], lambda _: write(project, {"calc.py": WRONG}) or "Done.")
    outcome = await solve(isolate=True)
    assert not outcome.ok and "calc.py" in outcome.reason and "--recover" in outcome.reason
    assert (project / "calc.py").read_text() == WRONG


async def test_isolated_solves_run_side_by_side(solve, model, project):
    def write_own_file(request):
        return by_step({"a" if "Task: a" in prompt(request) else "b": "x"})(request)

    model.otherwise = write_own_file
    jobs = [solve(task=name, verify=f"test -f {name}", isolate=True) for name in "ab"]
    assert all(outcome.ok for outcome in await asyncio.gather(*jobs))
    assert (project / "a").exists() and (project / "b").exists()


async def test_the_first_to_pass_a_race_is_merged(solve, make_runtime, model, project, events):
    lines = {
        "scripted/slow": lambda _: Reply(delay=600),
        "scripted/wrong": by_step({"calc.py": WRONG, "junk": ""}),
        "scripted/right": by_step({"calc.py": FIXED}),
    }
    model.otherwise = lambda request: lines[request.model](request)
    runtime = make_runtime(env=ALONE, routers=[Panel()])
    outcome = await solve(runtime, race=True)
    assert outcome.ok and outcome.data["model"] == "scripted/right"
    assert (project / "calc.py").read_text() == FIXED and not (project / "junk").exists()
    assert "scripted/right passed first" in notices(events)
    assert runtime.budget.total.calls >= 2


async def test_a_race_without_a_winner_names_who_dropped_out(solve, make_runtime, model, events):
    model.otherwise = lambda r: Reply("no", status=400) if "slow" in r.model else "Done."
    outcome = await solve(make_runtime(env=ALONE, routers=[Panel()]), race=True, max_attempts=1)
    assert not outcome.ok and "scripted/slow is out" in notices(events)


async def test_fuse_makes_only_the_plan(solve, make_runtime, model):
    model.add(*attempt(FIXED))
    assert (await solve(make_runtime(env=ALONE, routers=[Panel()]), fuse=True, plan=None)).ok
    assert "the fused plan" in prompt(model.requests[0])


async def test_auto_fuse_routes_the_plan_and_the_work(solve, make_runtime, model):
    stages = []

    class Auto(Router):
        name = "auto"

        async def complete(self, runtime, request, *, stream):
            stages.append(request.stage)
            return await runtime.complete(request)

    model.add("plan", *attempt(FIXED))
    await solve(make_runtime(env=ALONE | {"CHIMERA_AUTO_FUSE": "on"}, routers=[Auto()]), plan=True)
    assert stages == ["plan", "act", "act"]


@pytest.mark.parametrize("flag", ["fuse", "race"])
async def test_without_the_fusion_plugin_its_flags_say_so(solve, make_runtime, flag):
    with pytest.raises(MissingError, match="chimera-fusion"):
        await solve(make_runtime(env=ALONE), **{flag: True})


async def test_work_that_fails_once_merged_is_taken_back(solve, model, project):
    write(project, {"util.py": "def plus(a, b):\n    return a + b\n"})
    work, _ = attempt("from util import plus as add\n")
    model.add(work, lambda _: write(project, {"util.py": "renamed = 1\n"}) or "Done.")
    outcome = await solve(verify=UNITTEST, isolate=True)
    assert outcome.data["status"] == "failed" and "ImportError" in outcome.data["check_output"]
    assert f"--recover {outcome.data['recover']}" in outcome.reason
    assert (project / "calc.py").read_text() == BUGGY
    assert (project / "util.py").read_text() == "renamed = 1\n"
