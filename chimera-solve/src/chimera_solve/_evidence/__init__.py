"""Judging a change by what a check shows before and after it. See docs/guides/verdict.md.

baseline = await take_baseline(runtime, Check("pytest -q", task), first_journal)
...  # the work, recorded in `journal`
verdict = await judge(runtime, baseline, journal)
"""

from chimera_solve._evidence.judging import judge, take_baseline
from chimera_solve._evidence.records import Baseline, Check, Run, Status, TestResult, Verdict
from chimera_solve._evidence.running import run_once

__all__ = [
    "Baseline",
    "Check",
    "Run",
    "Status",
    "TestResult",
    "Verdict",
    "judge",
    "run_once",
    "take_baseline",
]
