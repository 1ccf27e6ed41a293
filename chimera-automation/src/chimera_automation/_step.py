"""One try at a step: its notes on disk, its questions, and what it did that cannot be undone."""

from __future__ import annotations

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NoReturn, cast

from chimera import cli, events, shell
from chimera.capabilities import SolveData
from chimera.contracts import Outcome
from chimera.errors import ChimeraError
from chimera.governance import Answer, Approver, Ledger, Question
from chimera.tools.base import Effect, Tool
from chimera_automation import _approvals, _options, _runs
from chimera_automation._approvals import Approval, Decision, Kind

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_automation._job import Job

_MAX_OUTPUT_CHARACTERS = 200_000
_MAX_LOG_LINES = 200


class Repeat(Enum):
    """Whether a step that was cut short may start again without a person's decision."""

    ALWAYS = auto()
    IF_CONTAINED = auto()
    """Its changes to files are undone, so: unless it reached beyond the workspace."""
    IF_IDLE = auto()
    """Unless it ran a command or sent something."""
    NEVER = auto()


@dataclass(frozen=True)
class Result:
    ok: bool
    output: str = ""
    reason: str = ""
    _: KW_ONLY
    data: Mapping[str, Any] = field(default_factory=dict)
    sources: Sequence[str] = ()
    """Where untrusted text entered the step. Its output keeps this taint."""

    @classmethod
    def of(cls, outcome: Outcome) -> Result:
        return cls(outcome.ok, outcome.output, outcome.reason, data=outcome.data)

    def explained(self) -> Result:
        """Give the result of a solve its status and evidence as the reason, even if it is ok."""
        if not verdict(self.data):
            return self
        return replace(self, reason=cast(SolveData, self.data)["summary"])

    def notice(self, text: str) -> events.Notice:
        if self.ok:
            return events.Notice(f"✓ {text}", "success")
        return events.Notice(f"✗ {text}", "failure")

    def after_check(self, check: Result) -> Result:
        """Return this result if the check passed, and otherwise a failure with both outputs."""
        if check.ok:
            return self
        return Result(False, f"{self.output}\n{check.output}".strip(), check.reason)


