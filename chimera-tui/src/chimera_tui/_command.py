"""`chimera tui`."""

from __future__ import annotations

import sys

from chimera import chat
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.runtime import Runtime


async def _full_screen(runtime: Runtime, begin: chat.Begin) -> Outcome:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        raise UsageError("`chimera tui` needs a terminal. In a pipe, use `chimera chat`.")
    from chimera_tui._app import ChatApp

    app = ChatApp()
    await app.connect(runtime, begin)
    try:
        await app.run_async()
    finally:
        await app.stop_turn()
    if app.conversation.turns:
        runtime.emit(Notice(f"Saved as thread {app.conversation.thread}."))
    return Outcome(not app.return_code)


command = chat.command(
    _full_screen, "Chat in a full-screen terminal interface. The newest thread resumes; see /help."
)
