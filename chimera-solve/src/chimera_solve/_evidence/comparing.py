"""What became of each test between two runs, and how to tell people."""

from __future__ import annotations

from collections import Counter
from typing import Any

from chimera_solve import _tally
from chimera_solve._evidence.records import Run
from chimera_solve._evidence.texts import few

_MAX_NAMES = 200


def moves(before: Run, after: Run) -> dict[str, list[str]]:
    """The tests that were fixed, are new, broke, still fail, vanished, or are now skipped."""
    was = {name: test.state for name, test in before.tests.items() if not test.stand_in}
    passed, failed = after.names("passed"), after.names("failed")
    return {
        "fixed": [name for name in passed if was.get(name) in ("failed", "skipped")],
        "new": [name for name in passed if name not in was],
        "broke": [name for name in failed if was.get(name) == "passed"],
        "failing": [name for name in failed if was.get(name) != "passed"],
        "vanished": [name for name in was if name not in after.tests],
        "skipped": [
            name for name in after.names("skipped") if was.get(name, "skipped") != "skipped"
        ],
    }


def missing_tests(before: Run, after: Run, *, always_prints: bool) -> str:
    """Say which tests a passing run no longer runs, or return ""."""
    if not before.names("passed") and not before.names("failed"):
        counts = _tally.tally(after.output), _tally.tally(before.output)
        return _tally.objection(*counts, always_prints=always_prints)
    moved = moves(before, after)
    if moved["skipped"]:
        return f"tests that ran before are now skipped: {few(moved['skipped'])}"
    if not after.tests and not always_prints:
        return ""  # The report was in the output, and the check shows that only on failure.
    # The name of a case can hold a value that the change moves, so cases are only counted.
    had, has = (Counter(run.tests[name].title for name in _ran(run)) for run in (before, after))
    gone = [name for name in moved["vanished"] if before.tests[name].title in had - has]
    failed = [name for name in gone if before.tests[name].state == "failed"]
    if failed or (
        gone and has.total() < had.total() and not moved["new"] and _unused(gone, before, has)
    ):
        return f"tests that ran before no longer run: {few(failed or gone)}"
    return ""


def summary(before: Run, after: Run) -> dict[str, Any]:
    """The part of the evidence that the runner's reports give."""
    moved = moves(before, after)
    return {
        "before": _counts(before),
        "after": _counts(after),
        "counts": {kind: len(names) for kind, names in moved.items()},
        **{kind: names[:_MAX_NAMES] for kind, names in moved.items()},
    }


def lines(before: Run, after: Run) -> list[str]:
    words = {
        "fixed": "Failed before, and pass now",
        "new": "New, and pass",
        "broke": "Passed before, and fail now",
        "failing": "Fail",
        "vanished": "No longer run",
        "skipped": "Now skipped",
    }
    found = [f"Before: {_state(before)}. After: {_state(after)}."]
    for kind, names in moves(before, after).items():
        # A run that fails early reaches few tests, and that is no news.
        if names and (after.ok or kind != "vanished"):
            found.append(f"{words[kind]}: {few(names)}.")
    return found


def _ran(run: Run) -> list[str]:
    return [*run.names("passed"), *run.names("failed")]


def _unused(gone: list[str], before: Run, running: Counter[str]) -> bool:
    """Whether some test has no case left at all."""
    return any(before.tests[name].title not in running for name in gone)


def _counts(run: Run) -> dict[str, Any]:
    return {
        "ok": run.ok,
        "exit_code": run.exit_code,
        "passed": len(run.names("passed")),
        "failed": len(run.failing),
        "skipped": len(run.names("skipped")),
    }


def _state(run: Run) -> str:
    counts = _counts(run)
    parts = [f"{counts[word]:,} {word}" for word in ("failed", "passed", "skipped") if counts[word]]
    verdict = "the check passed" if run.ok else "the check failed"
    return f"{verdict} ({', '.join(parts)})" if parts else verdict
