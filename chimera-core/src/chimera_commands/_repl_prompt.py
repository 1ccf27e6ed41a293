"""The line editor: history, completion, and a paste as one message."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.renderer import CPR_Support

from chimera import chat
from chimera.conversation import Conversation
from chimera.errors import ChimeraError
from chimera.threads import thread_store
from chimera_commands._keyboard import Keyboard

_THREADS_IN_HISTORY = 5
_LABEL = FormattedText([("bold ansicyan", "you › ")])


async def type_ahead(opening: asyncio.Future[Conversation], keyboard: Keyboard) -> bool:
    """Take typing until the thread is open, and leave it with `keyboard`. Ctrl-D gives False."""
    session: PromptSession[str] = PromptSession(
        _LABEL,
        erase_when_done=True,
        output=create_output(always_prefer_tty=True),
        include_default_pygments_style=False,
    )
    # It has no menu to make room for, and would wait for the terminal's answer before it ends.
    session.app.renderer.cpr_support = CPR_Support.NOT_SUPPORTED

    def hand_over(_: object) -> None:
        if session.app.future and not session.app.future.done():
            keyboard.draft = session.default_buffer.text
            session.app.exit(result="")

    opening.add_done_callback(hand_over)
    try:
        with suppress(KeyboardInterrupt):
            if line := await session.prompt_async(handle_sigint=False):
                keyboard.later.append(line)
    except EOFError:
        return False
    return True


class Prompt:
    def __init__(self, conversation: Conversation) -> None:
        keys = KeyBindings()

        @keys.add("escape", "enter")
        def _newline(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        self._conversation = conversation
        self._warming: asyncio.Task[None] | None = None
        self._session: PromptSession[str] = PromptSession(
            _LABEL,
            prompt_continuation="      ",
            history=_History(conversation),
            completer=_Completer(conversation),
            # Only for commands and files, so that an ordinary message reserves no rows for a menu.
            complete_while_typing=Condition(self._typing_command),
            key_bindings=keys,
            output=create_output(always_prefer_tty=True),
            include_default_pygments_style=False,
        )
        self._session.app.after_render += self._warm_up

    async def read(self, draft: str = "") -> str | None:
        """Return a message, "" after Ctrl-C, or None after Ctrl-D."""
        try:
            return await self._session.prompt_async(default=draft, handle_sigint=False)
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return None

    def _typing_command(self) -> bool:
        text = self._session.default_buffer.text
        return text.startswith("/") or chat.last_word(text).startswith("@")

    def _warm_up(self, _: object) -> None:
        if not self._warming:
            modules = ("rich.progress", "chimera_commands._repl_markdown")
            self._warming = asyncio.create_task(chat.warm_up(self._conversation, *modules))


class _History(InMemoryHistory):
    """Earlier messages come from the threads, so they are masked, and go when a thread does."""

    def __init__(self, conversation: Conversation) -> None:
        super().__init__()
        self._conversation = conversation
        self._earlier: list[str] | None = None

    async def load(self) -> AsyncGenerator[str, None]:
        if self._earlier is None:
            self._earlier = [turn.typed for turn in reversed(self._conversation.turns)]
            with suppress(ChimeraError):
                await self._read_other_threads(self._earlier)
        for line in dict.fromkeys([*reversed(self._storage), *self._earlier]):
            yield line

    async def _read_other_threads(self, lines: list[str]) -> None:
        runtime, read = self._conversation.runtime, 0
        async for stored in thread_store(runtime).threads():
            if stored.id != runtime.thread and stored.first.get("scope") == runtime.scope:
                other = await Conversation.open(runtime, stored.id)
                lines += [turn.typed for turn in reversed(other.turns) if turn.known]
                read += 1
                if read == _THREADS_IN_HISTORY:
                    break


class _Completer(Completer):
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        workspace = str(conversation.runtime.workspace)
        self._paths = PathCompleter(expanduser=True, get_paths=lambda: [workspace])

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        text = document.text_before_cursor
        if text.startswith("/") and " " not in text:
            with suppress(ChimeraError):  # Running a command says what is wrong.
                for name, command in self._conversation.commands().items():
                    if name.startswith(text[1:].lower()):
                        yield Completion(f"/{name}", -len(text), display_meta=command.help)
        elif (word := chat.last_word(text)).startswith("@"):
            for mention in chat.mentions(self._conversation.runtime.workspace, word):
                yield Completion(mention, -len(word))
        elif text.startswith("/attach "):
            yield from self._paths.get_completions(Document(text.partition(" ")[2]), event)
        elif event.completion_requested and text[-1:].strip():
            yield from self._paths.get_completions(Document(text.split()[-1]), event)
