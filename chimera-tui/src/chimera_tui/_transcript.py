"""The log: a display's items as messages, Markdown replies, tool calls and diffs."""

from __future__ import annotations

from markdown_it import MarkdownIt
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Markdown, Static

from chimera.display import Item
from chimera.text import printable

_MAX_DIFF_LINES = 80
_LIVE_LINES = 8
_DIFF_STYLES = {"+": "$text-success", "-": "$text-error", "@": "$text-primary"}

_Part = tuple[Content, str]
"""A block of text, and its class in the style sheet."""


class Transcript(VerticalScroll, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self._replies: dict[int, Markdown] = {}
        self._blocks: dict[int, list[Static]] = {}
        self._following = True

    async def show(self, item: Item) -> None:
        """Draw an item at the end, or again in its place."""
        if item.type == "reply":
            await self._show_reply(item)
        elif item.type == "gone" and item.id in self._replies:
            await self._replies.pop(item.id).remove()
        else:
            await self._show_parts(item.id, _parts(item))
        if item.type == "request":
            self._following = True
            self._follow()

    async def say(self, text: str) -> None:
        """Add a line that is about this screen, and no part of the thread."""
        await self.mount(Static(Content(printable(text)), classes="greeting"))

    async def clear(self) -> None:
        self._replies, self._blocks, self._following = {}, {}, True
        await self.remove_children()

    async def _show_reply(self, item: Item) -> None:
        if item.id not in self._replies:
            self._replies[item.id] = Markdown(parser_factory=_parser, open_links=False)
            await self.mount(self._replies[item.id])
        reply, text = self._replies[item.id], printable(item.text.replace("\r", ""))
        reply.display = bool(text.strip())
        if not text.startswith(reply.source):
            await reply.update(text)
        elif text != reply.source:
            await reply.append(text.removeprefix(reply.source))

    async def _show_parts(self, id: int, parts: list[_Part]) -> None:
        blocks = self._blocks.setdefault(id, [])
        parts = parts or [_part("", "")]  # An item with nothing to show yet still holds its place.
        while len(blocks) > len(parts):
            await blocks.pop().remove()
        for place, (content, style) in enumerate(parts):
            if place < len(blocks):
                blocks[place].update(content)
                blocks[place].set_classes(style)
            else:
                block = Static(content, classes=style)
                await self.mount(block, after=blocks[-1] if blocks else None)
                blocks.append(block)
            blocks[place].display = bool(content)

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


def _parser() -> MarkdownIt:
    # Without HTML, so that List<String> stays on the screen.
    return MarkdownIt("gfm-like", {"html": False})


def _parts(item: Item) -> list[_Part]:
    match item.type:
        case "request" if item.data["verify"]:
            return [_part(f"{item.text} --verify {item.data['verify']}", "typed")]
        case "request":
            attached = "".join(f"\n+ {name}" for name in item.data["attached"])
            return [_part(item.text + attached, "typed")]
        case "steering":
            return [_part(item.text, "typed")]
        case "steps" if item.data["replaced"]:
            return []
        case "steps":
            return [(Content("\n").join(plan_lines(item)), "steps")]
        case "tool" if item.data["tool"] == "plan" and item.status in ("running", "ok"):
            return []
        case "tool":
            return _call(item)
        case "ending":
            lines = item.data["lines"]
            summary = [_part(line, "failure" if line[0] == "✗" else "warning") for line in lines]
            return [*summary, _part(item.data["receipt"], "receipt")]
        case "diff":
            return [_diff(item.text, None)]
        case "output":
            return [_part(item.text, "command")]
    return [_part(item.text, item.level)]


def plan_lines(item: Item) -> list[Content]:
    """Draw the model's plan: what is done, the step in hand, and what is left."""
    steps, done = [printable(step) for step in item.data["steps"]], item.data["done"]
    return [
        *(Content.styled(f"✓ {step}", "$text-success") for step in steps[:done]),
        *(Content.styled(f"▸ {step}", "bold") for step in steps[done : done + 1]),
        *(Content.styled(f"○ {step}", "dim") for step in steps[done + 1 :]),
    ]


def _call(item: Item) -> list[_Part]:
    parts = [_part(f"→ {item.text}", "call")]
    if item.status in ("running", "stopped"):
        tail = item.data["output"].splitlines()[-_LIVE_LINES:]
        return [*parts, _part("\n".join(tail), "output")]
    if item.data["diff"]:
        parts.append(_diff(item.data["diff"], _MAX_DIFF_LINES))
    if item.status == "ok" and item.data["tool"] in ("delegate", "ask_user"):
        answer = item.data["output"].splitlines()[:_LIVE_LINES]
        parts.append(_part("\n".join(answer), "output"))
    if item.status != "ok":
        parts.append(_part(item.data["tail"], "output"))
        parts.append(_part(f"  ✗ {item.data['reason']}", "failure"))
    return parts


def _part(text: str, style: str) -> _Part:
    return Content(printable(text)), style


def _diff(diff: str, limit: int | None) -> _Part:
    lines = printable(diff).expandtabs(4).rstrip("\n").split("\n")
    drawn = []
    for line in lines[:limit]:
        style = "dim" if line.startswith(("--- ", "+++ ")) else _DIFF_STYLES.get(line[:1], "")
        drawn.append(Content.styled(line, style))
    if len(lines) > len(drawn):
        drawn.append(Content(f"… {len(lines) - len(drawn):,} more lines; see /diff"))
    return Content("\n").join(drawn), "diff"
