"""What goes into a verdict, and what comes out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from chimera.shell import Refusal
    from chimera_solve._evidence.footing import Footing
    from chimera_solve._options import Options

Status = Literal["verified", "unverified", "suspect", "failed"]
State = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    """What decides, and the task that it is to show done."""

    command: str
    task: str = ""
    verifier: str = "command"
    allow_test_changes: bool = False
    by_owner: bool = True
    """False for a command that a repository or a model wrote: it is governed as the model's."""

    @classmethod
    def of(cls, options: Options) -> Check:
        """The check of a solve."""
        by_owner = not options.verify_source
        return cls(
            options.verify, options.task, options.verifier, options.allow_test_changes, by_owner
        )


@dataclass(frozen=True)
class TestResult:
    """One test, as its runner reported it."""

    __test__ = False

    name: str
    state: State
    trace: str = ""
    """The runner's account of a failure."""
    title: str = ""
    """What the test's source calls it, without its file, its group or its parameters."""
    stand_in: bool = False
    """The runner made this entry for something else, such as a file that it could not load."""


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
    refusal: Refusal | None = None
    exit_code: int | None = None
    unusable: str = ""
    """Why the check itself is at fault, if it is."""
    calls: Sequence[Mapping[str, Any]] = ()
    """What `injected/chimera_neighbours.py` saw, in a run that watched the new code."""
    answers: Mapping[int, str] = field(default_factory=dict)
    """What the questions that `questions.py` added to the tests were answered, by number."""
    created: Sequence[str] = ()
    """The files that the run added to the workspace."""
    rewritten: Sequence[str] = ()
    """The files that it changed or deleted."""

    @property
    def failing(self) -> list[TestResult]:
        return [test for test in self.tests.values() if test.state == "failed"]

    @property
    def shows_a_test_failing(self) -> bool:
        """Whether code ran and failed, as opposed to being found at fault by a linter."""
        return bool(self.failing) or "Traceback" in self.output or "AssertionError" in self.output

    def names(self, state: State) -> list[str]:
        """The real tests in a state."""
        real = [test for test in self.tests.values() if not test.stand_in]
        return [test.name for test in real if test.state == state]


@dataclass(frozen=True)
class Baseline:
    """How things stood before the work."""

    check: Check
    run: Run
    footing: Footing
    had_tests: bool

    def is_test(self, path: str, text: str) -> bool:
        """Whether the file at a path, with a text, belongs to the check and not to the code."""
        return self.footing.is_test(path, text)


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
    """The edited tests and settings, unless the check also passed with their originals."""

    @property
    def keeps(self) -> bool:
        return self.status in ("verified", "unverified")
