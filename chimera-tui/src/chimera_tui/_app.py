"""The screen, its keys, and the turn that is running."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from textual import on
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widget import MountError
from textual.widgets import Footer

from chimera import chat
from chimera.conversation import Conversation
from chimera.display import Display, Handled, Item, Typed
from chimera.events import Event, Report
from chimera.runtime import Runtime
from chimera.threads import SlashCommand
from chimera_tui._activity import Activity
from chimera_tui._approval import ModalApprover
from chimera_tui._composer import Composer
from chimera_tui._transcript import Transcript

_REDRAWN_TURNS = 40

_log = logging.getLogger(__name__)


class Clear(Event):
    """Empty the log."""


class _Stream(SlashCommand):
    name = "stream"
    help = "Switch live tokens on or off."

    async def run(self, conversation: Conversation, argument: str) -> str:
        options = conversation.options
        options.stream = {"on": True, "off": False}.get(argument.lower(), not options.stream)
        return f"Streaming is {'on' if options.stream else 'off'}."


class _Clear(SlashCommand):
    name = "clear"
    help = "Clear the screen. The thread stays."

    async def run(self, conversation: Conversation, argument: str) -> str:
        conversation.runtime.emit(Clear())
        return ""


class ChatApp(App[None]):
    """Call `connect` before running it."""

    TITLE = "Chimera"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    AUTO_FOCUS = "TextArea"
    BINDINGS = [
        Binding("ctrl+c", "interrupt", "Stop / quit", priority=True),
        Binding("ctrl+r", "new_thread", "New thread"),
        Binding("ctrl+t", "threads", "Threads"),
        Binding("ctrl+l", "clear", "Clear"),
        Binding("pageup", "page(-1)", "Scroll", key_display="PgUp/PgDn", priority=True),
        Binding("pagedown", "page(1)", show=False, priority=True),
    ]

    conversation: Conversation

    def __init__(self) -> None:
        super().__init__()
        self.theme = "tokyo-night"
        self.turn: asyncio.Task[None] | None = None
        self.pending: asyncio.Queue[Event] = asyncio.Queue()
        """Events that are not yet drawn."""
        self._changed: dict[int, Item] = {}
        self._items = Display(self._note)

    async def connect(self, runtime: Runtime, begin: chat.Begin) -> None:
        """Open the conversation. What is wrong with the flags is raised before a screen is up."""
        loop = asyncio.get_running_loop()

        def sink(event: Event) -> None:
            loop.call_soon_threadsafe(self.pending.put_nowait, event)

        view = runtime.derive(quiet=True, sink=sink, approver=ModalApprover(self))
        self.conversation = await begin(view)
        await self.conversation.refresh()
        options = self.conversation.options
        options.own_commands = [_Stream(), _Clear()]
        default = "" if options.model or options.router else await runtime.default_model()
        self._show = sink
        self._transcript = Transcript()
        self._activity = Activity(self.conversation, self._items, default)
        self._composer = Composer(self.conversation)

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="main"):
                yield self._transcript
                yield self._activity.strip
                yield self._composer
            yield self._activity
        yield Footer()

    def on_mount(self) -> None:
        self._activity.redraw()
        self.run_worker(self._draw())
        self.call_after_refresh(chat.warm_up, self.conversation)

    async def _draw(self) -> None:
        with suppress(MountError):  # The app is closing.
            await self._redraw_history()
            await self._transcript.say(chat.greeting(self.conversation))
            await self._draw_events()

    def _note(self, item: Item, before: Item | None) -> None:
        self._changed[item.id] = item
        self._activity.note(item)

    async def _draw_events(self) -> None:
        while True:
            events = [await self.pending.get()]
            while not self.pending.empty():
                events.append(self.pending.get_nowait())
            for event in events:
                new_thread = isinstance(event, Report) and event.topic == "thread"
                if new_thread or isinstance(event, Clear):
                    self._changed.clear()
                    await self._transcript.clear()
                if new_thread:
                    await self._redraw_history()
                if isinstance(event, Report) and event.topic == "steering":
                    self._composer.show_unheard(self._composer.unheard[1:])
                self._items(event)
            await self._draw_changed()
            for _ in events:
                self.pending.task_done()

    async def _draw_changed(self) -> None:
        """Draw each item once, however many events have changed it."""
        changed, self._changed = self._changed, {}
        for item in changed.values():
            await self._transcript.show(item)
        self._activity.redraw()

    async def _redraw_history(self) -> None:
        turns = self.conversation.turns
        start = max(0, len(turns) - _REDRAWN_TURNS)
        self._items.replay(turns, start)
        with self.batch_update():
            if start:
                await self._transcript.say(f"The last {_REDRAWN_TURNS} turns are shown.")
            await self._draw_changed()

    @property
    def busy(self) -> bool:
        return self.turn is not None and not self.turn.done()

    @on(Composer.Submitted)
    def _submitted(self, message: Composer.Submitted) -> None:
        if self.submit(message.text):
            self._composer.sent(message.text)
        else:
            self._composer.fill(message.text)

    def submit(self, text: str) -> bool:
        """Start on a message or command. During a turn, a message steers it."""
        if not self.busy:
            self.turn = asyncio.create_task(self._handle(text))
        elif self.conversation.steer(text):
            self._composer.show_unheard([*self._composer.unheard, text])
        else:
            self.notify("A turn is running. Ctrl+C stops it.", severity="warning", timeout=3)
            return False
        return True

    async def _handle(self, text: str) -> None:
        self._activity.working(True)
        try:
            while text:  # What came too late for a turn begins the next.
                self._show(Typed(self.conversation.runtime.settings.redact(text)))
                await self.conversation.handle(text)
                self._show(Handled())
                text = "\n".join(self.conversation.take_unheard())
                self._composer.show_unheard([])
        except asyncio.CancelledError:
            self._show(Handled(stopped=True))
        except Exception as error:
            _log.debug("the turn failed", exc_info=True)
            self._show(Handled.failing(error, self.conversation.runtime.settings))
        finally:
            self._activity.working(False)
        if unheard := self.conversation.take_unheard():
            self._composer.show_unheard([])
            self._composer.give_back(unheard)
        if self.conversation.ended:
            self.exit()

    async def stop_turn(self) -> None:
        """Stop the running turn, and wait until its thread is stored."""
        if self.turn and self.busy:
            self.action_interrupt()
            await asyncio.wait([self.turn])

    def action_interrupt(self) -> None:
        if not (self.turn and self.busy):
            self.exit()
        elif not self.turn.cancelling():  # A second cancel would cut the clean-up short.
            self.turn.cancel()

    def action_new_thread(self) -> None:
        self.submit("/new")

    def action_threads(self) -> None:
        self.submit("/threads")

    def action_clear(self) -> None:
        self._show(Clear())

    def action_page(self, direction: int) -> None:
        overflowing = (part for part in self.screen.query("VerticalScroll") if part.max_scroll_y)
        scrolled = next(overflowing, self._transcript)
        (scrolled.scroll_page_down if direction > 0 else scrolled.scroll_page_up)(animate=False)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for name, command in self._composer.commands.items():
            if name == command.name:
                act = self._composer.fill if command.usage else self.submit
                text = f"/{name} " if command.usage else f"/{name}"
                yield SystemCommand(f"/{name}", command.help, partial(act, text))
        yield SystemCommand("Theme", "Change the colours.", self.action_change_theme)
