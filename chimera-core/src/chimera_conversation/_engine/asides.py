"""What a thread shows outside its turns: a slash command with its output, or an unsent message."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from chimera.display import Handled, Typed
from chimera.events import Event, Notice, Report
from chimera_conversation._engine.thread import Thread
from chimera_conversation._events import TurnStarted

if TYPE_CHECKING:
    from chimera_conversation._engine.engine import Engine

_LONGEST_LINE = 1_000_000


@dataclass(eq=False)
class _Line:
    """A typed line that is being handled."""

    thread: Thread
    events: list[Event]
    """What it has shown that no turn stores."""
    in_turn: bool = False
    turn_broke_off: bool = False


_line: ContextVar[_Line | None] = ContextVar("line", default=None)
_open_lines: list[_Line] = []


def collect(event: Event) -> None:
    """A sink for all of a conversation's events."""
    line = _line.get()
    if line is None or line.in_turn:
        return
    if isinstance(event, TurnStarted):
        line.in_turn = True
    elif isinstance(event, Notice | Report):
        line.events.append(event)


def keep_late(thread: Thread, event: Event) -> None:
    """Keep an event from something that has outlived its turn, such as a server."""
    open_lines = (line.events for line in _open_lines if line.thread is thread)
    events = next(open_lines, thread.asides)
    if not any(known is event for known in events):  # `collect` may have had it too.
        events.append(event)


@asynccontextmanager
async def turn() -> AsyncIterator[None]:
    """Mark where a turn, which stores its own events and its own ending, may run."""
    line = _line.get()
    if line is None or line.in_turn:
        yield
        return
    try:
        yield
    except BaseException:
        line.turn_broke_off = line.in_turn
        raise
    finally:
        line.in_turn = False


def hand_over(thread: Thread) -> None:
    """Let the turn that is beginning take the place of the line that was typed."""
    line = _line.get()
    if line is None or line.thread is not thread:
        return
    if any(not isinstance(event, Typed) for event in line.events):
        thread.asides += line.events
    line.events = []


@asynccontextmanager
async def kept(chat: Engine, text: str) -> AsyncIterator[None]:
    """Keep with the thread whatever the block shows outside a turn, and how it ends."""
    if _line.get():
        yield
        return
    line, handled = _Line(chat.thread, [Typed(text[:_LONGEST_LINE])]), Handled()
    token = _line.set(line)
    _open_lines.append(line)
    try:
        yield
    except asyncio.CancelledError:
        handled = Handled(stopped=True)
        raise
    except Exception as error:
        handled = Handled.failing(error, chat.runtime.settings)
        raise
    finally:
        _line.reset(token)
        _open_lines.remove(line)
        if line.turn_broke_off:
            handled = Handled()
        has_left = chat.conversation.ended or chat.thread is not line.thread
        if not has_left and (line.events or handled != Handled()):
            line.thread.asides += [*line.events, handled]
            await line.thread.store_asides()
