"""What goes into a verdict, and what comes out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["verified", "unverified", "suspect", "failed"]


@dataclass(frozen=True)
class Check:
    """What decides, and the task that it is to show done."""

    command: str
    task: str = ""
    verifier: str = "command"
    allow_test_changes: bool = False
    by_owner: bool = True


@dataclass(frozen=True)
class TestResult:
    """One test, as its runner reported it."""

    __test__ = False

    name: str
    state: Literal["passed", "failed", "skipped"]
    trace: str = ""
    """The runner's account of a failure."""


@dataclass(frozen=True)
class Run:
    """One run of a check."""

    ok: bool
    output: str = ""
    reason: str = ""
    """Why it is not ok, in a line."""
    tests: Mapping[str, TestResult] = field(default_factory=dict)
    """By name. Empty if the check ran no test runner that reports."""
    sandbox_note: str = ""
    """What the sandbox seems to have refused, with the setting that allows it."""

    @property
    def failing(self) -> list[TestResult]:
        return [test for test in self.tests.values() if test.state == "failed"]


@dataclass(frozen=True)
class Baseline:
    """How things stood before the work."""

    check: Check
    run: Run
    is_test: Callable[[str, str], bool]
    """Whether the file at a path, with a text, belongs to the check and not to the code."""


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    """Why the change is suspect or failed, in a line that the model can act on."""
    output: str = ""
    """What the deciding run of the check printed."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    """Holds only what JSON can."""
    lines: Sequence[str] = ()
    """The evidence in a few lines, for people."""
    changed_checks: Sequence[str] = ()
    """The changed files that the check rests on."""

    @property
    def keeps(self) -> bool:
        return self.status in ("verified", "unverified")
