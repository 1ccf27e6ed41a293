"""What Chimera itself costs, beside its peers, against a stand-in model that answers at once.

    python benchmarks/overhead.py --peers /tmp/peers

Peers that are not yet in that folder are installed there by name. Linux only.
"""

from __future__ import annotations

import argparse
import itertools
import json
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from chimera.testing import Received, ScriptedServer, call
from harness import Cost, compare, cpu_seconds, environment, measure
from peers import PROGRAMS, chimera_agent_settings, peer

ANSWER = "forty-two"
BARE_POST = """
import httpx, sys
body = {"model": "scripted", "messages": [{"role": "user", "content": "hi"}]}
print(httpx.post(sys.argv[1] + "/chat/completions", json=body).text)
"""
PLUGIN = """
from chimera import hookimpl

@hookimpl
def chimera_tools():
    return []
"""


class Bench:
    def __init__(self, server: ScriptedServer, folder: Path, programs: dict[str, Path]) -> None:
        self.server, self.folder, self.programs = server, folder, programs
        self.env = environment(server, folder / "home")
        self._configure_peers()

    def _configure_peers(self) -> None:
        llm, hermes = self.folder / "llm-config", self.folder / "hermes-config"
        self.env |= {"LLM_USER_PATH": str(llm), "HERMES_HOME": str(hermes)}
        model = {"model_id": "scripted", "model_name": "scripted", "api_base": self.server.url}
        custom = {"default": "scripted", "provider": "custom", "base_url": self.server.url}
        for path, content in (
            (llm / "extra-openai-models.yaml", [model]),
            (hermes / "config.yaml", {"model": {**custom, "context_length": 128_000}}),
        ):
            path.parent.mkdir()
            path.write_text(json.dumps(content))

    def env_of(self, name: str) -> dict[str, str]:
        if name == "chimera-agent":
            return self.env | chimera_agent_settings(self.server.url)
        return self.env

    def workspace(self, name: str) -> Path:
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def run(self, name: str, *words: str, expect: str = "", **env: str) -> Callable[[], Cost]:
        command = [self.programs[name], *words]
        return lambda: measure(
            command, self.env_of(name) | env, self.workspace(name), expect=expect
        )

    def more_plugins(self, count: int) -> str:
        """Lay out installed distributions, each with a tool plugin, and return their folder."""
        site = self.workspace("site")
        for number in range(count):
            name, info = f"pack{number}", site / f"pack{number}-1.dist-info"
            info.mkdir()
            (site / f"{name}.py").write_text(PLUGIN)
            (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
            (info / "entry_points.txt").write_text(f"[chimera.plugins]\n{name} = {name} [tools]\n")
        return str(site)

    def steps(self, name: str, count: int) -> tuple[list[float], int]:
        """Have `agent` read files. Return each step's CPU time and the first request's bytes."""
        workspace, pids, clock, sizes = self.workspace(f"{name}-steps"), [], [], []
        for number in range(count):
            (workspace / f"{number}.txt").write_text(f"line {number}\n" * 5)

        def reply(request: Received) -> object:
            if not request.body.get("tools"):
                return ANSWER
            step = len(clock)
            clock.append(cpu_seconds(pids[0]))
            sizes.append(request.size)
            if step and f"line {step - 1}" not in str(request.body["messages"][-3:]):
                return "The file's text did not come back."
            self.server.requests.clear()
            return call("read_file", path=f"{step}.txt") if step < count else ANSWER

        self.server.otherwise = reply
        command = [self.programs[name], "agent", "Read the files.", "--max-steps", count + 5]
        measure(command, self.env_of(name), workspace, expect=ANSWER, started=pids.append)
        self.server.otherwise = ANSWER
        return [after - before for before, after in itertools.pairwise(clock)], sizes[0]


def row(work: str, ours: float, other: str, theirs: float, target: float | None, unit: str) -> None:
    ratio = ours / theirs
    verdict = "" if target is None else f"{target:.2f}×, {'met' if ratio <= target else 'missed'}"
    figures = f"{ours:,.4g} {unit} | {other}: {theirs:,.4g} {unit}"
    print(f"| {work} | {figures} | {ratio:.2f}× | {verdict} |", flush=True)


def one_shots(bench: Bench, rounds: int) -> None:
    ask = ("run", "hi")
    runs = {
        "ours": bench.run("ours", *ask, expect=ANSWER),
        "llm": bench.run("llm", "-m", "scripted", "hi", expect=ANSWER),
        "chimera-agent": bench.run("chimera-agent", *ask, expect=ANSWER),
        "hermes-agent": bench.run("hermes-agent", "-z", "hi", expect=ANSWER),
        "httpx POST": bench.run("httpx", "-c", BARE_POST, bench.server.url, expect=ANSWER),
    }
    targets = {"llm": 0.5, "chimera-agent": 0.1, "hermes-agent": None, "httpx POST": 1.5}
    if "baseline" in bench.programs:
        runs["baseline"], targets["baseline"] = bench.run("baseline", *ask, expect=ANSWER), 1
    costs = compare(runs, rounds)
    ours = costs["ours"]
    for other, target in targets.items():
        row("`run`", ours.seconds, other, costs[other].seconds, target, "s")
    row("`run`, peak memory", ours.megabytes, "limit", 70, 1, "MB")
    crowded = bench.run("ours", *ask, expect=ANSWER, PYTHONPATH=bench.more_plugins(50))
    # The margin is within the noise of a few rounds, and these rounds are cheap.
    many, usual = compare({"50 more": crowded, "ours": runs["ours"]}, 41).values()
    row("`run`, 50 more plugins", many.seconds, "without", usual.seconds, 1.1, "s")


def light_commands(bench: Bench, rounds: int) -> None:
    for words, expect, target in ((["--help"], "solve", 0.33), (["guard", "ls -la"], "ALLOW", 0.6)):
        runs = {name: bench.run(name, *words, expect=expect) for name in ("ours", "chimera-agent")}
        ours, theirs = (cost.seconds for cost in compare(runs, rounds).values())
        row(f"`{words[0]}`", ours, "chimera-agent", theirs, target, "s")


def tool_steps(bench: Bench, rounds: int) -> None:
    samples: tuple[list[float], ...] = ([], [], [])
    baseline: list[float] = []
    for _ in range(rounds):
        if "baseline" in bench.programs:
            baseline += bench.steps("baseline", 20)[0][2:20]
        ours, our_bytes = bench.steps("ours", 510)
        theirs, their_bytes = bench.steps("chimera-agent", 20)
        for sample, steps in zip(samples, (ours[2:20], ours[491:509], theirs[2:20]), strict=True):
            sample += steps
    early, late, other = (statistics.median(sample) * 1000 for sample in samples)
    row("a tool step", early, "chimera-agent", other, 0.25, "ms")
    if baseline:
        row("a tool step", early, "baseline", statistics.median(baseline) * 1000, 1, "ms")
    row("step 500", late, "step 10", early, None, "ms")
    row(
        "first request",
        our_bytes / 1000,
        "chimera-agent",
        their_bytes / 1000,
        1 / 3,
        "KB",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the peers' environments")
    parser.add_argument("--chimera", type=Path, default=Path(sys.executable).with_name("chimera"))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps-only", action="store_true", help="measure only `agent`")
    parser.add_argument("--baseline", type=Path, help="another `chimera`, such as a release's")
    options = parser.parse_args()
    programs = {name: peer(options.peers.resolve(), name) for name in PROGRAMS}
    # The bare POST runs in Chimera's own environment, so that both import the same httpx.
    programs |= {"ours": options.chimera, "httpx": options.chimera.with_name("python")}
    if options.baseline:
        programs["baseline"] = options.baseline.absolute()
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(otherwise=ANSWER) as server:
        bench = Bench(server, Path(folder), programs)
        print("| Work | Chimera | Against | Ratio | Target |\n|---|---|---|---|---|")
        if not options.steps_only:
            one_shots(bench, options.rounds)
            light_commands(bench, options.rounds)
        tool_steps(bench, options.rounds)


if __name__ == "__main__":
    main()
