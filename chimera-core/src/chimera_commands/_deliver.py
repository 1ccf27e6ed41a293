"""`chimera deliver`."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli, files
from chimera.contracts import Outcome
from chimera.errors import ChimeraError, UsageError
from chimera.events import Progress
from chimera.models import Message, Request
from chimera.prompts import system_prompt
from chimera.runtime import Runtime
from chimera_commands._document import Format, clean

_NAMES = {
    Format.md: "Markdown, beginning with a # title",
    Format.html: "one self-contained HTML5 page, from <!DOCTYPE html> to </html>",
    Format.txt: "plain text with no markup",
}
_SUFFIXES = {".html": Format.html, ".htm": Format.html, ".txt": Format.txt}
_CONTINUATIONS = 3
_GO_ON = "Continue exactly where you stopped. Repeat nothing, and add no comment."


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
    text = cli.with_piped_input(request, "request")
    chosen = kind or _format_of(out)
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
        output, path = document, None
        if out:
            path = str(_save(document, out, whole=not shortfall))
            output = f"Wrote {path}"
        data = {"format": chosen.value, "path": path}
        return Outcome(not shortfall, output, reason=shortfall, data=data)

    cli.execute(main, max_usd=max_usd, as_json=as_json)


def _format_of(out: Path | None) -> Format:
    if out is None:
        return Format.md
    return _SUFFIXES.get(out.suffix.lower(), Format.md)


def _save(document: str, path: Path, *, whole: bool) -> Path:
    """Write the document, and return where. Half a document must not replace a whole one."""
    if not whole:
        path = path.with_name(f"{path.stem}.partial{path.suffix}")
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        path.write_text(document, encoding="utf-8")
    else:
        files.write_atomic(Path(os.path.realpath(path)), document, mode=0o666)
    return path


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
    if reply.finish == "stop":
        return text, ""
    return text, reply.shortfall
