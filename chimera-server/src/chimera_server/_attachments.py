"""Fetching and reading the files that come with a chat message."""

from __future__ import annotations

import mimetypes
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import blocking, formats
from chimera.contracts import DocumentReader
from chimera.errors import MissingError, UsageError
from chimera.transports import Attachment, Transport
from chimera_server import _options

if TYPE_CHECKING:
    from chimera.conversation import Conversation
    from chimera.runtime import Runtime

_MAX_BYTES = 20_000_000
_MAX_CHARACTERS = 200_000
_TRANSCRIBERS = (
    "openai/gpt-transcribe",
    "groq/whisper-large-v3-turbo",
    "mistral/voxtral-mini-latest",
)
# Providers tell a format by its ending, and know each under few.
_SOUND_ENDINGS = {
    "audio/ogg": ".ogg",
    "audio/opus": ".ogg",
    "audio/mp4": ".m4a",
    "audio/x-m4a": ".m4a",
    "audio/aac": ".m4a",
    "audio/mpeg": ".mp3",
    "audio/wav": ".wav",
    "audio/webm": ".webm",
}


async def fetch(transport: Transport, attachment: Attachment) -> bytes:
    if attachment.media_type.startswith("video/"):
        raise UsageError("I can read pictures, documents and sound, but not video.")
    if (attachment.size or 0) > _MAX_BYTES:
        raise UsageError(f"{file_name(attachment)} is larger than the limit of 20 MB.")
    return await transport.download(attachment, _MAX_BYTES)


async def save(folder: Path, attachment: Attachment, content: bytes) -> Path:
    """Write a file into a new folder of its own, since two may have one name."""
    path = folder / file_name(attachment)
    folder.mkdir()
    await blocking.in_thread(lambda: path.write_bytes(content))
    return path


async def transcript(conversation: Conversation, attachment: Attachment, audio: bytes) -> str:
    """Write a recording down, at the cost of the thread."""
    model = _transcriber(conversation.runtime)
    ending = _SOUND_ENDINGS.get(attachment.media_type) or Path(file_name(attachment)).suffix

    async def transcribe(runtime: Runtime) -> str:
        name = f"recording{ending}"
        return await runtime.transcribe(audio, name, model=model, seconds=attachment.seconds)

    if not (text := (await conversation.pay_for(transcribe)).strip()):
        raise UsageError("I heard no words in that recording.")
    return text


def _transcriber(runtime: Runtime) -> str:
    if chosen := runtime.settings[_options.TRANSCRIBE_MODEL]:
        return chosen
    for model in _TRANSCRIBERS:
        if runtime.has_key(model):
            return model
    raise MissingError(
        "I cannot listen to sound yet, so please write. My owner can add a key for OpenAI, Groq "
        f"or Mistral, or set {_options.TRANSCRIBE_MODEL.name}."
    )


def file_name(attachment: Attachment) -> str:
    """The sender chose the name, so only its harmless characters are kept."""
    name = re.sub(r"[^\w.-]+", "_", attachment.name)[-50:].strip("._-") or "document"
    return name if "." in name else name + (mimetypes.guess_extension(attachment.media_type) or "")


def text_of(runtime: Runtime, paths: Sequence[Path]) -> str:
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
