"""The executor's governance half: asking every check, and then the person."""

from __future__ import annotations

import asyncio
import hashlib
import inspect
import json
import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from chimera import _options
from chimera.errors import ChimeraError, UsageError
from chimera.events import Judged, Notice, ToolFinished
from chimera.governance import Action, Answer, Check, Level, Question, Verdict
from chimera.text import one_line, printable
from chimera.tools.base import Tool

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Step

_REFUSALS = {
    Answer.NO: "the user refused",
    Answer.SILENCE: "refused, because the question got no answer in time",
    Answer.NOBODY: "refused, because nobody is there to approve it",
}
_NO_OBJECTION = Verdict(Level.ALLOW)

_log = logging.getLogger(__name__)


class Gate:
    """Asks every check about a call. The strictest verdict wins, and a failing check blocks."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._checks = list(runtime.all(Check).values())
        self._broken = ""
        """Why every later call is blocked, once a check has failed to follow a result."""

    def hides(self, tool: Tool) -> bool:
        try:
            return any(check.hides(tool) for check in self._checks)
        except UsageError:  # A faulty setting: say so before a model is paid to be refused.
            raise
        except Exception:  # Hiding only saves tokens; `judge` still stands in the way.
            _log.debug("a check failed", exc_info=True)
            return False

    async def admit(self, action: Action, call: ToolFinished) -> tuple[str, bool]:
        """Return why the call may not run ("" if it may), and whether a person approved it."""
        verdicts = {check.name: await self._judge(check, action) for check in self._checks}
        verdicts = await self._settled(action, verdicts)
        level = max((verdict.level for verdict in verdicts.values()), default=Level.ALLOW)
        deciding = {name: v for name, v in verdicts.items() if v.level is level and v.reason}
        reasons = dict.fromkeys(verdict.reason.rstrip(".") for verdict in deciding.values())
        reason = self._runtime.settings.redact("; ".join(reasons))
        answer, refusal, outcome = None, "", "allowed"
        if level is Level.BLOCK:
            refusal, outcome = f"blocked: {reason}.", "blocked"
        elif level is Level.REVIEW and not action.by_owner:
            asking = {name: verdict for name, verdict in verdicts.items() if verdict.level is level}
            async with self._one_question_at_a_time():
                answer = await self._approve(action, call, asking, reason)
            outcome = "approved"
            if not answer.approves:
                refusal, outcome = f"{_REFUSALS[answer]} ({reason}).", "refused"
        elif level is Level.WARN:
            self._runtime.emit(Notice(f"{call.tool}: {reason}", "warning"))
        missed = await self.record(call, level, reason, ", ".join(deciding), outcome, answer)
        if missed and not refusal:
            return f"refused, because the {missed[0]} log could not be written.", False
        return refusal, outcome == "approved"

    def put_back(self, action: Action, step: Step) -> tuple[dict[str, tuple[str, str]], str]:
        """Undo the changes that the checks forbid.

        Return each such path with its check and reason, and what the person can do about it.
        """
        found: dict[str, tuple[str, str]] = {}
        advice = []
        # The strict ones first, so that no path is said to be kept and then put back.
        for check in sorted(self._checks, key=lambda check: check.spares_uncertain):
            paths = [change.path for change in step.changes]
            if not paths:
                break
            try:
                reasons = check.forbidden_changes(action, paths)
            except Exception as error:
                reasons = dict.fromkeys(paths, _failure(check, error))
            if not reasons:
                continue
            result = step.restore(reasons, only_certain=check.spares_uncertain)
            staying = {change.path for change in step.changes}
            found |= {path: (check.name, reasons[path]) for path in reasons if path not in staying}
            if result.uncertain:
                advice.append(f"Something changed {reasons[next(iter(reasons))].rstrip('.')}.")
            advice.append(result.advice)
        return found, " ".join(filter(None, advice))

    async def report_restored(
        self, paths: Mapping[str, tuple[str, str]], call: ToolFinished
    ) -> str:
        parts = []
        for check, why in dict.fromkeys(paths.values()):
            names = [path for path in paths if paths[path] == (check, why)]
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            parts.append(f"{', '.join(names[:5])}{more} ({why.rstrip('.')})")
            await self.record(call, Level.BLOCK, parts[-1], check, "restored", None)
        return one_line(f"its changes were undone: {'; '.join(parts)}", 1000)

    def observe(self, action: Action, output: str) -> None:
        for check in self._checks:
            try:
                check.observe(action, output)
            except Exception as error:  # It has lost track, so it cannot judge what follows.
                self._broken = _failure(check, error)

    async def _judge(self, check: Check, action: Action) -> Verdict:
        if self._broken:
            return Verdict(Level.BLOCK, self._broken)
        try:
            judged = check.judge(action)
            verdict = await judged if inspect.isawaitable(judged) else judged
            if verdict is None:
                return _NO_OBJECTION
            return Verdict(
                Level(verdict.level), verdict.reason, grant=verdict.grant, keep=verdict.keep
            )
        except (Exception, SystemExit) as error:
            return Verdict(Level.BLOCK, _failure(check, error))

    async def _settled(self, action: Action, verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
        """Replace the REVIEW verdicts with the checks' second opinions, if they have any."""
        reviews = {name: v for name, v in verdicts.items() if v.level >= Level.REVIEW}
        strictest = max((verdict.level for verdict in reviews.values()), default=None)
        if action.by_owner or strictest is not Level.REVIEW:
            return verdicts
        opinions = {}
        for check in self._checks:
            try:
                opinion = await check.settle(action, reviews)
            except Exception as error:
                self._runtime.emit(Notice(_failure(check, error), "warning"))
                return verdicts
            if opinion:
                opinions[check.name] = opinion
        if not opinions:
            return verdicts
        return {name: v for name, v in verdicts.items() if name not in reviews} | opinions

    def _one_question_at_a_time(self) -> asyncio.Lock:
        """Return the lock of this thread's person, for calls and sub-agents that run at once."""
        runtime = self._runtime
        locks: WeakValueDictionary[tuple[int, int], asyncio.Lock]
        locks = runtime.shared("question locks", WeakValueDictionary)
        return locks.setdefault((id(runtime.ledger), id(runtime.approver)), asyncio.Lock())

    async def _approve(
        self, action: Action, call: ToolFinished, verdicts: Mapping[str, Verdict], reason: str
    ) -> Answer:
        """Ask the person, unless they have already allowed all of this for the thread."""
        ledger = self._runtime.ledger
        exact = json.dumps([call.tool, action.arguments], sort_keys=True, default=str)
        digest = hashlib.sha256(exact.encode()).hexdigest()
        grants = {verdict.grant or digest for verdict in verdicts.values()} - set(ledger.grants)
        if not grants:
            return Answer.THREAD
        timeout = self._runtime.settings[_options.APPROVAL_TIMEOUT]
        shown = "".join(f"\n  {name}: {_spell(value)}" for name, value in call.arguments.items())
        keep = ""
        if all(verdict.keep for verdict in verdicts.values()):
            keep = " and ".join(kept for verdict in verdicts.values() for kept in verdict.keep)
        question = Question(action=call.tool + shown, reason=reason, timeout=timeout, keep=keep)
        try:
            answer = await asyncio.wait_for(self._runtime.approver.ask(question), timeout)
        except TimeoutError:
            return Answer.SILENCE
        if answer is Answer.THREAD:
            ledger.grants += sorted(grants)
        if answer is Answer.PROJECT and not (keep and self._keep(verdicts)):
            return Answer.ONCE
        return answer

    def _keep(self, verdicts: Mapping[str, Verdict]) -> bool:
        """Have each check that asked keep its approvals, and say whether all could."""
        try:
            for check in self._checks:
                if check.name in verdicts:
                    check.keep(verdicts[check.name].keep)
        except (ChimeraError, OSError) as error:
            self._runtime.emit(
                Notice(f"Allowed only once, since keeping failed: {error}", "warning")
            )
            return False
        self._runtime.emit(Notice("Kept for this project. `chimera allowed` lists and withdraws."))
        return True

    async def record(
        self,
        call: ToolFinished,
        level: Level,
        reason: str,
        check: str,
        outcome: Any,
        answer: Answer | None,
    ) -> list[str]:
        """Record a decision, and return the names of the required listeners that missed it."""
        judged = Judged(
            call_id=call.call_id,
            tool=call.tool,
            arguments=call.arguments,
            level=level.name,
            reason=reason,
            check=check,
            outcome=outcome,
            answer=answer and answer.value,
        )
        return [failed.name for failed in await self._runtime.record(judged) if failed.required]


def _spell(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    # Indented, so that a value cannot pass itself off as another argument.
    return printable(text).replace("\n", "\n    │ ")


def _failure(check: Check, error: BaseException) -> str:
    _log.debug("check %s failed", check.name, exc_info=error)
    return f"the check {check.name} failed ({type(error).__name__}: {error})"
