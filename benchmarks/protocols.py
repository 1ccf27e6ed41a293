"""The CPU time of `run` by Responses and by Messages, beside that by Chat Completions.

    python benchmarks/protocols.py

`--baseline` names another `chimera`, such as an earlier release's, to compare with. Linux only.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from chimera.testing import StrictServer
from harness import compare, environment, measure

ANSWER = "forty-two"
TARGET = 1.2
CHAT = "openai/gpt-4.1-mini"
NATIVE = {"Responses": "openai/gpt-6-luna", "Messages": "anthropic/claude-haiku-5-5"}


def main() -> None:
    ours = Path(sys.executable).with_name("chimera")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, default=ours)
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    work = {"baseline": (options.baseline, CHAT), "Chat Completions": (ours, CHAT)}
    work |= {name: (ours, model) for name, model in NATIVE.items()}
    with tempfile.TemporaryDirectory() as name, StrictServer(otherwise=ANSWER) as server:
        runs, folder = {}, Path(name)
        for label, (program, model) in work.items():
            env = environment(server, folder / "home")
            env |= {"CHIMERA_DEFAULT_MODEL": model, "ANTHROPIC_API_KEY": "sk-scripted-0000"}
            (folder / label).mkdir()
            command = [program, "run", "hi"]
            runs[label] = partial(measure, command, env, folder / label, expect=ANSWER)
        costs = compare(runs, options.rounds)
    paths = {request.path for request in server.requests}
    if server.refusals or len(paths) != 3:
        sys.exit(f"The runs did not each speak their protocol: {paths} {server.refusals}")
    baseline = costs.pop("baseline").seconds
    print(f"| `run` by | CPU time | Over the baseline's {baseline:.2f} s (target {TARGET}×) |")
    print("|---|---|---|")
    for label, cost in costs.items():
        print(f"| {label} | {cost.seconds:.2f} s | {cost.seconds / baseline:.2f}× |")


if __name__ == "__main__":
    main()
