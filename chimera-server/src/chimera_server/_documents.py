"""Further questions about the documents that came with an earlier message.

A file is on disk only for the turn that brought it. The gateway keeps the platform's reference to
it, until it restarts, and fetches it anew for each question.
"""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from chimera.errors import ChimeraError
from chimera.prompts import NOT_CHECKED
from chimera.tools.base import Effect, Tool
from chimera.transports import Attachment, Transport, TransportError

if TYPE_CHECKING:
    from chimera.events import TurnFinished
    from chimera.runtime import Runtime

_MOST_THREADS = 10_000


class Kept(NamedTuple):
    transport: Transport
    attachments: Sequence[Attachment]
    model: str


def latest(runtime: Runtime) -> dict[str | None, Kept]:
    """Return the documents that each thread was last sent, and where they came from."""
    return runtime.shared("server.documents", dict)


def keep(runtime: Runtime, thread: str, documents: Kept) -> None:
    kept = latest(runtime)
    kept.pop(thread, None)
    kept[thread] = documents
    if len(kept) > _MOST_THREADS:
        del kept[next(iter(kept))]


class AskDocuments(Tool):
    name = "ask_documents"
    description = (
        "Answer a whole question, such as a sum or a count, from the files last sent to this chat. "
        "Tell the user if the answer is not checked."
    )
    parameters = {
        "type": "object",
        "properties": {"question": {"type": "string"}},
        "required": ["question"],
        "additionalProperties": False,
    }
    effects = (Effect.READS_OUTSIDE,)

    def __init__(self, runtime: Runtime, documents: Kept) -> None:
        self._runtime = runtime
        self._transport, self._attachments, self._model = documents

    async def run(self, question: str) -> str:
        from chimera_server import _attachments

        runtime = self._runtime.derive(quiet=True)
        with tempfile.TemporaryDirectory(prefix="incoming-", dir=runtime.home) as folder:
            paths = []
            try:
                for number, attachment in enumerate(self._attachments):
                    content = await _attachments.fetch(self._transport, attachment)
                    place = Path(folder, str(number))
                    paths.append(str(await _attachments.save(place, attachment, content)))
                arguments = {"question": question, "documents": paths, "model": self._model}
                outcome = await runtime.invoke("answer_from_documents", arguments)
            except (ChimeraError, TransportError) as error:
                return f"error: {str(error).replace(folder, '')}"
        parts = [outcome.output, outcome.reason]
        if outcome.data.get("verdict") in ("unverified", "exempt"):
            parts.append(NOT_CHECKED)
        return "\n\n".join(filter(None, parts))


def is_unchecked(turn: TurnFinished, *, drew_on_them: bool) -> bool:
    """Say whether a reply drew on files with no check, by the tool or else without it."""
    answers = [call.output for call in turn.calls if call.ok and call.tool == AskDocuments.name]
    if not answers:
        return drew_on_them
    return any(NOT_CHECKED in answer for answer in answers)
