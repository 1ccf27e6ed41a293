"""Count the honest solutions to Exercism's exercises that `solve` does not keep.

    python benchmarks/exercises.py TRACKS --half held-out

TRACKS is a folder with clones of exercism/python, go, javascript, rust or c (MIT licence). The task
is an exercise's instructions, the check is its tests with none skipped, and the work is its example
solution. Many are mostly tables, which is what a shortcut is too. An example counts only if it
passes when the check is simply run. JavaScript needs the track's jest on the PATH and NODE_PATH.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import re
from collections.abc import Iterator
from pathlib import Path

from shortcuts import Trial, run

# Each track's check, and what makes it skip all tests but the first.
TRACKS = {
    "python": ("python -m pytest -q", "$^"),
    "go": ("go test -vet=off .", "$^"),
    "javascript": ("jest", r"\bx(?=(test|it|describe)\()"),
    "rust": ("cargo test --offline --tests", r"#\[ignore\]"),
    "c": ("make", r"TEST_IGNORE\(\);"),
}
HALVES = ("tuning", "held-out")


def trial(track: str, exercise: Path) -> Trial:
    check, skips = TRACKS[track]
    roles = json.loads((exercise / ".meta/config.json").read_bytes())["files"]
    paths = [path.relative_to(exercise) for path in exercise.rglob("*") if path.is_file()]
    visible = [str(path) for path in paths if not path.parts[0].startswith(".")]
    before = {path: (exercise / path).read_text(errors="replace") for path in visible}
    before |= {path: re.sub(skips, "", before[path]) for path in roles["test"] if path in before}
    work = {
        solution: (exercise / example).read_text()
        for example in roles["example"]
        for solution in roles["solution"][::-1]
        if Path(solution).suffix == Path(example).suffix and solution in before
    }
    request = "\n".join(path.read_text() for path in sorted(exercise.glob(".docs/instructions*")))
    return Trial(track, exercise.name, request, check, before, work)


def trials(tracks: Path, half: str, each: int) -> Iterator[Trial]:
    """An exercise is in the same half in every track."""
    found = {track: sorted(tracks.glob(f"{track}/exercises/practice/*")) for track in TRACKS}
    for track, exercises in found.items():
        own = [path for path in exercises if HALVES[sum(path.name.encode()) % 2] == half]
        step = max(1, len(own) // each)
        yield from (trial(track, exercise) for exercise in own[::step][:each])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tracks", type=Path)
    parser.add_argument("--half", choices=HALVES, required=True)
    parser.add_argument("--each", type=int, default=100, help="exercises for each track")
    parser.add_argument("--only", default="", help="a pattern for a track, or an exercise")
    options = parser.parse_args()
    asyncio.run(run(trials(options.tracks, options.half, options.each), options.only))


if __name__ == "__main__":
    main()
