"""`generate_image` and `text_to_speech`, paid for and receipted through the gateway."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from chimera import files
from chimera.errors import UsageError
from chimera.tools.base import Effect
from chimera_tools_builtin import _options
from chimera_tools_builtin._base import WaitingTool, schema
from chimera_tools_builtin._workspace.paths import Workspace

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_IMAGE_MODEL = "openai/gpt-image-2.6-flare"
_SPEECH_MODEL = "openai/gpt-audio-1.5"
_SOUNDS = (".mp3", ".wav", ".opus", ".flac", ".aac")
_PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WebP"}
_SIGNATURES = {b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG", b"RIFF": "WebP"}


def image_model(runtime: Runtime) -> str | None:
    return runtime.settings[_options.IMAGE_MODEL] or _if_keyed(runtime, _IMAGE_MODEL)


def speech_model(runtime: Runtime) -> str | None:
    return runtime.settings[_options.SPEECH_MODEL] or _if_keyed(runtime, _SPEECH_MODEL)


def _if_keyed(runtime: Runtime, model: str) -> str | None:
    # A key beside an address of the owner's is for a server that may only chat.
    addresses = ("CHIMERA_API_BASE", "OPENAI_API_BASE", "OPENAI_BASE_URL")
    if runtime.has_key(model) and not any(map(runtime.settings.raw, addresses)):
        return model
    return None


class GenerateImage(WaitingTool):
    name = "generate_image"
    description = "Draw a picture into a .png file."
    parameters = schema("prompt", "path", size="string")
    effects = (Effect.WRITES,)
    path_arguments = ("path",)

    async def work(self, prompt: str, path: str, size: str = "") -> str:
        file, model = Workspace(self.runtime).target(path, _PICTURES), image_model(self.runtime)
        options = {"size": size} if size else {}
        making = self.runtime.generate("image", _said(prompt), model=model or "", options=options)
        picture = await making
        kind = next((name for mark, name in _SIGNATURES.items() if picture.startswith(mark)), "")
        said = _saved(file, path, picture)
        if kind and kind != _PICTURES[file.suffix.lower()]:
            said += f" It is in {kind} format."
        return said


class TextToSpeech(WaitingTool):
    name = "text_to_speech"
    description = "Speak text into an .mp3 or .wav file."
    parameters = schema("text", "path", voice="string")
    effects = (Effect.WRITES,)
    path_arguments = ("path",)

    async def work(self, text: str, path: str, voice: str = "") -> str:
        file, model = Workspace(self.runtime).target(path, _SOUNDS), speech_model(self.runtime)
        options = {
            "voice": voice or self.runtime.settings[_options.SPEECH_VOICE],
            "response_format": file.suffix.lower()[1:],
        }
        making = self.runtime.generate("speech", _said(text), model=model or "", options=options)
        return _saved(file, path, await making)


def _said(text: str) -> str:
    if not text.strip():
        raise UsageError("There is no text to work from.")
    return text


def _saved(file: Path, name: str, content: bytes) -> str:
    files.write_atomic(file, content, mode=0o666)
    return f"Saved {name} ({len(content):,} bytes)."
