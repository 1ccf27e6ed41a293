"""Seeing whether a command is still running, from outside its process namespace."""

import fcntl
import time

SLEEPER = "flock lock sh -c 'touch alive; exec sleep 300'"


def is_running(folder):
    """Say whether a `SLEEPER` that was started in `folder` is alive."""
    if not (folder / "alive").exists():
        return False
    with (folder / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
