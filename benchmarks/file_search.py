"""The `grep` tool against ripgrep itself, on 20,000 files.

    python benchmarks/file_search.py [--rounds 15]

The files are copies of this Python's standard library. The tool is called in a running process,
as in a turn, and ripgrep prints the same lines. They take turns, on a warm disk cache.
"""

import argparse
import itertools
import resource
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.tools.base import Tool

FILES = 20_000
PATTERNS = {
    "no match": "zebra_crossing",
    "a name": "def urlsplit",
    "an expression": r"class \w+Decoder\(object",
    "a common word": "import",
}


def make_tree(root: Path) -> None:
    library = Path(sysconfig.get_path("stdlib"))
    sources = sorted(p for p in library.rglob("*.py") if "site-packages" not in p.parts)
    for number, source in enumerate(itertools.islice(itertools.cycle(sources), FILES)):
        target = root / str(number // len(sources)) / source.relative_to(library)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def measure(work: Callable[[], object]) -> tuple[float, float]:
    """Wall and CPU seconds, children included."""

    def cpu() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    wall, used = time.perf_counter(), cpu()
    work()
    return time.perf_counter() - wall, cpu() - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        make_tree(root)
        grep = Runtime(Settings(cwd=root)).one(Tool, "grep")
        for label, pattern in PATTERNS.items():
            ours = partial(grep.run, pattern=pattern)
            command = ["rg", "--no-config", "--line-number", pattern, "."]
            theirs = partial(subprocess.run, command, cwd=root, capture_output=True)
            expected = min(theirs().stdout.count(b"\n"), 200)
            if str(ours()).count(".py:") < expected:
                raise SystemExit(f"grep missed lines for {pattern}.")
            times = [(*measure(ours), *measure(theirs)) for _ in range(rounds)]
            wall, cpu, their_wall, their_cpu = map(statistics.median, zip(*times, strict=True))
            print(
                f"{label}: CPU {cpu:.3f} s against {their_cpu:.3f} s, {cpu / their_cpu:.2f}x; "
                f"wall {wall:.3f} s against {their_wall:.3f} s, {wall / their_wall:.2f}x"
            )


if __name__ == "__main__":
    main()
