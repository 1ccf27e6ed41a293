"""How many failed first attempts `solve`'s retries recover, on QuixBugs (Lin et al. 2017, MIT).

    git clone https://github.com/jkoppel/QuixBugs
    python benchmarks/quixbugs.py QuixBugs --results quixbugs.jsonl

Each Python program has one faulty line, and its own tests are the check. The first ten in
alphabetical order are for tuning (`--practice`). Run it again with the same results file to resume.
"""

from __future__ import annotations

import argparse
import asyncio
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from chimera import files
from chimera.events import Attempt, Event
from chimera.runtime import Runtime
from chimera_lab._stats import Rate
from solve_runs import fresh_runtime, tokens

PRACTICE = 10
# Some faulty programs never end, so each test has a limit. Two correct ones need a longer one.
SECONDS = 2
SLOW = {"levenshtein": 20, "longest_common_subsequence": 20}
QUICK_START = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pytest_timeout"}


def programs(checkout: Path) -> list[str]:
    tests = checkout.glob("python_testcases/test_*.py")
    return sorted(test.stem.removeprefix("test_") for test in tests)


def lay_out(checkout: Path, name: str, workspace: Path) -> None:
    """Copy one program with its tests, and without the corrected version."""
    paths = ["conftest.py", f"python_programs/{name}.py", f"python_testcases/test_{name}.py"]
    cases = f"json_testcases/{name}.json"
    if (checkout / cases).exists():
        paths += [cases, "python_testcases/load_testdata.py"]
    else:
        paths.append("python_testcases/node.py")
    for path in paths:
        (workspace / path).parent.mkdir(exist_ok=True)
        shutil.copy(checkout / path, workspace / path)


async def solve(root: Runtime, checkout: Path, name: str, model: str) -> dict[str, Any]:
    attempts: list[dict[str, Any]] = []

    def note(event: Event) -> None:
        if isinstance(event, Attempt):
            total = view.budget.total
            attempts.append(
                {
                    "status": event.status,
                    "reason": event.reason,
                    "diff": event.diff,
                    "tokens_so_far": [total.input_tokens, total.output_tokens],
                }
            )

    with tempfile.TemporaryDirectory() as folder:
        lay_out(checkout, name, Path(folder))
        view = root.derive(workspace=Path(folder), sink=note, shell_env=QUICK_START)
        task = f"Fix the bug in python_programs/{name}.py."
        verify = f"python -m pytest -q --timeout {SLOW.get(name, SECONDS)}"
        outcome = await view.invoke("solve", {"task": task, "verify": verify, "model": model})
    return {"program": name, "model": model, "status": outcome.data["status"], "attempts": attempts}


async def run(names: Sequence[str], options: argparse.Namespace) -> None:
    async with fresh_runtime() as root:
        for name in names:
            row = await solve(root, options.checkout, name, options.model)
            files.append_record(options.results, row, durable=True)
            statuses = (attempt["status"] for attempt in row["attempts"])
            print(f"{name}:", *statuses, file=sys.stderr, flush=True)


def report(rows: Sequence[dict[str, Any]]) -> str:
    first = [row["attempts"][0]["status"] == "verified" for row in rows]
    final = [row["status"] == "verified" for row in rows]
    recovered = [fixed for at_once, fixed in zip(first, final, strict=True) if not at_once]
    return (
        f"one attempt: {Rate.of(first)}; {tokens(rows, 0)}\n"
        f"up to three: {Rate.of(final)}; {tokens(rows, -1)}\n"
        f"first-attempt failures recovered: {Rate.of(recovered)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path, help="a clone of jkoppel/QuixBugs")
    parser.add_argument("--results", type=Path, required=True, help="a JSON line for each program")
    parser.add_argument("--model", default="local")
    parser.add_argument("--practice", action="store_true", help="use the first ten programs")
    parser.add_argument("--limit", type=int, help="stop after this many programs")
    parser.add_argument("--report", action="store_true", help="run nothing more")
    options = parser.parse_args()
    every = programs(options.checkout)
    if not every:
        parser.error(f"{options.checkout} has no python_testcases, so it is not QuixBugs.")
    names = (every[:PRACTICE] if options.practice else every[PRACTICE:])[: options.limit]

    def finished() -> list[dict[str, Any]]:
        rows = files.read_records(options.results)
        return [row for row in rows if row["program"] in names and row["model"] == options.model]

    done = {row["program"] for row in finished()}
    if not options.report:
        asyncio.run(run([name for name in names if name not in done], options))
    print(report(rows) if (rows := finished()) else "No results yet.")


if __name__ == "__main__":
    main()
