"""Markdown that appears while it is written, and then stays in the terminal's scrollback."""

from __future__ import annotations

from collections.abc import Sequence

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import CodeBlock, Heading, Markdown
from rich.segment import Segment, SegmentLines
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from chimera.text import printable

# Without HTML, so that List<String> stays on the screen.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
# The first parse compiles the rules, which is not safe while Live's thread parses too.
_PARSER.parse("> *a*\n\n- b")
_THEME = Theme({"markdown.code": "cyan"})
_LONGEST_OPEN_BLOCK = 20_000


class _Code(CodeBlock):
    """In the terminal's own colours, with no margin to spoil a copy."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        text = Syntax(code, self.lexer_name, theme="ansi_dark").highlight(code)
        text.rstrip()
        text.justify, text.no_wrap = "default", False
        yield text


class _Heading(Heading):
    LEVEL_ALIGN = {}


class _Markdown(Markdown):
    elements = {**Markdown.elements, "fence": _Code, "code_block": _Code, "heading_open": _Heading}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(printable(text))


class LiveMarkdown:
    """Finished blocks are printed once. Only the last, which may still change, is redrawn."""

    def __init__(self, footer: Sequence[str] = ()) -> None:
        self.footer = footer
        """Plain lines that stay under the text while it is written."""
        self._console = Console(theme=_THEME)
        self._open = ""
        self._printed = False
        self._live = Live(
            console=self._console,
            get_renderable=self._tail,
            transient=True,
            refresh_per_second=12,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()

    def add(self, text: str) -> None:
        self._open += text.replace("\r", "")
        if "\n" not in text or len(self._open) > _LONGEST_OPEN_BLOCK:
            return
        lines = self._open.split("\n")
        tokens = _PARSER.parse("\n".join(lines[:-1]))
        starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
        if len(starts) > 1:
            self._open = "\n".join(lines[starts[-1] :])
            self._print("\n".join(lines[: starts[-1]]))
            self._live.refresh()

    def close(self) -> None:
        text, self._open, self.footer = self._open, "", ()
        self._print(text)
        self._live.stop()

    def _print(self, text: str) -> None:
        lines = self._lines(text)
        if lines:
            self._printed = True
        self._live.refresh()
        self._console.print(SegmentLines(lines, new_lines=True), end="")

    def _tail(self) -> SegmentLines:
        """What has scrolled off the screen could not be redrawn, so only the end is shown."""
        lines = self._lines(self._open)
        for line in self.footer:
            lines += self._console.render_lines(Text(printable(line)), pad=False)
        return SegmentLines(lines[-max(1, self._console.height - 2) :], True)

    def _lines(self, text: str) -> list[list[Segment]]:
        """Render text with no blank lines around it, but for one after what is printed."""
        if not text.strip():
            return []
        lines = self._console.render_lines(_Markdown(text), pad=False)
        for edge in (0, -1):
            while lines and not "".join(segment.text for segment in lines[edge]).strip():
                del lines[edge]
        if lines and self._printed:
            lines.insert(0, [])
        return lines
