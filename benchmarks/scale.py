"""CPU time and peak memory of whole commands, at a usual size and at ten times that.

    python benchmarks/scale.py [--rounds 3] [--only WORD]

Each job says how its cost may grow: `flat` if it needs only a fixed part of the data, and `linear`
if it has to read all of it.
"""

from __future__ import annotations

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from chimera.testing import ScriptedServer, call
from harness import Cost, compare, environment, measure

CHIMERA = str(Path(sys.executable).with_name("chimera"))
WORDS = [f"{a}{b}" for a in ("ship", "pay", "stock", "order", "tax") for b in range(400)]
ALLOWED = {"flat": 1.5, "linear": 10}


@dataclass
class Place:
    server: ScriptedServer
    folder: Path
    env: Mapping[str, str]

    def run(self, job: Job) -> Cost:
        self.server.requests.clear()
        self.server.replies.clear()
        self.server.add(*job.replies)
        # The shell pipes a line in, and then becomes the command.
        (self.folder.parent / "typed").write_text(job.typed)
        command = ["sh", "-c", 'exec "$@" <../typed', "sh", CHIMERA, *job.arguments]
        return measure(command, self.env, self.folder, expect=job.expect)


@dataclass
class Job:
    name: str
    growth: str
    arguments: Sequence[str]
    replies: Sequence = ()
    typed: str = ""
    expect: str = "done"


def prose(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(WORDS, k=words)) + ".\n"


def workspace(place: Place, files: int) -> None:
    chance = random.Random(0)
    for number in range(files):
        path = place.folder / f"pkg{number // 50}" / f"module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"# {prose(chance, 250)}")
    subprocess.run(["git", "init", "-q"], cwd=place.folder, check=True)


def multiply(path: Path, times: int, keep: int = 0, change: Callable = lambda line: line) -> None:
    """Repeat the lines that a real run stored, after the first `keep`."""
    lines = path.read_text().splitlines(keepends=True)
    with path.open("w") as file:
        file.writelines(lines[:keep])
        file.writelines(itertools.chain(*itertools.repeat([*map(change, lines[keep:])], times)))


def thread(place: Place, turns: int) -> None:
    chance = random.Random(0)
    (place.folder / "notes.txt").write_text(prose(chance, 250))
    replies = [call("read_file", path="notes.txt"), f"done {prose(chance, 60)}"]
    place.run(Job("", "", ["chat"], replies, typed=prose(chance, 20)))
    multiply(next(place.folder.glob(".chimera/sessions/*.jsonl")), turns, keep=1)


def receipts(place: Place, count: int) -> None:
    def older(line: str) -> str:
        return json.dumps({**json.loads(line), "time": "2020-01-01T00:00:00+00:00"}) + "\n"

    place.run(Job("", "", ["agent", "look"], [call("list_dir"), "done"]))
    multiply(place.folder / ".chimera/usage.jsonl", count // 2, change=older)
    multiply(place.folder / ".chimera/audit.jsonl", count // 2)


def document(place: Place, kilobytes: int) -> None:
    chance = random.Random(0)
    with (place.folder / "report.html").open("w") as file:
        file.writelines(f"<p>{prose(chance, 125)}</p>" for _ in range(kilobytes))


WRITE = call("write_file", path="new.py", content="x = 1\n")
SOLVE = ["solve", "write new.py", "--verify", "test -e new.py", "--no-plan", "--no-manager"]
DATA = {
    (workspace, 2_000, "files"): [
        Job("write one file", "flat", ["agent", "write it"], [WRITE, "done"]),
        Job("grep", "linear", ["agent", "find it"], [call("grep", pattern="absent"), "done"]),
        Job("solve", "linear", SOLVE, [WRITE, "done"], expect="Verified"),
    ],
    (thread, 200, "turns"): [Job("resume and reply", "linear", ["chat"], typed="and now?\n")],
    (receipts, 20_000, "receipts"): [
        Job("run under a daily cap", "flat", ["run", "hi"]),
        Job("audit", "flat", ["audit"], expect="list_dir"),
    ],
    (document, 200, "kB of HTML"): [
        Job("read", "linear", ["agent", "go"], [call("read_document", path="report.html"), "done"]),
        Job(
            "attach and ask",
            "linear",
            ["chat"],
            typed="/attach report.html\nWhat is tax7?\n",
            expect="report.html",
        ),
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="workspace, thread, receipts or document")
    options, missed = parser.parse_args(), []
    print("| Data | Job | May be | CPU, s | Peak memory, MB |\n|---|---|---|---|---|")
    for (fill, usual, unit), jobs in DATA.items():
        if options.only not in fill.__name__:
            continue
        with ScriptedServer(otherwise="done") as server, tempfile.TemporaryDirectory() as scratch:
            places = {}
            for size in (usual, 10 * usual):
                user = Path(scratch, str(size))
                (user / "work").mkdir(parents=True)
                env = {**environment(server, user), "CHIMERA_DAILY_USD_CAP": "1000"}
                places[str(size)] = Place(server, user / "work", env)
                fill(places[str(size)], size)
            for job in jobs:
                runs = {size: partial(place.run, job) for size, place in places.items()}
                small, large = compare(runs, options.rounds).values()
                time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
                missed += [job.name] * (max(time, memory) > ALLOWED[job.growth])
                print(
                    f"| {usual:,} → {10 * usual:,} {unit} | {job.name} | {job.growth} "
                    f"| {small.seconds:.2f} → {large.seconds:.2f} ({time:.1f}×) "
                    f"| {small.megabytes:.0f} → {large.megabytes:.0f} ({memory:.1f}×) |",
                    flush=True,
                )
    if missed:
        raise SystemExit(f"These grow faster than they need to: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
