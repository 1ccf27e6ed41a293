"""`chimera deliver`."""

from __future__ import annotations

import html
import os
import re
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli, files
from chimera._cli.run import with_piped_input
from chimera.contracts import Outcome
from chimera.errors import ChimeraError, UsageError
from chimera.events import Progress
from chimera.models import Message, Request
from chimera.prompts import system_prompt
from chimera.runtime import Runtime


class Format(StrEnum):
    md = "md"
    html = "html"
    txt = "txt"


_NAMES = {
    Format.md: "Markdown, beginning with a # title",
    Format.html: "one self-contained HTML5 page, from <!DOCTYPE html> to </html>",
    Format.txt: "plain text with no markup",
}
_SUFFIXES = {".html": Format.html, ".htm": Format.html, ".txt": Format.txt}
_CONTINUATIONS = 3
_GO_ON = "Continue exactly where you stopped. Repeat nothing, and add no comment."
_OPENER = re.compile(
    r"\A(?:(?:sure|certainly|of course|absolutely|okay|ok)[!,.][^\n]{0,200}"
    r"|(?:here(?:['’]s| is| are)|below is)\b[^\n]{0,200}"
    r"\b(?:document|report|requested|asked for|draft)\b[^\n]{0,200}"
    r"|here(?:['’]s| is| are| you go)\b[^\n]{0,200}:(?=\s+(?:#|```|<|---)))"
    r"(?:\s*\n\s*|\Z)(?:-{3,}\s*\n\s*)?",
    re.IGNORECASE,
)
_CLOSER = re.compile(
    r"(?:\n+-{3,})?\n+(?:let me know if you(?:['’]d| would)? (?:like|want|need)|would you like me"
    r"|(?:i )?hope (?:this|that) helps|want me to)[^\n]{0,300}\Z",
    re.IGNORECASE,
)
_WRAPPER = re.compile(
    r"\A(`{3,}|~{3,})[ \t]*(markdown|md|html|text|txt|plaintext|)[ \t]*\n", re.IGNORECASE
)


def command(
    request: Annotated[str, typer.Argument(help="The document wanted. Piped input joins it.")] = "",
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The file to write, instead of printing.")
    ] = None,
    kind: Annotated[
        Format | None, typer.Option("--format", help="By default from --out's ending, else md.")
    ] = None,
    model: cli.Model = "",
    fuse: Annotated[bool, typer.Option("--fuse", help="Write it by fusion.")] = False,
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Write a complete document, with no chatter around it."""
    text = with_piped_input(request, "request")
    chosen = kind or _SUFFIXES.get(out.suffix.lower() if out else "", Format.md)
    if out and out.is_dir():
        raise UsageError(f"{out} is a folder. Give --out the name of a file.")

    async def main(runtime: Runtime) -> Outcome:
        role = (
            f"Write the complete, finished document that the user asks for, as {_NAMES[chosen]}. "
            "Reply with the document alone: no greeting, no remarks, no code fence around it."
        )
        first = Request.of(text, system=system_prompt(runtime, role), model=model)
        written, shortfall = await _write(runtime, first, "fusion" if fuse else None)
        if not (document := clean(written, chosen)).strip():
            raise ChimeraError("The model gave no document. Try again, or use another model.")
        data = {"format": chosen.value, "path": out and str(out)}
        if not out:
            return Outcome(not shortfall, document, reason=shortfall, data=data)
        # Half a document must not replace a whole one.
        path = out.with_name(f"{out.stem}.partial{out.suffix}") if shortfall else out
        if path.exists() and not path.is_file():
            path.write_text(document, encoding="utf-8")
        else:
            files.write_atomic(Path(os.path.realpath(path)), document, mode=0o666)
        data["path"] = str(path)
        return Outcome(not shortfall, f"Wrote {path}", reason=shortfall, data=data)

    cli.execute(main, max_usd=max_usd, as_json=as_json)


async def _write(runtime: Runtime, request: Request, router: str | None) -> tuple[str, str]:
    """Return the text, continued past the model's length limit, and why it is short, if it is."""
    await runtime.model_info(request.model)  # Fail, or ask for a model, before showing progress.
    runtime.emit(Progress("Writing"))
    reply = await runtime.complete(request, router=router)
    text = reply.text
    for _ in range(_CONTINUATIONS):
        if reply.finish != "length":
            break
        messages = [*request.messages, Message("assistant", text), Message("user", _GO_ON)]
        try:
            reply = await runtime.complete(replace(request, messages=messages))
        except ChimeraError as error:
            return text, f"{reply.shortfall} {error}"
        text += reply.text
    return text, reply.shortfall if reply.finish != "stop" else ""


def clean(text: str, kind: Format) -> str:
    """Take away what a model puts around a document: reasoning, chatter and a code fence."""
    text = re.sub(r"\A\s*<think>.*?</think>", "", text, flags=re.DOTALL).strip()
    if kind is Format.html and (start := re.search(r"<!doctype html|<html\b", text, re.IGNORECASE)):
        page = text[start.start() :]
        ends = [end.end() for end in re.finditer(r"</html\s*>", page, re.IGNORECASE)]
        return (page[: ends[-1]] if ends else page.removesuffix("```").rstrip()) + "\n"
    text = _unwrap(_CLOSER.sub("", _OPENER.sub("", _OPENER.sub("", text)))).strip("\n")
    return _page(text) if kind is Format.html and text else text + "\n"


def _unwrap(text: str) -> str:
    if not (opening := _WRAPPER.match(text)):
        return text
    body, fence = text[opening.end() :], opening[1]
    marks = list(re.finditer(rf"^{fence}(\w*)[ \t]*$", body, re.MULTILINE))
    if len(marks) % 2 == 0:
        return body  # The wrapper was never closed.
    after = body[marks[-1].end() :].strip()
    # A bare fence that soon closes is the document's own first code block.
    if not opening[2] and (after or (len(marks) > 1 and not marks[0][1])):
        return text
    return body[: marks[-1].start()]


def _page(text: str) -> str:
    """Make a whole page of a fragment, or of the Markdown that a model wrote instead."""
    if not text.startswith("<"):
        from markdown_it import MarkdownIt

        text = MarkdownIt("js-default").render(text)
    heading = re.search(r"<h[12][^>]*>(.*?)</h[12]>", text, re.DOTALL)
    title = html.unescape(re.sub(r"<[^>]*>", "", heading[1])) if heading else "Document"
    head = f'<head>\n<meta charset="utf-8">\n<title>{html.escape(title)}</title>\n</head>'
    return f"<!DOCTYPE html>\n<html>\n{head}\n<body>\n{text.strip()}\n</body>\n</html>\n"
