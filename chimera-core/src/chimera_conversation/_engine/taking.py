"""Taking a turn: holding the thread, charging it, and storing how the turn ended."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from chimera.display import Handled
from chimera.errors import BudgetError, UsageError
from chimera.events import TurnFinished
from chimera.spending import dollars
from chimera_conversation._engine import asides, endings
from chimera_conversation._engine.recorder import Recorder
from chimera_conversation._engine.turn import FAILED, receipt

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_conversation._engine.engine import Engine

MAX_CHARACTERS = 1_000_000


@asynccontextmanager
async def held(chat: Engine) -> AsyncIterator[None]:
    """Have the thread alone, with no turn left open in it."""
    async with chat.thread.held():
        if chat.thread.has_open_turn:
            await endings.end_killed(chat.thread, chat.runtime)
        yield


@asynccontextmanager
async def spending(chat: Engine) -> AsyncIterator[tuple[Runtime, Recorder]]:
    """Hold the thread, and give a view whose calls are charged to it."""
    thread = chat.thread
    async with held(chat):
        chat.runtime.refresh_settings()
        limit, spent = chat.options.max_usd, thread.total.usd
        if limit is not None and spent and spent >= limit:
            raise BudgetError(
                f"Not sent: this thread has spent {dollars(spent)} of its {dollars(limit)} "
                "ceiling. Raise --max-usd, or start another with /new."
            )
        recorder = Recorder(thread, chat.runtime)
        left = None if limit is None else limit - spent
        runtime = chat.runtime.derive(
            max_usd=left,
            sink=recorder,
            thread=thread.id,
            ledger=thread.ledger,
            steering=chat.steering,
        )
        # `agent` is one turn, which shares the run of the command.
        run = nullcontext(runtime) if runtime.command == "agent" else runtime.new_run()
        try:
            with run as runtime:
                recorder.run_id = runtime.run_id
                yield runtime, recorder
        finally:
            if runtime.budget.total.calls:
                chat.runtime.emit(receipt(runtime.budget.total, chat.conversation.budget_left))


async def take(
    chat: Engine,
    kind: str,
    request: str,
    work: Callable[[Runtime, Recorder], Awaitable[TurnFinished]],
    *,
    attached: Sequence[str] = (),
    verify: str | None = None,
) -> TurnFinished:
    """Store the request, do the work, and store how it ended, whatever happens."""
    if not request.strip():
        raise UsageError("The message is empty. Say what to do.")
    if len(request) > MAX_CHARACTERS:
        raise UsageError(f"A message holds up to {MAX_CHARACTERS:,} characters. Use /attach.")
    async with asides.turn(), spending(chat) as (runtime, recorder):
        recorder.begin(kind, request, attached, verify)
        chat.in_turn = True
        try:
            await chat.thread.flush()
            finished = await work(runtime, recorder)
        except asyncio.CancelledError:
            await _break_off(chat, runtime, recorder, "interrupted", "Stopped by the user.")
            raise
        except Exception as error:
            note = FAILED + Handled.failing(error, runtime.settings).error
            await _break_off(chat, runtime, recorder, "failed", note)
            raise
        finally:
            chat.in_turn = False
        recorder.end(finished.stop, finished.note, finished.journal, chat.conversation.budget_left)
    return finished


async def _break_off(
    chat: Engine, runtime: Runtime, recorder: Recorder, stop: str, note: str
) -> None:
    found: dict[str, Any] = {}
    try:
        found, report = await endings.leftovers(chat.thread, runtime, killed=False)
        if report:
            runtime.emit(report)
    finally:
        recorder.end(stop, note, budget_left=chat.conversation.budget_left, **found)
