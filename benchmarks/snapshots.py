"""Snapshot plus revert against `cp -a`, on 20,000 files and 250 MB.

    python benchmarks/snapshots.py [--rounds 5]

A measurement is what one shell command costs an attempt: the scan before it, the scan after
it, and the revert of 30 changes. Each round copies the same tree with `cp -a` beside it.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from chimera.snapshots import Snapshots

FILES, BYTES = 20_000, 250_000_000


def make_tree(root: Path) -> list[Path]:
    """Distinct, incompressible files, mostly small and a few large, as in a real project."""
    chance = random.Random(0)
    weights = [chance.lognormvariate(0, 1.5) for _ in range(FILES)]
    scale = BYTES / sum(weights)
    files = [root / f"d{n // 400}" / f"d{n // 20 % 20}" / f"f{n}" for n in range(FILES)]
    for file, weight in zip(files, weights, strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(chance.randbytes(round(weight * scale)))
    return files


def attempt(root: Path, home: Path, files: list[Path]) -> None:
    journal = Snapshots(root, home).begin("benchmark")
    with journal.step(None):
        for number in range(10):
            files[number * 1000].write_bytes(b"edited")
            files[number * 1000 + 1].unlink()
            (root / f"new{number}").write_bytes(b"new")
    if len(journal.revert().paths) != 30:
        raise SystemExit("The revert missed some changes.")


def measure(work: Callable[[], object]) -> tuple[float, float]:
    """Wall and CPU seconds, children included."""

    def cpu() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    os.sync()
    wall, used = time.perf_counter(), cpu()
    work()
    return time.perf_counter() - wall, cpu() - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    samples: dict[str, list[tuple[float, float]]] = {"cp -a": [], "first": [], "afterwards": []}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        files = make_tree(root)
        for number in range(rounds):
            copy = ["cp", "-a", str(root), f"{scratch}/copy{number}"]
            samples["cp -a"].append(measure(partial(subprocess.run, copy, check=True)))
            for name in ("first", "afterwards"):
                home = Path(scratch, f"home{number}")
                samples[name].append(measure(partial(attempt, root, home, files)))
    medians = {n: [statistics.median(c) for c in zip(*s, strict=True)] for n, s in samples.items()}
    base_wall, base_cpu = medians["cp -a"]
    for name, (wall, cpu) in medians.items():
        print(
            f"{name:<11} CPU {cpu:5.2f} s ({cpu / base_cpu:.2f}×)"
            f"   wall {wall:5.2f} s ({wall / base_wall:.2f}×)"
        )


if __name__ == "__main__":
    main()
