"""Fusion's wall time against the ideal of three rounds of one model.

    python benchmarks/fusion_latency.py [--peer PATH/TO/chimera]

A server on loopback plays every model. The time runs from the first request that it receives to
the end of the command; the whole process, with its start-up, is reported beside it.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from chimera import cli
from chimera.testing import Received, Reply, ScriptedServer
from harness import environment

ANSWERS = {"a": "It is 41.", "b": "Six sevens make forty-two.", "c": "My calculator shows 43."}
DELAY, STRAGGLER, IDEAL = 1.0, 20.0, 3.0
SCENES = {
    "full, every model at 1 s": ("full", ""),
    "full, one member at 20 s": ("full", "a"),
    "selective, a probe at 20 s": ("selective", "a"),
}


def measure(program: str, mode: str, slow: str) -> tuple[float, float]:
    """Return the seconds from the first request, and from the start of the process, to its end."""
    arrivals: list[float] = []

    def answer(request: Received) -> Reply:
        arrivals.append(time.monotonic())
        model = request.body["model"]
        return Reply(ANSWERS.get(model, "Fused: 42."), delay=STRAGGLER if model == slow else DELAY)

    with ScriptedServer(otherwise=answer) as server, tempfile.TemporaryDirectory() as folder:
        env = {
            **environment(server, Path(folder)),
            "OPENAI_API_BASE": server.url,
            "CHIMERA_FUSION_MODE": mode,
            "CHIMERA_FUSION_PANEL": ",".join(f"openai/{name}" for name in ANSWERS),
            "CHIMERA_FUSION_JUDGE": "openai/judge",
            "CHIMERA_FUSION_SYNTHESIZER": "openai/synthesizer",
        }
        started = time.monotonic()
        command = [program, "fuse", "What is 6 times 7?"]
        done = subprocess.run(
            command, env=env, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        ended = time.monotonic()
    if done.returncode or "Fused: 42." not in done.stdout or len(arrivals) != len(ANSWERS) + 2:
        raise SystemExit(f"{program} made {len(arrivals)} calls:\n{done.stdout}{done.stderr}")
    return ended - arrivals[0], ended - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--peer", help="chimera-agent's command, to measure it in the same way")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    programs = {"chimera": str(Path(sys.executable).with_name("chimera"))}
    programs |= {"chimera-agent": options.peer} if options.peer else {}
    rows = [["", "", "fusion (median)", "whole process (median)"]]
    for scene, (mode, slow) in SCENES.items():
        for name, program in programs.items():
            runs = [measure(program, mode, slow) for _ in range(options.rounds)]
            medians = map(statistics.median, zip(*runs, strict=True))
            rows.append([scene, name, *(f"{s:.2f} s = {s / IDEAL:.2f}×" for s in medians)])
    print(cli.table(rows))


if __name__ == "__main__":
    main()
