import json
import signal
import subprocess
import threading

import pytest

from chimera.testing import Reply
from snapshot_trees import picture, write
from solve_scripts import BUGGY, FIXED, GREP, WRONG, attempt, writes

QUICK = ["solve", "fix add", "--no-plan", "--no-manager", "--verify"]


def test_success_shows_the_diff_and_the_receipt(chimera, server, project):
    server.add("1. Fix it.", *attempt(FIXED), "APPROVED")
    later = ["--guard", "--taint", "--no-remember", "--no-evolve-skills", "--collect"]
    result = chimera("solve", "fix add", "--verify", GREP, "--write-region", "*.py", *later)
    assert result.exit_code == 0, result.stderr
    assert "+    return a + b" in result.stdout and "Verified" in result.stdout
    assert "1. Fix it." in result.stderr and "cost: $" in result.stderr


def test_what_a_revert_discards_can_be_got_back(chimera, server, project):
    server.add(*writes({"calc.py": WRONG, "new.txt": "agent"}))
    result = chimera(*QUICK, GREP, "--max-attempts", 1, "--json")
    assert result.exit_code == 1
    (id,) = json.loads(result.stdout)["discarded"]
    assert f"--recover {id}" in result.stderr and id in chimera("solve", "--discarded").stdout
    write(project, {"new.txt": "person"})
    assert chimera("solve", "--recover", id).exit_code == 0
    assert (project / "calc.py").read_text() == WRONG
    assert (project / "new.txt").read_text() == "person"
    assert (project / ".chimera/recovered" / id / "new.txt").read_text() == "agent"
    assert chimera("solve", "--recover", "../nothing").exit_code == 2


@pytest.mark.parametrize(
    "check",
    [
        "no-such-program -q",
        "false && A=1 no-such-program",
        "true || echo; no-such-program | cat",
        "/no/such/program",
        "if true",
        "",
    ],
)
def test_an_unusable_check_exits_2_before_any_call(chimera, server, project, check):
    result = chimera(*QUICK, check)
    assert (result.exit_code, server.requests) == (2, [])
    assert "--verify" in result.stderr


def test_the_task_may_create_the_check(chimera, server, project):
    server.add(*writes({"run.sh": "exit 0\n"}))
    assert chimera(*QUICK, "sh ./run.sh || ./missing.sh", "-w", "new/folder").exit_code == 0


@pytest.mark.parametrize(
    ("number", "next_run"),
    [
        (signal.SIGINT, None),
        (signal.SIGTERM, None),
        (signal.SIGKILL, [*QUICK, GREP, "--max-attempts", 1]),
        (signal.SIGKILL, ["agent", "hello"]),
        (signal.SIGKILL, ["crew", "hello"]),
    ],
)
def test_a_signal_never_leaves_an_attempt_behind(chimera, server, project, number, next_run):
    before, thinking = picture(project), threading.Event()
    server.add(writes({"calc.py": WRONG, "new.txt": "x"})[0])
    server.add(lambda _: thinking.set() or Reply(delay=300))
    # A shell ignores SIGINT in its background jobs, and children inherit that.
    with subprocess.Popen(
        ["chimera", *QUICK, GREP], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            assert thinking.wait(120)
            server.otherwise = "Nothing."
            assert "killed" not in chimera("agent", "A live attempt is left alone.").stderr
            process.send_signal(number)
            process.wait(120)
        finally:
            process.kill()
    if number == signal.SIGKILL:
        assert (project / "calc.py").read_text() != BUGGY
        result = chimera(*next_run)
        assert "An earlier solve was killed" in result.stderr and "calc.py" in result.stderr
    else:
        assert process.returncode == 130
    assert picture(project) == before
