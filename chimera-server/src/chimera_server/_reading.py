"""Sorting a chat message into the sender's own words, and what others wrote.

Only their own words vouch for anything. All else is data, which the conversation fences.
"""

from __future__ import annotations

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from chimera import blocking
from chimera.contracts import Capability
from chimera.conversation import Conversation
from chimera.errors import UsageError
from chimera.images import image_url
from chimera.prompts import ATTACHED
from chimera.text import one_line
from chimera.transports import Attachment, Incoming, Quote, Transport
from chimera_server import _attachments, _documents
from chimera_server._chat_commands import is_command
from chimera_server._chats import Said

_MAX_FILES = 10
_RECENT_TURNS = 200


@asynccontextmanager
async def unpacked(
    conversation: Conversation, transport: Transport, message: Incoming
) -> AsyncIterator[Said]:
    """Fetch a message's files. They are on disk only while the block runs."""
    if is_command(message.text) or not (message.attachments or message.quotes):
        yield Said(message.text)
        return
    quoted = sum(len(quote.attachments) for quote in message.quotes)
    if len(message.attachments) + quoted > _MAX_FILES:
        raise UsageError(f"A message can bring up to {_MAX_FILES} files.")
    with tempfile.TemporaryDirectory(prefix="incoming-", dir=conversation.runtime.home) as folder:
        reading = _Reading(conversation, transport, Path(folder))
        yield await reading.read(message)


class _Reading:
    def __init__(self, conversation: Conversation, transport: Transport, folder: Path) -> None:
        self._conversation, self._transport, self._folder = conversation, transport, folder
        self._data: list[str] = []
        self._images: list[str] = []
        self._documents: dict[Path, Attachment] = {}

    async def read(self, message: Incoming) -> Said:
        words = [message.text.strip()]
        for attachment in message.attachments:
            words.append(await self._take(attachment))
        text = "\n".join(filter(None, words))
        own_quotes = [await self._quote(quote) for quote in message.quotes]
        text = "\n\n".join(filter(None, [*own_quotes, text or self._usual_request()]))
        runtime, images, documents = self._conversation.runtime, self._images, [*self._documents]
        verifies = "answer_from_documents" in runtime.all(Capability)
        if documents and verifies:
            model = self._conversation.options.model
            sent = _documents.Kept(self._transport, [*self._documents.values()], model)
            _documents.keep(runtime, self._conversation.thread, sent)
        # A verified answer rests on documents alone, so beside anything else they are plain data.
        if verifies and not (images or self._data):
            return Said(text, documents=documents)
        if documents:
            read = await blocking.in_thread(lambda: _attachments.text_of(runtime, documents))
            # The same ending as a verified question has, by which follow-ups are recognised.
            self._data.append(f"{read}{ATTACHED}{', '.join(path.name for path in documents)}]")
        return Said(text, images, data="\n\n".join(self._data), data_has_documents=bool(documents))

    def _usual_request(self) -> str:
        if self._images and not self._documents:
            return "Describe this picture."
        return "Summarise this."

    async def _quote(self, quote: Quote) -> str:
        """Take a quote in. Return it if it can stand beside the sender's words."""
        parts = [quote.text.strip()]
        for attachment in quote.attachments:
            if attachment.media_type.startswith("video/"):
                parts.append("(a video)")
            else:
                parts.append(await self._take(attachment))
        text = "\n".join(filter(None, parts)) or "(no text)"
        heading = "Forwarded message" if quote.forwarded else "In reply to a message"
        if not (quote.text or quote.attachments):
            return f"{heading} whose text is not available."
        if quote.by == "sender":
            return f"{heading} of mine:\n{_indented(text)}"
        if quote.by == "bot" and not quote.attachments and self._said_here(text):
            return f"{heading} of yours:\n{_indented(text)}"
        author = "you, the assistant" if quote.by == "bot" else one_line(quote.author, 80)
        self._data.append(f"{heading} from {author or 'someone else'}:\n{text}")
        return ""

    def _said_here(self, text: str) -> bool:
        """Say whether the bot wrote this in this thread, and no outsider can have worded it."""
        if self._conversation.runtime.ledger.tainted or not (wanted := _letters(text)):
            return False
        turns = self._conversation.turns[-_RECENT_TURNS:]
        return any(wanted in _letters(turn.reply) for turn in reversed(turns))

    async def _take(self, attachment: Attachment) -> str:
        """Take a file in. Return the words of a voice note, and otherwise nothing."""
        content = await _attachments.fetch(self._transport, attachment)
        name = _attachments.file_name(attachment)
        if attachment.voice or attachment.media_type.startswith("audio/"):
            heard = await _attachments.transcript(self._conversation, attachment, content)
            if attachment.voice:
                return heard
            self._data.append(f"What is said in {name}:\n{heard}")
            return ""
        try:
            self._images.append(image_url(content))
        except UsageError:  # Its bytes say that it is no picture, whatever its name does.
            folder = self._folder / str(len(self._documents))
            self._documents[await _attachments.save(folder, attachment, content)] = attachment
        return ""


def _indented(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def _letters(text: str) -> str:
    """A platform quotes a message without the markup that it was sent with."""
    return "".join(filter(str.isalnum, text))
