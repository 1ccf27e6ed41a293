"""Running Chimera and its peers side by side against a stand-in, and counting their CPU time."""

from __future__ import annotations

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from chimera.testing import ScriptedServer


def environment(server: ScriptedServer, home: Path) -> dict[str, str]:
    """Return an environment in which every address that a program knows is the stand-in's."""
    origin = server.url.removesuffix("/v1")
    return {
        **server.env,
        "PATH": os.defpath,
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "OLLAMA_API_BASE": origin,
        "CHIMERA_LM_STUDIO_BASE_URL": server.url,
        "HTTP_PROXY": origin,
        "HTTPS_PROXY": origin,
        "NO_PROXY": "127.0.0.1",
    }


@dataclass(frozen=True)
class Cost:
    seconds: float
    """User and system CPU time, with that of child processes."""
    megabytes: float


def measure(
    command: Sequence[object],
    env: Mapping[str, str],
    cwd: Path,
    *,
    expect: str = "",
    started: Callable[[int], None] = lambda pid: None,
) -> Cost:
    """Run a command once. It counts only if it succeeds and prints `expect`."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        started(process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read().decode(errors="replace")
    if process.returncode or expect not in printed:
        raise SystemExit(f"{command} exited {process.returncode}:\n{printed[-2000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(runs: Mapping[str, Callable[[], Cost]], rounds: int) -> dict[str, Cost]:
    """Take turns, so that drift hits all alike, and return medians after one warm-up round."""
    costs = [{name: run() for name, run in runs.items()} for _ in range(rounds + 1)][1:]
    return {
        name: Cost(
            statistics.median(cost[name].seconds for cost in costs),
            statistics.median(cost[name].megabytes for cost in costs),
        )
        for name in runs
    }


def cpu_seconds(pid: int) -> float:
    """Read a running process's CPU clock (Linux)."""
    return time.clock_gettime((~pid << 3) | 2)
