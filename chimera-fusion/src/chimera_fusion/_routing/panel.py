"""Asking a panel at once, without letting one member hold the rest."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from chimera.errors import ChimeraError
from chimera.events import Notice, Report
from chimera.models import Completion, Message, Request, Usage
from chimera.runtime import Runtime
from chimera_fusion import _settings
from chimera_fusion._routing.roles import is_local

SAMPLING_TEMPERATURE = 0.7

_log = logging.getLogger(__name__)


def report(runtime: Runtime, event: str, text: str = "", /, **data: Any) -> None:
    """Emit one of the events that docs/reference/api.md lists."""
    runtime.emit(Report("fusion", text, {"event": event, **data}))


@dataclass(eq=False)
class Member:
    index: int
    model: str
    status: Literal["skipped", "asked", "answered", "failed", "late", "cancelled"] = "skipped"
    reply: Completion | None = None
    error: ChimeraError | None = None
    started: float = 0.0
    seconds: float = 0.0
    label: str = ""
    """The letter that the judge knows its answer by."""

    @property
    def message(self) -> Message:
        return self.reply.message if self.reply else Message("assistant")

    def to_dict(self) -> dict[str, Any]:
        usage = (self.reply and self.reply.usage) or Usage()
        return {
            "index": self.index,
            "model": self.model,
            "label": self.label,
            "status": self.status,
            "text": self.message.content,
            "calls": [{"tool": c.name, "arguments": c.arguments} for c in self.message.tool_calls],
            "error": str(self.error or ""),
            "seconds": round(self.seconds, 3),
            "tokens": usage.input_tokens + usage.output_tokens,
        }


class Panel:
    """One round of answers to one request. No member is asked twice."""

    def __init__(self, runtime: Runtime, request: Request, models: Sequence[str]) -> None:
        self.members = [Member(index, model) for index, model in enumerate(models)]
        self._runtime, self._request = runtime, request
        self._running: dict[asyncio.Task[None], Member] = {}

    @property
    def answered(self) -> list[Member]:
        return [member for member in self.members if member.status == "answered"]

    @property
    def absent(self) -> set[str]:
        """The models that failed or were too slow, and gave no other answer."""
        lost = {member.model for member in self.members if member.status in ("failed", "late")}
        return lost - {member.model for member in self.answered}

    def seat(self, model: str, result: Completion | ChimeraError, seconds: float) -> Member | None:
        """Count a call that was already made as that model's turn, if it is on the panel."""
        member = next((member for member in self.members if member.model == model), None)
        if member:
            self._settle(member, result, seconds)
        return member

    async def gather(self, first: int, enough: Callable[[list[Member]], bool]) -> bool:
        """Ask `first` members, then the rest unless the answers are `enough`; say if they were."""
        try:
            while True:
                answered = self.answered
                if len(answered) >= first and enough(answered):
                    return True
                waits = [self._patience(member) for member in self._running.values()]
                timely = [wait for wait in waits if wait > 0]
                waiting = [member for member in self.members if member.status == "skipped"]
                hopeful = len(answered) + len(timely)
                wanted = len(waiting) if len(answered) >= first else max(0, first - hopeful)
                if waiting[:wanted]:
                    self._start(waiting[:wanted])
                    continue
                if not timely and len(answered) >= len(self._running):  # Half is a quorum.
                    return False
                await self._next(min(timely) if timely and answered else None)
        finally:
            await self._dismiss()

    def failure(self) -> ChimeraError:
        """Explain why nobody answered. If all failed in one way, the error is of that kind."""
        errors = [member.error for member in self.members if member.error]
        lines = dict.fromkeys(_blame(member) for member in self.members if member.error)
        text = "\n".join(["No member of the panel answered.", *lines])
        if len({type(error) for error in errors}) > 1:
            return ChimeraError(text)
        errors[0].args = (text,)
        return errors[0]

    def _patience(self, member: Member) -> float:
        """Return the seconds until a member counts as a straggler."""
        if not (answered := self.answered):
            return float("inf")
        sampled = any(other.model == member.model for other in answered)
        if sampled and is_local(member.model):
            # Local samples run in turn, and the slow one is the one that shows its working.
            return float("inf")
        slowest = max(other.seconds for other in answered)
        # A server, too, may queue the samples of one model.
        share = 1.0 if sampled else 0.5
        grace = max(self._runtime.settings[_settings.GRACE], slowest * share)
        return member.started + slowest + grace - time.monotonic()

    def _start(self, members: list[Member]) -> None:
        report(self._runtime, "stage", stage="panel", models=[m.model for m in members])
        for member in members:
            member.status, member.started = "asked", time.monotonic()
            self._running[asyncio.create_task(self._ask(member))] = member

    async def _next(self, timeout: float | None) -> None:
        done, _ = await asyncio.wait(
            self._running, timeout=timeout, return_when=asyncio.FIRST_COMPLETED
        )
        for task in done:
            del self._running[task]
            task.result()

    async def _ask(self, member: Member) -> None:
        # A fallback model would hide the failure, and could be another member over again.
        stage = self._request.stage or "panel"
        request = replace(self._request, model=member.model, stage=stage, fallback=False)
        if sum(other.model == member.model for other in self.members) > 1:
            request = replace(
                request, cache=False, temperature=request.temperature or SAMPLING_TEMPERATURE
            )
        result = await attempt(self._runtime, request)
        self._settle(member, result, time.monotonic() - member.started)

    def _settle(self, member: Member, result: Completion | ChimeraError, seconds: float) -> None:
        member.seconds = seconds
        if isinstance(result, Completion):
            member.status, member.reply = "answered", result
        else:
            member.status, member.error = "failed", result
            self._runtime.emit(Notice(f"panel member {_blame(member)}", "warning"))
        report(self._runtime, "member", **member.to_dict())

    async def _dismiss(self) -> None:
        for task, member in self._running.items():
            task.cancel()
            if member.status != "asked":
                continue
            member.seconds = time.monotonic() - member.started
            member.status = "late" if self._patience(member) <= 0 else "cancelled"
            if member.status == "late":
                late = f"panel member {member.model} had not answered after {member.seconds:.1f} s"
                self._runtime.emit(Notice(f"{late}; going on without it.", "warning"))
            report(self._runtime, "member", **member.to_dict())
        # Awaited, so that each abandoned call leaves its receipt and frees what it reserved.
        await asyncio.gather(*self._running, return_exceptions=True)
        self._running.clear()


async def attempt(
    runtime: Runtime, request: Request, *, stream: bool = False
) -> Completion | ChimeraError:
    """Return a reply that says or does something, or else the error."""
    try:
        reply = await runtime.complete(request, stream=stream)
    except ChimeraError as error:
        return error
    except Exception as error:  # One provider's bug must not cost the other models' answers.
        _log.debug("%s failed", request.model, exc_info=True)
        return ChimeraError(runtime.settings.redact(f"{type(error).__name__}: {error}"))
    if reply.text.strip() or reply.message.tool_calls:
        return reply
    return ChimeraError(f"{reply.model} gave an empty answer.")


def _blame(member: Member) -> str:
    text = str(member.error)
    return text if text.startswith(member.model) else f"{member.model} failed: {text}"
