"""Turns that did not end by themselves: stopped, failed, killed, or still running elsewhere."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from chimera import blocking
from chimera.errors import ChimeraError
from chimera.events import Report
from chimera_conversation._engine.thread import Thread
from chimera_conversation._engine.turn import details

if TYPE_CHECKING:
    from chimera.runtime import Runtime


async def refresh(thread: Thread, runtime: Runtime) -> int | None:
    await thread.catch_up()
    if thread.has_open_turn:
        # Whoever takes a turn holds the thread, and death lets go of it.
        async with thread.held_if_free() as is_free:
            if is_free and thread.has_open_turn:
                await end_killed(thread, runtime)
            elif not is_free and not details(thread.turns[-1]).running:
                details(thread.turns[-1]).running = True
                thread.mark_news()
    await thread.store_asides()
    news, thread.news = thread.news, None
    if news is not None:
        for turn in thread.turns[news:]:
            details(turn).unseen = False
    return news


async def end_killed(thread: Thread, runtime: Runtime) -> None:
    """In a thread that is held, store the end of the turn that its process left open."""
    found, report = await leftovers(thread, runtime, killed=True)
    if report:
        thread.add("report", report=vars(report))
    thread.add("end", stop="unfinished", **found)
    thread.mark_news()


async def leftovers(
    thread: Thread, runtime: Runtime, *, killed: bool
) -> tuple[dict[str, Any], Report | None]:
    """Return what the last turn's end should say of its journals, and any changes to show."""
    from chimera_conversation._engine import changes

    try:
        ids, report = await blocking.in_thread(
            lambda: changes.leftovers(thread, runtime, killed=killed)
        )
    except (ChimeraError, OSError):
        return {}, None  # An undo searches again, and says what is wrong.
    if ids:
        return {"journal": ids[0], "older_journals": ids[1:]}, report
    if any(call.changed for call in thread.turns[-1].calls.values()):
        return {}, None  # Its snapshot is missing, which an undo says too.
    return {"older_journals": []}, None