def verdict(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the status and evidence in a step's data, or nothing if it is not a solve's."""
    if not {"status", "evidence", "summary"} <= data.keys():
        return {}
    solved = cast(SolveData, data)
    return {"status": solved["status"], "evidence": solved["evidence"]}


Work = Callable[["Step"], Awaitable[Result]]


class Step(Approver):
    """The approver of its own `runtime`: a question that nobody is there to answer parks it."""

    def __init__(self, job: Job, name: str, memo: dict[str, Any]) -> None:
        self.job, self.name, self.memo = job, name, memo
        ledger = Ledger(sources=list(job.run.spec.get("sources", ())))
        self.runtime = job.runtime.derive(approver=self, ledger=ledger, sink=self.see)
        self.asked: dict[str, int] = {}
        """How often each action was answered: an approval covers one use of it."""
        self.restarts = True
        """False for work that continues from its notes, and so repeats nothing after parking."""
        self.stopping = False
        self._approval: Approval | None = None
        self._task: asyncio.Task[Any] | None = None
        self._began = False
        self._repeat = Repeat.NEVER

    async def perform(self, work: Work, repeat: Repeat, what: str) -> dict[str, Any]:
        """Return {"result": …}, {"approval": …} if it parked, or {} if it was stopped."""
        self._task = asyncio.current_task()
        limit = self.runtime.settings[_options.STEP_TIMEOUT]
        try:
            async with asyncio.timeout(limit) as timer:
                result = await self._attempt(work, repeat, what)
        except asyncio.CancelledError:
            if not self._approval:
                return {}
            if self._began:  # It stopped at a known place, so nothing is in doubt.
                self.memo["open"] = False
            await self.save()
            return {"approval": asdict(self._approval)}
        except Exception as error:
            result = Result(False, reason=describe(error))
            if timer.expired():
                result = Result(False, reason=f"stopped after {limit:g} s (CHIMERA_STEP_TIMEOUT)")
        self._task = None  # The work is over, so a stop must not cut its record short.
        self.memo = {"result": self._stored(result), "log": self.memo.get("log", [])}
        return {"result": self.memo["result"]} if await self.save() else {}

    def stop(self) -> None:
        if self._task and not self.stopping:
            self._task.cancel()
        self.stopping = True

    async def save(self) -> bool:
        return await asyncio.to_thread(self.save_now)

    def save_now(self) -> bool:
        job = self.job
        return _runs.save_memo(job.db, job.run, self.name, self.memo, job.spent)

    async def ask(self, question: Question) -> Answer:
        use = self.asked.get(question.action, 0)
        approval = self._question("action", question.action, question.reason, use)
        decision = await asyncio.to_thread(_approvals.decision, self.job.db, approval.id)
        answer = Answer.ONCE if decision == "approve" else Answer.NO
        if decision is None:
            answer = await self._ask_now(question, approval)
        if answer is Answer.NOBODY:
            if self.restarts and (done := self.memo.get("effects")):
                again = f". Any answer starts the step again, and it has run: {_some(done)}"
                approval = replace(approval, reason=approval.reason + again)
            await self.park(approval)
        self.asked[question.action] = use + 1
        return answer

    async def _ask_now(self, question: Question, approval: Approval) -> Answer:
        """Ask whoever is at the terminal. A no, or silence, is kept as a parked job's is."""
        answer = Answer.SILENCE  # The asker cancels a question whose time is up.
        try:
            answer = await self.job.runtime.approver.ask(question)
        finally:
            if answer in (Answer.NO, Answer.SILENCE) and not self.stopping:
                _approvals.deny(self.job.db, self.job.run, approval)
        return answer

    async def decide(self, kind: Kind, action: str, reason: str, occasion: object = 0) -> Decision:
        """Return the owner's decision. Until there is one, the run parks here."""
        approval = self._question(kind, action, reason, occasion)
        decision = await asyncio.to_thread(_approvals.decision, self.job.db, approval.id)
        return decision or await self.park(approval)

    async def park(self, approval: Approval) -> NoReturn:
        """End the leg here. The step begins again once the question has its answer."""
        self._approval = self._approval or approval
        self.stop()
        await asyncio.Future()  # The cancellation arrives here, or at a task that waits for this.
        raise asyncio.CancelledError

    def see(self, event: events.Event) -> None:
        """Keep the log, and note an effect on disk before it can happen."""
        if isinstance(event, events.Judged):
            if reach := reach_of(self.runtime, event):
                self._note_effect(call_line(event.tool, event.arguments), reach)
        elif isinstance(event, events.ModelCalled) and self.runtime.budget.left is not None:
            self.save_now()  # A crash must not give the run its budget anew.
        elif line := _log_line(event):
            self.memo["log"] = [*self.memo.get("log", ()), line][-_MAX_LOG_LINES:]

    def _note_effect(self, call: str, reach: str) -> None:
        if reach == "outside" or self._repeat is not Repeat.IF_CONTAINED:
            self.memo["effects"] = [*self.memo.get("effects", ()), call][-_MAX_LOG_LINES:]
            if not self.save_now():
                raise asyncio.CancelledError

    async def _attempt(self, work: Work, repeat: Repeat, what: str) -> Result:
        self._repeat = repeat
        effects, tries = self.memo.get("effects", ()), self.memo.get("tries", 0)
        doubtful = repeat is Repeat.NEVER or (effects and repeat is not Repeat.ALWAYS)
        if self.memo.get("open") and doubtful:
            reason = f"step {self.name} was interrupted, and may have happened"
            if repeat is not Repeat.NEVER:
                reason = f"step {self.name} was interrupted after it began {_some(effects)}"
            decision = await self.decide("repeat", what, reason, tries)
            if decision == "skip":
                return Result(True, reason="interrupted, and taken as done")
            if decision == "deny":
                return Result(False, reason="interrupted, and not repeated")
        self.memo.update(open=True, tries=tries + 1, effects=[])
        if self.stopping or not await self.save():
            raise asyncio.CancelledError
        self._began = True
        return await work(self)

    def _question(self, kind: Kind, action: str, reason: str, occasion: object) -> Approval:
        identity = json.dumps([self.job.run.id, self.name, kind, action, occasion])
        id = hashlib.sha256(identity.encode()).hexdigest()[:12]
        redact = self.runtime.settings.redact
        return Approval(id, self.name, kind, redact(action), redact(reason))

    def _stored(self, result: Result) -> dict[str, Any]:
        settings = self.runtime.settings
        output = settings.redact(result.output)
        if len(output) > _MAX_OUTPUT_CHARACTERS:
            output = f"{output[:_MAX_OUTPUT_CHARACTERS]}\n… cut at {_MAX_OUTPUT_CHARACTERS:,}"
        return {
            "ok": result.ok,
            "output": output,
            "reason": settings.redact(result.reason),
            "data": settings.redact_all(json.loads(json.dumps(dict(result.data), default=str))),
            "sources": list(dict.fromkeys([*self.runtime.ledger.sources, *result.sources])),
        }


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, ChimeraError) else f"{type(error).__name__}: {error}"


def reach_of(runtime: Runtime, call: events.Judged) -> str:
    """Say how far a call reaches: "outside", "workspace", or "" if it is harmless to repeat.

    A call that is not going to run reaches nowhere.
    """
    if call.outcome not in ("allowed", "approved"):
        return ""
    tool = runtime.all(Tool).get(call.tool)
    effects = tool.effects_of(call.arguments) if tool else None
    if effects is None:
        return "outside"
    if Effect.RUNS in effects:
        return "outside" if Effect.SENDS in effects or not shell.sandbox(runtime) else "workspace"
    if tool and tool.path_arguments:
        return ""
    fetches = Effect.READS_OUTSIDE in effects and not {Effect.WRITES, Effect.DESTROYS} & {*effects}
    return "outside" if effects and not fetches else ""


def call_line(tool: str, arguments: Mapping[str, Any]) -> str:
    return cli.one_line(f"{tool} {json.dumps(arguments, ensure_ascii=False, default=str)}", 200)


def _log_line(event: events.Event) -> str:
    if isinstance(event, events.ToolFinished):
        line = call_line(event.tool, event.arguments)
        return f"→ {line}" if event.ok else f"✗ {line}: {event.reason}"
    return event.text if isinstance(event, events.Notice) else ""


def _some(calls: Sequence[str]) -> str:
    return "; ".join(calls[-3:]) + (f" and {len(calls) - 3} more" if len(calls) > 3 else "")
