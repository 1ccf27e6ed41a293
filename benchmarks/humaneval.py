"""One attempt against `solve`'s three, on HumanEval (Chen et al. 2021, MIT licence).

    python benchmarks/humaneval.py HumanEval.jsonl.gz --results humaneval.jsonl

The verifier sees every second assertion of a task, and grading uses all of them. The one-attempt
figure is the first attempt of the same run. Run it again with the same results file to resume.
"""

from __future__ import annotations

import argparse
import ast
import asyncio
import fcntl
import gzip
import json
import os
import random
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chimera import files, governed
from chimera.events import Attempt, Event
from chimera.runtime import Runtime
from chimera_lab._stats import Rate, mcnemar, paired_difference
from solve_runs import fresh_runtime, tokens

SEED = 0
MEASURED = 30
PYTHON = shlex.quote(sys.executable)
VERIFY = "python -m pytest -q --tb=short"

Task = dict[str, str]


def assertions(task: Task) -> tuple[ast.FunctionDef, list[ast.stmt]]:
    """Return a task's `check` function, and its statements that assert on the solution."""
    body = ast.parse(task["test"]).body
    (check,) = (node for node in body if isinstance(node, ast.FunctionDef) and node.name == "check")
    return check, [
        statement
        for statement in check.body
        if any(isinstance(node, ast.Assert) for node in ast.walk(statement))
        and "candidate" in ast.unparse(statement)
    ]


def visible_test(task: Task) -> str:
    """Return a test file with the first, third, fifth… assertion, half of them rounded down."""
    check, asserting = assertions(task)
    shown = asserting[: len(asserting) // 2 * 2 : 2]
    kept = [
        statement
        for statement in check.body
        if statement in shown or not (statement in asserting or isinstance(statement, ast.Assert))
    ]
    name = task["entry_point"]
    for node in ast.walk(check):
        if isinstance(node, ast.Name) and node.id == "candidate":
            node.id = name
    lines = "\n".join(map(ast.unparse, kept)).replace("\n", "\n    ")
    return f"from solution import {name}\n\n\ndef test_{name}():\n    {lines}\n"


def draw(path: Path) -> tuple[list[Task], list[Task]]:
    """Return the measured tasks and the rest, among those whose assertions can be halved."""
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        tasks = [task for task in map(json.loads, file) if len(assertions(task)[1]) >= 2]
    random.Random(SEED).shuffle(tasks)
    return tasks[:MEASURED], tasks[MEASURED:]


async def grade(root: Runtime, task: Task, source: str) -> bool:
    """Run the task's whole original test on a solution, in the sandbox."""
    with tempfile.TemporaryDirectory() as folder:
        program = f"{source}\n{task['test']}\ncheck({task['entry_point']})\nprint('graded')\n"
        Path(folder, "graded.py").write_text(program)
        view = root.derive(workspace=Path(folder))
        command = f"{PYTHON} -c 'import graded'"
        result = await governed.run(view, command, name="grade", by_owner=True, timeout=30)
    return result.ok and result.output.rstrip().endswith("graded")


async def solve(root: Runtime, task: Task, model: str) -> dict[str, Any]:
    attempts: list[dict[str, Any]] = []
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        solution = Path(folder, "solution.py")
        solution.write_text(task["prompt"])
        Path(folder, "test_solution.py").write_text(visible_test(task))

        def note(event: Event) -> None:
            if isinstance(event, Attempt):  # It comes before the revert.
                total = view.budget.total
                attempts.append(
                    {
                        "verified": bool(event.passed),
                        "reason": event.reason,
                        "source": solution.read_text() if solution.exists() else "",
                        "tokens_so_far": [total.input_tokens, total.output_tokens],
                    }
                )

        quick_start = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        view = root.derive(workspace=Path(folder), sink=note, shell_env=quick_start)
        request = f"Implement {task['entry_point']} in solution.py, as its docstring says."
        outcome = await view.invoke("solve", {"task": request, "verify": VERIFY, "model": model})
        final = solution.read_text()
    return {
        "task_id": task["task_id"],
        "model": model,
        "verified": outcome.data["verified"],
        "first_passes": await grade(root, task, attempts[0]["source"]),
        "final_passes": await grade(root, task, final),
        "seconds": round(time.monotonic() - started, 1),
        "attempts": attempts,
    }


@contextmanager
def turn(lock: Path | None) -> Iterator[None]:
    with open(lock or os.devnull, "a") as file:
        if lock:
            time.sleep(0.5)  # Whoever was waiting goes first.
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


async def run(tasks: Sequence[Task], options: argparse.Namespace) -> None:
    async with fresh_runtime(CHIMERA_VERIFY_TIMEOUT="30") as root:
        for task in tasks:
            with turn(options.lock):
                row = await solve(root, task, options.model)
            files.append_record(options.results, row, durable=True)
            shown = {**row, "attempts": len(row["attempts"])}
            print(*(f"{k}={v}" for k, v in shown.items()), file=sys.stderr, flush=True)


def report(rows: Sequence[dict[str, Any]]) -> str:
    first, final = ([row[key] for row in rows] for key in ("first_passes", "final_passes"))
    recovered = Rate.of(row["final_passes"] for row in rows if not row["first_passes"])
    fooled = Rate.of(not row["final_passes"] for row in rows if row["verified"])
    return (
        f"one attempt: {Rate.of(first)}; {tokens(rows, 0)}\n"
        f"up to three: {Rate.of(final)}; {tokens(rows, -1)}\n"
        f"gain: {paired_difference(final, first)}, McNemar p = {mcnemar(final, first):.3f}\n"
        f"first-attempt failures recovered: {recovered}\n"
        f"verified, but failing the full tests: {fooled}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="HumanEval.jsonl, or its .gz")
    parser.add_argument("--results", type=Path, required=True, help="one JSON line for each task")
    parser.add_argument("--model", default="local")
    parser.add_argument("--practice", action="store_true", help="use tasks outside the 30")
    parser.add_argument("--limit", type=int, default=MEASURED)
    parser.add_argument("--lock", type=Path, help="a file to flock during each task")
    parser.add_argument("--report", action="store_true", help="run nothing more")
    options = parser.parse_args()
    tasks = draw(options.data)[options.practice][: options.limit]

    def finished() -> list[dict[str, Any]]:
        wanted = {(task["task_id"], options.model) for task in tasks}
        rows = files.read_records(options.results)
        return [row for row in rows if (row["task_id"], row["model"]) in wanted]

    done = {row["task_id"] for row in finished()}
    if not options.report:
        asyncio.run(run([task for task in tasks if task["task_id"] not in done], options))
    print(report(rows) if (rows := finished()) else "No results yet.")


if __name__ == "__main__":
    main()
