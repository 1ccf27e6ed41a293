"""The log: messages, Markdown replies, tool calls and diffs."""

from __future__ import annotations

from dataclasses import dataclass

from markdown_it import MarkdownIt
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Markdown, Static

from chimera import chat, events
from chimera.cli import printable

_MAX_DIFF_LINES = 80
_DIFF_STYLES = {"+": "$text-success", "-": "$text-error", "@": "$text-primary"}
_IN_THE_PANEL = ("memory",)


@dataclass(frozen=True)
class Typed(events.Event):
    text: str


@dataclass(frozen=True)
class Clear(events.Event):
    """Empty the log."""


def _parser() -> MarkdownIt:
    # Without HTML, so that List<String> stays on the screen.
    return MarkdownIt("gfm-like", {"html": False})


class Transcript(VerticalScroll, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self._reply: Markdown | None = None
        self._unwritten: list[str] = []
        self._following = True

    async def show(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text):
                self._unwritten.append(text)
            case events.MessageAdded(message):
                if message.role == "assistant" and not self._reply:
                    self._unwritten = [message.content]
                await self._end_reply()
            case events.ReplyDiscarded():
                if self._reply:
                    await self._reply.remove()
                self._reply, self._unwritten = None, []
            case Clear():
                await self.remove_children()
                self._reply, self._unwritten = None, []
            case Typed(text):
                await self._end_reply()
                await self._line(text, "typed")
            case _:
                await self._detail(event)
        if isinstance(event, Typed | Clear):
            self._following = True
            self._follow()

    async def _detail(self, event: events.Event) -> None:
        match event:
            case events.ToolStarted():
                await self._line(f"→ {chat.describe(event)}", "call")
            case events.ToolFinished():
                await self._diff(event.diff, _MAX_DIFF_LINES)
                if not event.ok:
                    await self._line(f"  ✗ {event.reason}", "failure")
            case events.TurnFinished(inner=False):
                for line in event.summary():
                    await self._line(line, "failure" if line.startswith("✗") else "warning")
            case events.Notice(text, level):
                await self._line(text, level)
            case events.Report("diff", text):
                await self._diff(text, None)
            case events.Report(topic, text) if text and topic not in _IN_THE_PANEL:
                await self._line(text, topic if topic in ("command", "receipt") else "info")

    async def greet(self, text: str) -> None:
        await self._line(text, "greeting")

    async def flush(self) -> None:
        """Draw the text that has streamed in since the last time, in one go."""
        text = printable("".join(self._unwritten).replace("\r", ""))
        if not self._reply and text.strip():
            self._reply = Markdown(parser_factory=_parser, open_links=False)
            await self.mount(self._reply)
        if self._reply and text:
            self._unwritten = []
            await self._reply.append(text)

    # Textual's own anchor would push a log that is shorter than the screen to the bottom.
    def watch_virtual_size(self) -> None:
        self.call_after_refresh(self._follow)

    def on_resize(self) -> None:
        self.call_after_refresh(self._follow)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        at_end = new_value >= self.max_scroll_y
        self._following = at_end or (self._following and new_value >= old_value)

    def _follow(self) -> None:
        if self._following:
            self.scroll_end(animate=False, immediate=True)

    async def _end_reply(self) -> None:
        await self.flush()
        self._reply, self._unwritten = None, []

    async def _line(self, text: str, style: str) -> None:
        await self.flush()
        await self.mount(Static(Content(printable(text)), classes=style))

    async def _diff(self, diff: str, limit: int | None) -> None:
        if not diff:
            return
        lines = printable(diff).expandtabs(4).rstrip("\n").split("\n")
        drawn = [
            Content.styled(
                line, "dim" if line[:4] in ("--- ", "+++ ") else _DIFF_STYLES.get(line[:1], "")
            )
            for line in lines[:limit]
        ]
        if len(lines) > len(drawn):
            drawn.append(Content(f"… {len(lines) - len(drawn):,} more lines; see /diff"))
        await self.mount(Static(Content("\n").join(drawn), classes="diff"))
