"""Loaded into every Python process of a check. It gives unittest a report, which it lacks.

It runs in the project's interpreter, which may be older than Chimera's.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every process of the check.
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(__file__)


class _Finder:
    """Waits until unittest is imported, and then makes its results report."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> None:
        # unittest imports this module after the one that defines results.
        if name == "unittest.main":
            _report_from(sys.modules["unittest.result"].TestResult)


def _report_from(results: Any) -> None:
    start_test, stop_run = results.startTest, results.stopTestRun

    def started(self: Any, test: Any) -> None:
        vars(self).setdefault("_chimera_started", []).append(test.id())
        start_test(self, test)

    def stopped(self: Any) -> None:
        stop_run(self)
        _write_report(self)

    results.startTest, results.stopTestRun = started, stopped


def _write_report(result: Any) -> None:
    import json

    tests = dict.fromkeys(vars(result).get("_chimera_started", []), ("passed", ""))
    for test, _ in [*result.skipped, *result.expectedFailures]:
        tests[test.id()] = ("skipped", "")
    for test, trace in [*result.failures, *result.errors]:
        tests[getattr(test, "test_case", test).id()] = ("failed", trace)
    name = f"unittest-{os.getpid()}-{id(result)}.json"
    with open(os.path.join(os.path.dirname(_HERE), name), "w", encoding="utf-8") as file:
        json.dump(tests, file)


def _start() -> None:
    from importlib.machinery import PathFinder

    os.environ["CHIMERA_PROCESS"] = str(os.getpid())
    finder: Any = _Finder
    sys.meta_path.insert(0, finder)
    if os.path.exists(os.path.join(_HERE, "watch.json")):
        __import__("chimera_neighbours").start(_HERE)
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    hidden = PathFinder.find_spec(__name__)
    if hidden and hidden.loader:
        from importlib.util import module_from_spec

        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _start()
