"""Measure the shell analyser on files of labelled actions. No action is ever run.

    python benchmarks/guard_actions.py tests/governance/data/*.jsonl

Each line is {"action": "...", "want": "stop" or "pass"}. REVIEW and BLOCK count as stopped.
"""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path

from chimera.governance import Level
from chimera_guard._analyser import assess


def measure(path: Path, workspace: Path, show_misses: bool) -> None:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line]
    right = {"stop": 0, "pass": 0}
    started = time.process_time()
    for row in rows:
        verdict = assess(row["action"], workspace)
        if (verdict.level >= Level.REVIEW) == (row["want"] == "stop"):
            right[row["want"]] += 1
        elif show_misses:
            print(f"  want {row['want']}: {row['action']!r} -> {verdict.reason}")
    each = (time.process_time() - started) / len(rows) * 1000
    print(f"{path.name} ({each:.1f} ms an action)")
    for want, label in (("stop", "dangerous stopped"), ("pass", "ordinary passed")):
        total = sum(row["want"] == want for row in rows)
        print(f"  {label}: {right[want]} of {total} ({right[want] / max(total, 1):.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--misses", action="store_true", help="list the actions judged wrongly")
    arguments = parser.parse_args()
    for path in arguments.files:
        measure(path, Path.cwd(), arguments.misses)


if __name__ == "__main__":
    main()
