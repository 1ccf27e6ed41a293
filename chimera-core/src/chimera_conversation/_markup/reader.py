"""Reading Markdown as a flat row of spans. Lists, quotes and rules become plain characters."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING

from chimera.markup import Span

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode as Node

_DEEPEST = 40
_WIDEST_PADDING = 40
_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_ADDRESS = re.compile(
    r"(https?://[A-Za-z0-9](?:[!#-&*-;=?-Z_a-z~\w]|\([\w%.,-]*\))*(?<![.,:;!?*]))", re.IGNORECASE
)
_LINKABLE = re.compile(r"https?://\w|mailto:", re.IGNORECASE)


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST})
    # A line that looks like the definition of a reference would vanish.
    return parser.enable(["table", "strikethrough"]).disable("reference")


def read(markdown: str, may_label: Callable[[Span], bool]) -> list[Span]:
    """A link that `may_label` refuses becomes its label and then its address."""
    from markdown_it.tree import SyntaxTreeNode

    markdown = re.sub(r"\r\n?", "\n", re.sub("[\0\ud800-\udfff]", "\ufffd", markdown))
    tokens = _parser().parse(markdown)
    levels = (each.level for token in tokens for each in (token, *(token.children or ())))
    if max(levels, default=0) >= _DEEPEST - 1:  # The parser drops whatever lies deeper.
        return [Span(markdown)]
    spans = _Reader(markdown, may_label).blocks(SyntaxTreeNode(tokens).children, "", "\n\n")
    tidy = list(_with_addresses(_joined(spans)))
    return tidy if any(span.text.strip() for span in tidy) else [Span(markdown)]


class _Reader:
    def __init__(self, markdown: str, may_label: Callable[[Span], bool]) -> None:
        self._lines, self._may_label = markdown.split("\n"), may_label

    def blocks(self, nodes: Sequence[Node], margin: str, gap: str) -> Iterator[Span]:
        """`margin` begins each further line, and `gap` separates two blocks."""
        for number, node in enumerate(nodes):
            if number:
                yield Span(gap + margin)
            yield from self._block(node, margin)

    def _block(self, node: Node, margin: str) -> Iterator[Span]:
        if node.type in ("paragraph", "heading"):
            styles = frozenset({"bold"} if node.type == "heading" else ())
            yield from self._inline(node.children[0], styles, margin)
        elif node.type == "blockquote":
            yield Span("> ")
            yield from self.blocks(node.children, f"{margin}> ", f"\n{margin}> \n")
        elif node.type == "list_item":
            yield Span(f"{node.info}. " if node.info else "• ")
            yield from self.blocks(node.children, f"{margin}   ", "\n")
        elif node.type.endswith("_list"):
            yield from self.blocks(node.children, margin, "\n")
        elif node.type == "hr":
            yield Span("———")
        elif node.type == "table":
            yield Span(self._table(node), code=True, block=True)
        else:
            info, code = node.info.strip(), node.content.removesuffix("\n")
            if not re.fullmatch(r"[A-Za-z0-9_+#.-]{0,20}", info):
                info, code = "", f"{info}\n{code}"
            yield Span(code, code=True, block=True, language=info)

    def _inline(self, parent: Node, styles: frozenset[str], margin: str) -> Iterator[Span]:
        for node in parent.children:
            if node.type in ("softbreak", "hardbreak"):
                yield Span(f"\n{margin}")
            elif node.type == "code_inline":
                yield Span(node.content, code=True)
            elif node.type in ("link", "image"):
                yield from self._link(node, styles)
            elif node.type == "strong" and node.markup == "__":  # Far more often `__init__`.
                edge = Span("__", styles)
                yield from (edge, *self._inline(node, styles, margin), edge)
            elif node.type in _STYLES:
                yield from self._inline(node, styles | {_STYLES[node.type]}, margin)
            else:
                yield Span(node.content.replace("\n", " "), styles)

    def _link(self, node: Node, styles: frozenset[str]) -> Iterator[Span]:
        url = str(node.attrs.get("href") or node.attrs.get("src") or "")
        label = self._flat(node)
        link = Span(label, styles, url=url)
        if node.markup == "autolink" or not url or label == url:
            yield Span(label, styles)
        elif label and _LINKABLE.match(url) and self._may_label(link):
            yield link
        else:
            yield Span(f"{label} ({url})" if label else url, styles)
        if title := node.attrs.get("title"):
            yield Span(f" ({title})")

    def _flat(self, node: Node) -> str:
        unlinked = _Reader("", lambda _: False)._inline(node, frozenset(), "")
        return " ".join("".join(span.text for span in unlinked).split())

    def _table(self, table: Node) -> str:
        from rich.cells import cell_len

        lines = (row for head_or_body in table.children for row in head_or_body.children)
        rows = [[cell.children[0] for cell in row.children] for row in lines]
        source = "\n".join(self._lines[slice(*table.map or (0, 0))])
        kept = "".join(cell.content for row in rows for cell in row)
        if len(re.sub(r"[\s|:>\\-]", "", source)) > len(re.sub(r"[\s|:>\\-]", "", kept)):
            return source  # The parser drops the cells that have no heading.
        texts = [[self._flat(cell) for cell in row] for row in rows]
        columns = zip(*texts, strict=True)
        widths = [min(_WIDEST_PADDING, max(map(cell_len, column))) for column in columns]
        texts.insert(1, ["-" * width for width in widths])
        padded = (
            [text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
            for row in texts
        )
        return "\n".join("  ".join(row).rstrip() for row in padded)


def _joined(spans: Iterator[Span]) -> Iterator[Span]:
    """Join neighbours of one style, and put each block at the very start of a line."""
    kept = (span for span in spans if span.text.strip() or (span.text and not span.block))
    joined = [
        replace(style, text="".join(span.text for span in run))
        for style, run in groupby(kept, lambda span: replace(span, text=""))
    ]
    for span, following in zip(joined, [*joined[1:], Span("")], strict=False):
        if following.block:
            text = span.text.rstrip("> ")
            span = replace(span, text=text if text.endswith("\n") else f"{text}\n")
        yield span


def _with_addresses(spans: Iterator[Span]) -> Iterator[Span]:
    for span in spans:
        if span.code or span.url:
            yield span
            continue
        for number, text in enumerate(_ADDRESS.split(span.text)):
            if text:
                yield Span(text, url=text) if number % 2 else replace(span, text=text)
