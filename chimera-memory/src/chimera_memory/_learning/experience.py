"""Reading a finished solve: whether it counts as a success, and what its lesson is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from chimera import cli
from chimera.events import Attempt, TaskFinished
from chimera_memory import _safety

if TYPE_CHECKING:
    from chimera.runtime import Runtime

Result = Literal["verified", "failed", "unverified", "changed-checks", "tainted"]

_MAX_TASK = 4000
_MAX_OUTPUT = 20_000
_MAX_DIFF = 3000
_FAILURES = 2
_TELLING = (
    r"^E\s+\S|\w(Error|Exception)\b",
    r"(?i)\b(error|assert\w*|expected|panic\w*|fail\w*|not ok|missing|undefined)\b",
)


@dataclass(frozen=True, kw_only=True)
class Experience:
    """A solve, with credentials masked and every part cut to size."""

    task: str
    verify: str
    result: Result
    failures: Sequence[str]
    """For each failed attempt that differed: what it changed, and what the verifier said."""
    signature: str
    """The last failure, without what varies from run to run."""
    files: str
    diff: str
    plan: str

    @classmethod
    def of(cls, runtime: Runtime, event: TaskFinished) -> Experience:
        def clean(text: str, limit: int) -> str:
            masked = _safety.redact(runtime.settings, text[: limit * 2])
            return masked.replace(f"{runtime.workspace}/", "")[:limit]

        winner = next((a for a in reversed(event.attempts) if a.passed and event.passed), None)
        failed = [attempt for attempt in event.attempts if attempt.passed is False]
        said = [_telling(clean(a.output[-_MAX_OUTPUT:], _MAX_OUTPUT)) for a in failed]
        failures = (clean(_failure(a, lines), 900) for a, lines in zip(failed, said, strict=True))
        return cls(
            task=clean(event.task, _MAX_TASK),
            verify=clean(event.verify or "", 300),
            result=_result(event, winner),
            failures=list(dict.fromkeys(failures))[-_FAILURES:],
            signature=next((_signature(lines[0]) for lines in reversed(said) if lines), ""),
            files=clean(_files(winner), 300) if winner else "",
            diff=clean(winner.diff, _MAX_DIFF) if winner else "",
            plan=clean(event.plan, 1000),
        )

    @property
    def lesson(self) -> str:
        """Return what a later run should know, failures first, or "" if there is nothing."""
        lines = list(self.failures)
        if self.result == "verified":
            lines.append(f"What passed `{self.verify}`: {self.fix}")
        elif self.result == "changed-checks":
            lines.append("An attempt changed the tests, so its pass did not count.")
        return "\n".join(lines)

    @property
    def fix(self) -> str:
        """Tell the verified change by its diff, which unlike the model's summary is a fact."""
        return f"a change to {self.files or 'the workspace'}{_added(self.diff)}."


def _result(event: TaskFinished, winner: Attempt | None) -> Result:
    if event.tainted or any(attempt.turn and attempt.turn.tainted for attempt in event.attempts):
        return "tainted"
    if event.passed is False:
        return "failed"
    if winner and winner.changed_checks:
        return "changed-checks"
    if event.status:
        return "verified" if event.status == "verified" and winner and winner.diff else "unverified"
    proven = winner and winner.diff and event.verify and not event.already_passed
    return "verified" if proven else "unverified"


def _failure(attempt: Attempt, said: Sequence[str]) -> str:
    files = _files(attempt)
    what = f"A change to {files}{_added(attempt.diff)}" if files else "An attempt"
    text = f"{what} failed: {cli.one_line(attempt.reason or 'the check failed').rstrip('.')}."
    return f"{text} The verifier said: {' | '.join(said)}" if said else text


def _telling(output: str) -> list[str]:
    """Pick the lines of a verifier's output that say what is wrong."""
    plain = re.sub(r"\x1b\[[0-9;]*m", "", output).splitlines()
    lines = [line.strip() for line in plain if re.search(r"\w", line)]
    for pattern in _TELLING:
        if found := [line for line in lines if re.search(pattern, line[:500])]:
            return [cli.one_line(line, 160) for line in dict.fromkeys(found)][:2]
    return [cli.one_line(line, 160) for line in lines[-2:]]


def _signature(line: str) -> str:
    return re.sub(r"0x[0-9a-f]+|-?\d[\d.]*|'[^']*'|\"[^\"]*\"|\S*/\S+", "_", line.lower())


def _files(attempt: Attempt) -> str:
    in_diff = re.findall(r"(?m)^\+\+\+ b/(.+)$", attempt.diff)
    return ", ".join((in_diff or (attempt.turn.changed if attempt.turn else []))[:5])


def _added(diff: str) -> str:
    """Quote a change that is small enough to be told in a line."""
    lines = [line.strip() for line in re.findall(r"(?m)^\+(?!\+\+ )(.*\S)", diff[:_MAX_DIFF])]
    text = "; ".join(lines)
    return f" (adding `{text}`)" if 0 < len(text) <= 160 else ""
