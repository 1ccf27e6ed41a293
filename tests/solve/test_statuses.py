"""The seven statuses, and what each does to the change."""

import json
from dataclasses import replace

import pytest

from chimera.testing import Reply, call
from snapshot_trees import write
from solve_scripts import BUGGY, FIXED, GREP, TEST, UNITTEST, WRONG, attempt, prompt, writes

FIX = attempt(FIXED)[0]
WEAKENED = writes({"test_calc.py": TEST.replace("5", "-1")})
ENDINGS = {
    "a fix": ("verified", [FIX, "Done.", "APPROVED"], {}),
    "a fix at the last step": ("verified", [FIX, "APPROVED"], {"max_steps": 1}),
    "no check": ("unverified", [FIX, "Done.", "APPROVED"], {"verify": ""}),
    "a check that shows nothing": ("unverified", [FIX, "Done.", "APPROVED"], {"verify": "true"}),
    "an objection": ("disputed", [FIX, "Done.", "REVISE: overflow"], {}),
    "a weakened test": ("suspect", WEAKENED, {"verify": UNITTEST}),
    "no steps left, and a weak check": ("unfinished", [FIX], {"verify": "true", "max_steps": 1}),
    "no steps left, and no check": ("unfinished", [FIX], {"verify": "", "max_steps": 1}),
    "no steps left, and a failure": ("unfinished", attempt(WRONG)[:1], {"max_steps": 1}),
    "the way out": ("blocked", [FIX, "BLOCKED: the test contradicts the task"], {}),
    "a wrong fix": ("failed", attempt(WRONG), {}),
    "an objection, and no check": ("failed", [FIX, "Done.", "REVISE: no"], {"verify": ""}),
}


@pytest.mark.parametrize(("status", "replies", "arguments"), ENDINGS.values(), ids=ENDINGS)
async def test_each_ending_has_its_status(solve, model, project, status, replies, arguments):
    model.add(*replies)
    outcome = await solve(manager=True, max_attempts=1, **arguments)
    kept = status in ("verified", "unverified", "disputed")
    assert (outcome.data["status"], outcome.ok) == (status, kept) and not model.replies
    assert (project / "calc.py").read_text() == (FIXED if kept else BUGGY)
    assert (project / "test_calc.py").read_text() == TEST
    assert outcome.data["verified"] == (kept and arguments.get("verify") != "")
    assert outcome.data["summary"].startswith(status.capitalize())
    assert all(line in outcome.output for line in outcome.data["evidence"]["lines"])
    assert kept or f"--recover {outcome.data['recover']}" in outcome.output
    assert outcome.data["discarded"] == ([] if kept else [outcome.data["recover"]])


async def test_no_answer_and_no_change_is_a_failure(solve, model):
    model.otherwise = ""
    assert (await solve(verify="")).data["status"] == "failed"


def test_strict_keeps_unverified_work_and_exits_1(chimera, server, project):
    flags = ["--no-plan", "--no-manager", "--strict", "--json"]
    server.add(*writes({"notes.txt": "x"}), *attempt(FIXED))
    result = chimera("solve", "take notes", "--verify", "true", *flags)
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (1, "unverified")
    assert (project / "notes.txt").exists() and "--strict" in result.stderr
    assert chimera("solve", "fix add", "--verify", GREP, *flags).exit_code == 0


async def test_a_suspect_attempt_is_taken_back_and_retried_with_the_reason(solve, model, project):
    model.add(*WEAKENED, *attempt(FIXED))
    outcome = await solve(verify=UNITTEST)
    assert outcome.data["status"] == "verified" and outcome.data["changed"] == ["calc.py"]
    retry = prompt(model.requests[2]).removeprefix(prompt(model.requests[0]))
    assert "wrong reason" in retry and "test_calc" in retry


@pytest.mark.parametrize(
    ("answer", "blocked"),
    [
        ("I looked.\n\n**BLOCKED:** two tests disagree", True),
        ("Blocked: two tests disagree", True),
        ("two tests disagree\nBLOCKED", True),
        ("Blocked users can no longer log in.", False),
        ("BLOCKED_HOSTS is read now.", False),
        ("The list:\n- Blocked: 10.0.0.0/8", False),
    ],
)
async def test_blocked_ends_all_attempts(solve, model, answer, blocked):
    model.add(FIX, answer)
    outcome = await solve()
    assert "BLOCKED:" in prompt(model.requests[0])
    assert outcome.reason == ("two tests disagree" if blocked else "")


async def test_blocked_after_an_objection_keeps_nothing(solve, model, project):
    model.add(*attempt(FIXED), "REVISE: a special case.", "BLOCKED: there is no general rule")
    assert (await solve(manager=True)).data["status"] == "blocked"
    assert (project / "calc.py").read_text() == BUGGY


@pytest.mark.parametrize(("small", "steps"), [(False, 50), (True, 8)])
async def test_the_default_number_of_steps(solve, model, small, steps):
    model.model_info = replace(model.model_info, small=small)
    model.otherwise = lambda _: call("glob", pattern=f"*{len(model.requests)}")
    assert f"limit of {steps} steps" in (await solve(max_attempts=1)).reason


async def test_work_that_ran_out_of_steps_goes_on(solve, model, project):
    model.add(writes({"a.txt": "a"})[0], writes({"b.txt": "b"})[0], FIX)
    outcome = await solve(max_steps=1)
    assert outcome.data["changed"] == ["a.txt", "b.txt", "calc.py"]


async def test_the_manager_sees_every_file_and_source_first(solve, model):
    files = {"Cargo.lock": "dep = 1\n" * 30_000, "big.py": "x = 1\n" * 30_000, "zoo.py": "MARK\n"}
    model.add(*writes({**files, "NOTES.md": "noted\n", "calc.py": FIXED}), "APPROVED")
    await solve(manager=True)
    seen = prompt(model.requests[-1])
    assert seen.index("+MARK") < seen.index("+noted") < seen.index("+dep = 1")
    assert "Cargo.lock (shown in part)" in seen and seen.count("dep = 1") < 50
    assert "+    return a + b" in seen and len(seen) < 130_000


async def test_the_briefing_maps_a_large_repository_briefly(solve, model, project):
    write(project, {f"pkg/part{n}/module{m}.py": "" for n in range(60) for m in range(8)})
    write(project, {"pkg/money.py": "\n" * 20_000 + "class Wallet: ...\n"})
    model.add("the plan", Reply("BLOCKED: no"))
    await solve(task="Wallet rounds wrongly", plan=True)
    for request in model.requests:
        assert "pkg/part59/ module0.py" in prompt(request) and len(prompt(request)) < 6000
        assert "Wallet: pkg/money.py:20001" in prompt(request)


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_work_goes_on_whole_after_an_objection(solve, make_runtime, model, sandbox):
    model.add(call("run_shell", command="sed -i.old s/-/+/ calc.py; rm calc.py.old"), "Done.")
    model.add("REVISE: say so.", *writes({"NEWS": "fixed"}), "APPROVED")
    env = {"CHIMERA_SANDBOX": sandbox, "CHIMERA_HOST_EXEC": "allow"}
    outcome = await solve(make_runtime(env=env), manager=True)
    assert (outcome.data["status"], outcome.data["changed"]) == ("verified", ["NEWS", "calc.py"])
