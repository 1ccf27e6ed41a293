"""However Chimera ends, its temporary folders do not stay for good."""

import os
import signal
import subprocess
import sys
import tempfile

import pytest

from chimera import posix, shell
from chimera.testing import call
from shell_processes import SLEEPER, is_running, wait_until

# Output this long is saved in the folder, so that there is one even without a sandbox.
LONG = "seq 100000"
ASK_FOR_A_FOLDER = """
from chimera import Runtime, shell
assert shell.temp(Runtime()).is_dir()
"""


@pytest.fixture
def temp(tmp_path):
    (tmp_path / "temp").mkdir()
    return tmp_path / "temp"


@pytest.fixture
def env(server, temp):
    return {**os.environ, "TMPDIR": str(temp), "CHIMERA_HOST_EXEC": "allow"}


@pytest.fixture
def working(server, env, temp, workspace):
    server.add(call("run_shell", command=LONG), call("run_shell", command=SLEEPER))
    command = [sys.executable, "-m", "chimera", "agent", "go"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, env=env) as process:
        try:
            wait_until(lambda: is_running(workspace))
            assert list(temp.glob("*/chimera-output-*"))
            yield process
        finally:
            process.kill()


def test_an_interrupted_run_removes_it(working, temp):
    working.send_signal(signal.SIGINT)
    assert working.wait() == 130
    assert list(temp.iterdir()) == []


def test_the_next_run_removes_a_killed_runs_and_nothing_else(working, env, temp, workspace):
    (temp / "chimera-projects").mkdir()
    before = set(temp.iterdir())
    subprocess.run([sys.executable, "-c", ASK_FOR_A_FOLDER], env=env, check=True)
    assert set(temp.iterdir()) == before
    working.kill()
    working.wait()
    wait_until(lambda: not is_running(workspace))
    subprocess.run([sys.executable, "-c", ASK_FOR_A_FOLDER], env=env, check=True)
    assert list(temp.iterdir()) == [temp / "chimera-projects"]


def test_a_solve_killed_during_its_check_leaves_nothing_for_good(server, env, temp, workspace):
    server.otherwise = "Nothing to do."
    check = f"touch $TMPDIR/begun; {SLEEPER}"
    command = [sys.executable, "-m", "chimera", "solve", "go", "--isolate", "--verify", check]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, env=env) as process:
        try:
            wait_until(lambda: list(temp.glob("chimera-check-*/tmp/begun")))
            (copy,) = temp.glob("chimera-copy-*/*/")
        finally:
            process.kill()
    wait_until(lambda: not is_running(copy))
    subprocess.run([sys.executable, "-c", ASK_FOR_A_FOLDER], env=env, check=True)
    assert list(temp.iterdir()) == []


def test_only_this_users_ended_runs_lose_their_folders(temp, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    (tmp_path / "mine").mkdir(0o500)
    ended, link = temp / "chimera-check-ended", temp / "chimera-check-link"
    (ended / "read-only").mkdir(parents=True)
    (ended / "read-only/link").symlink_to(tmp_path / "mine")
    (ended / "read-only").chmod(0o500)
    link.symlink_to(tmp_path / "mine")
    for path in (ended, link):
        path.with_suffix(".chimera-lock").touch()

    with monkeypatch.context() as patch:
        patch.setattr(posix, "user_id", lambda: os.geteuid() + 1)
        with shell.scratch("test"):
            assert ended.exists()
    with shell.scratch("test") as living, shell.scratch("test"):
        assert living.is_dir() and not ended.exists()
    assert not living.exists()
    assert (tmp_path / "mine").stat().st_mode & 0o777 == 0o500
