"""What one turn with no tool call costs, beside Codex CLI and pi.

    python benchmarks/one_turn.py --peers /tmp/peers [--baseline PATH/TO/chimera]

Each program has a home of its own, and runs as npm or pip installs it. `--baseline` names another
`chimera`, such as an earlier release's. Linux only.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from chimera.testing import ScriptedServer
from harness import compare, environment, measure
from peers import PI_OFFLINE, configure_codex, configure_pi, peer

ANSWER = "forty-two"
CODEX_FLAGS = ("exec", "--strict-config", "--skip-git-repo-check", "-s", "workspace-write")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the peers' environments")
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    peers = options.peers.resolve()
    commands = {
        "Chimera": [Path(sys.executable).with_name("chimera"), "agent"],
        "Codex CLI": [peer(peers, "codex"), *CODEX_FLAGS],
        "pi": [peer(peers, "pi"), "--provider", "standin", "--model", "m", "-p"],
    }
    if options.baseline:
        commands["The baseline"] = [options.baseline.absolute(), "agent"]
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(otherwise=ANSWER) as server:
        runs, origin = {}, server.url.removesuffix("/v1")
        for name, command in commands.items():
            home, workspace = Path(folder, name, "home"), Path(folder, name, "workspace")
            workspace.mkdir(parents=True)
            configure_codex(home, origin)
            configure_pi(home, origin)
            env = environment(server, home) | PI_OFFLINE | {"PATH": os.environ["PATH"]}
            runs[name] = partial(measure, [*command, "hi"], env, workspace, expect=ANSWER)
        costs = compare(runs, options.rounds)
    ours = costs["Chimera"]
    print("| Program | CPU time | Chimera's, to it | Peak memory | Chimera's, to it |")
    print("|---|---|---|---|---|")
    for name, cost in costs.items():
        time = f"{cost.seconds:.3f} s | {ours.seconds / cost.seconds:.2f}×"
        memory = f"{cost.megabytes:.0f} MB | {ours.megabytes / cost.megabytes:.2f}×"
        print(f"| {name} | {time} | {memory} |")


if __name__ == "__main__":
    main()
