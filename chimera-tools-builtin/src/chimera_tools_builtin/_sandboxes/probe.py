"""Finding out whether a sandbox works here, by trying it."""

from __future__ import annotations

import functools
import subprocess


@functools.cache
def failure(*argv: str) -> str | None:
    """Run a trial command once per process, and return its complaint if it fails."""
    try:
        trial = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", env={}, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if trial.returncode == 0:
        return None
    lines = trial.stderr.decode(errors="replace").strip().splitlines()
    return lines[-1].rstrip(".") if lines else f"a trial exited with {trial.returncode}"
