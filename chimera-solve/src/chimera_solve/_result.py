"""How a solve ended, and how that reads to people and to programs."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

from chimera.capabilities import SolveData, SolveStatus
from chimera.contracts import Outcome

if TYPE_CHECKING:
    from chimera.events import Attempt
    from chimera.snapshots import Journal
    from chimera_solve._options import Options

KEPT = ("verified", "unverified", "disputed")
"""The statuses whose change stays. The others are suspect, unfinished, blocked and failed."""


@dataclass
class Result:
    model: str = ""
    plan: str = ""
    attempts: list[Attempt] = field(default_factory=list)
    final: Attempt | None = None
    """The attempt whose status is the solve's."""
    journal: Journal | None = None
    """Holds the changes that stand."""
    changed: list[str] = field(default_factory=list)
    already_passed: bool = False
    discarded: list[str] = field(default_factory=list)
    recover: str | None = None
    """The one of `discarded` that holds the final attempt."""

    @property
    def status(self) -> SolveStatus:
        return cast(SolveStatus, self.final.status) if self.final else "failed"

    @property
    def kept(self) -> bool:
        return self.status in KEPT

    def taken_back(self, reason: str, journal: Journal, **evidence: Any) -> Result:
        """The result of good work that could not be merged. `journal` holds that work."""
        assert self.final
        reason += f". To get it: chimera solve --recover {journal.id}"
        failed = replace(self.final, status="failed", passed=False, reason=reason)
        return replace(
            self,
            final=with_evidence(failed, **evidence),
            journal=None,
            changed=[],
            discarded=[*self.discarded, journal.id],
            recover=journal.id,
        )


def with_evidence(attempt: Attempt, *lines: str, **facts: Any) -> Attempt:
    """Return the attempt with more facts, and more lines for people, in its evidence."""
    all_lines = [*attempt.evidence.get("lines", ()), *lines]
    return replace(attempt, evidence={**attempt.evidence, **facts, "lines": all_lines})


def outcome(result: Result, options: Options, check: str) -> Outcome:
    """`check` is the command as it may be shown."""
    final = result.final
    assert final
    answer = ""
    if result.kept and final.turn:
        answer = final.turn.text.strip()
    evidence = {"lines": [], **final.evidence}
    summary = "\n  ".join([_headline(result, final, check), *evidence["lines"]])
    data: SolveData = {
        "status": result.status,
        "evidence": evidence,
        "summary": summary,
        "answer": answer,
        "verify": check,
        "verified": bool(result.kept and final.passed),
        "already_passed": result.already_passed,
        "attempts": len(result.attempts),
        "model": result.model,
        "changed": result.changed,
        "changed_checks": sorted({path for a in result.attempts for path in a.changed_checks}),
        "diff": final.diff if result.journal else "",
        "check_output": final.output,
        "journal": result.journal.id if result.journal else None,
        "discarded": result.discarded,
        "recover": result.recover,
    }
    output = "\n\n".join(filter(None, (answer, summary)))
    if not result.kept:
        return Outcome(False, output, reason=final.reason, data=data)
    if options.strict and result.status != "verified":
        reason = f"The work is {result.status}, and --strict asks for verified."
        return Outcome(False, output, reason=reason, data=data)
    return Outcome(True, output, data=data)


def _headline(result: Result, final: Attempt, check: str) -> str:
    if not result.kept:
        count = len(result.attempts)
        tries = "1 attempt" if count == 1 else f"{count} attempts"
        reason = final.reason.rstrip(".")
        return f"{result.status.capitalize()} after {tries}: {reason}. {_left(result, reason)}"
    if not check:
        text = "Unverified: no check was run. Give --verify COMMAND to have one decide."
    elif result.status == "verified":
        text = f"Verified: `{check}` passed on attempt {final.number}."
    elif result.status == "disputed":
        text = f"Disputed: `{check}` passed on attempt {final.number}, but {final.reason}."
    else:
        text = f"Unverified: `{check}` passed on attempt {final.number}."
    if result.already_passed:
        text += " It also passed before."
    if not result.changed:
        text += " No file changed."
    return text


def _left(result: Result, reason: str) -> str:
    if result.journal:
        return "The last attempt is left in the workspace."
    if result.recover and result.recover not in reason:
        return f"Nothing was kept. To get it back: chimera solve --recover {result.recover}"
    return "Nothing was kept."
