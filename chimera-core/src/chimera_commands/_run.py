"""`chimera run`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.images import image_url
from chimera.models import Message, Request
from chimera.prompts import system_prompt
from chimera.runtime import Runtime


def command(
    prompt: Annotated[str, typer.Argument(help="The question. Piped input comes before it.")] = "",
    model: cli.Model = "",
    system: Annotated[str, typer.Option(help="A system prompt.", show_default=False)] = "",
    image: Annotated[list[str] | None, typer.Option(help="A path or URL; repeatable.")] = None,
    attach: Annotated[
        list[Path] | None,
        typer.Option(help="A document to answer from; repeatable. The answer is verified."),
    ] = None,
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Ask a model one question, and stream its answer."""
    text = cli.with_piped_input(prompt, "prompt")
    images = tuple(map(image_url, image or ()))
    if images and attach:
        raise UsageError("An answer about an image cannot be verified. Drop --image or --attach.")

    async def main(runtime: Runtime) -> Outcome:
        instructions = system_prompt(runtime, system)
        if attach:
            documents = [str(path.absolute()) for path in attach]
            arguments = {"question": text, "documents": documents, "system": instructions}
            return await runtime.invoke("answer_from_documents", {**arguments, "model": model})
        messages = [Message("user", text, images=images)]
        if instructions:
            messages.insert(0, Message("system", instructions))
        reply = await runtime.complete(Request(messages, model=model), stream=True)
        data = {"model": reply.model, "finish": reply.finish}
        return Outcome(not reply.shortfall, reply.text, reason=reply.shortfall, data=data)

    cli.execute(main, max_usd=max_usd, as_json=as_json)
