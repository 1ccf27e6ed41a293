"""The pictures and documents that come with a chat message."""

from __future__ import annotations

import mimetypes
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import blocking, formats
from chimera.contracts import Capability, DocumentReader
from chimera.errors import UsageError
from chimera.images import image_url
from chimera.transports import Attachment, Incoming, Transport
from chimera_server._chats import Said

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_FILES = 10
_MAX_BYTES = 20_000_000
_MAX_CHARACTERS = 200_000


@asynccontextmanager
async def unpacked(
    runtime: Runtime, transport: Transport, message: Incoming
) -> AsyncIterator[Said]:
    """Fetch a message's files. They are on disk only while the block runs."""
    if not message.attachments:
        yield Said(message.text)
        return
    if len(message.attachments) > _MAX_FILES:
        raise UsageError(f"A message can bring up to {_MAX_FILES} files.")
    images, documents = [], []
    with tempfile.TemporaryDirectory(prefix="incoming-", dir=runtime.home) as folder:
        for number, attachment in enumerate(message.attachments):
            content = await _fetch(transport, attachment)
            try:
                images.append(image_url(content))
            except UsageError:  # Its bytes say that it is no picture, whatever its name does.
                path = Path(folder, str(number), _file_name(attachment))
                path.parent.mkdir()
                await blocking.in_thread(partial(path.write_bytes, content))
                documents.append(path)
        text = message.text.strip() or ("Sum this up." if documents else "Describe this picture.")
        # A verified answer rests on documents alone, so beside a picture they are plain data.
        if documents and (images or "answer_from_documents" not in runtime.all(Capability)):
            data = await blocking.in_thread(lambda: _text_of(runtime, documents))
            yield Said(text, images, data=data)
        else:
            yield Said(text, images, documents)


async def _fetch(transport: Transport, attachment: Attachment) -> bytes:
    if attachment.media_type.startswith(("audio/", "video/")):
        raise UsageError("I can read pictures and documents, but not sound or video.")
    if (attachment.size or 0) > _MAX_BYTES:
        raise UsageError(f"{_file_name(attachment)} is larger than the limit of 20 MB.")
    return await transport.download(attachment, _MAX_BYTES)


def _file_name(attachment: Attachment) -> str:
    """The sender chose the name, so only its harmless characters are kept."""
    name = re.sub(r"[^\w.-]+", "_", attachment.name)[-50:].strip("._-") or "document"
    return name if "." in name else name + (mimetypes.guess_extension(attachment.media_type) or "")


def _text_of(runtime: Runtime, paths: Sequence[Path]) -> str:
    readers = {
        s: reader for reader in runtime.all(DocumentReader).values() for s in reader.suffixes
    }
    parts = []
    for path in paths:
        reader = readers.get(path.suffix.lower())
        text = "\n\n".join(reader.pages(path)) if reader else formats.decode(path.read_bytes())
        if "\0" in text:
            raise UsageError(f"I cannot read {path.name}: it is not text.")
        parts.append(f"{path.name}:\n{text}")
    if sum(map(len, parts)) > _MAX_CHARACTERS:
        raise UsageError(f"The documents are longer than {_MAX_CHARACTERS:,} characters.")
    return "\n\n".join(parts)
