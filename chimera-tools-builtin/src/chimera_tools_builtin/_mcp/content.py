"""What a server sends, as text and pictures for the model."""

from __future__ import annotations

import base64
import hashlib
import json
import mimetypes
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mcp import types

from chimera import files, formats
from chimera.errors import UsageError
from chimera.governance import fence
from chimera.images import image_url
from chimera.models import Message
from chimera.text import one_line
from chimera.tools.base import ToolResult
from chimera_tools_builtin._base import MAX_PICTURE_BYTES

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_IMAGES = 10
_MAX_SAVED_BYTES = 20_000_000


def of_call(runtime: Runtime, result: types.CallToolResult) -> ToolResult:
    reader = _Reader(runtime)
    texts = [reader.block(block) for block in result.content]
    data = result.structured_content
    if data is not None and not any(_repeats(text, data) for text in texts):
        texts.append(json.dumps(data, ensure_ascii=False))
    empty = "The tool failed, and did not say why." if result.is_error else "(no output)"
    text = "\n".join(texts) or empty
    return ToolResult(text, images=reader.images, data=data, error=result.is_error)


def of_resource(runtime: Runtime, result: types.ReadResourceResult) -> ToolResult:
    reader = _Reader(runtime)
    text = "\n".join(map(reader.resource, result.contents))
    return ToolResult(text or "(empty)", images=reader.images)


def of_resource_list(resources: list[dict[str, Any]]) -> ToolResult:
    lines = []
    for item in resources:
        about = one_line(item.get("description") or item["name"], 200)
        lines.append(f"{item.get('uri') or item['uriTemplate']}: {about}")
    uris = [item["uri"] for item in resources if "uri" in item]
    return ToolResult("\n".join(lines) or "It has no resources now.", data=uris)


def of_prompt(runtime: Runtime, result: types.GetPromptResult) -> Message:
    """Its own words are instructions, which the person asked for. What it embeds is data."""
    reader = _Reader(runtime)
    parts = []
    for message in result.messages:
        text = reader.block(message.content)
        if isinstance(message.content, types.EmbeddedResource):
            text = fence(text)
        if message.role != "user":
            text = f"({message.role}) {text}"
        parts.append(text)
    return Message("user", "\n\n".join(parts), images=tuple(reader.images))


def _repeats(text: str, data: Any) -> bool:
    """Say whether a text block only spells out the structured result, as most servers' do."""
    readings: list[Any] = [text]
    with suppress(ValueError, RecursionError):
        readings.append(json.loads(text))
    if isinstance(data, dict) and len(data) == 1:  # Libraries wrap a plain value in one key.
        return data in readings or next(iter(data.values())) in readings
    return data in readings


class _Reader:
    """Gives each block's text, and gathers the pictures."""

    def __init__(self, runtime: Runtime) -> None:
        self.images: list[str] = []
        self._runtime = runtime

    def block(self, block: types.ContentBlock) -> str:
        if isinstance(block, types.TextContent):
            return block.text
        if isinstance(block, types.ResourceLink):
            return f"[{block.name}: {block.uri}] {block.description or ''}".strip()
        if isinstance(block, types.EmbeddedResource):
            return self.resource(block.resource)
        return self._binary(block.data, block.mime_type)

    def resource(self, resource: types.TextResourceContents | types.BlobResourceContents) -> str:
        if isinstance(resource, types.TextResourceContents):
            return resource.text
        return self._binary(resource.blob, resource.mime_type or "application/octet-stream")

    def _binary(self, encoded: str, kind: str) -> str:
        try:
            data = base64.b64decode(encoded)
        except ValueError:
            return f"[{kind} that is not valid base64]"
        if kind.startswith("text/") or kind.endswith(("json", "xml")):
            return formats.decode(data)
        if len(self.images) < _MAX_IMAGES and len(data) <= MAX_PICTURE_BYTES:
            with suppress(UsageError):
                self.images.append(image_url(data))
                return f"[picture {len(self.images)}]"
        if len(data) > _MAX_SAVED_BYTES:
            return f"[{len(data):,} bytes of {kind}, too large to keep]"
        name = hashlib.sha256(data).hexdigest()[:16] + (mimetypes.guess_extension(kind) or "")
        path = self._runtime.home / "mcp-files" / name
        files.write_atomic(path, data)
        return f"[{len(data):,} bytes of {kind}, saved for the user as {path}]"
