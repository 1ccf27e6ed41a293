"""An editor's prompt, sorted by how far each part can be trusted."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from acp import schema

from chimera.errors import UsageError
from chimera.images import image_url
from chimera.text import one_line

_MAX_EMBEDDED_CHARACTERS = 1_000_000


@dataclass
class Prompt:
    text: str = ""
    """The person's own words."""
    images: list[str] = field(default_factory=list)
    excerpts: list[str] = field(default_factory=list)
    """Text of their files, such as a selection or an unsaved buffer."""
    outside: list[str] = field(default_factory=list)
    """Text from anywhere else, such as a page that the editor fetched. It taints the thread."""

    @classmethod
    def of(cls, blocks: Sequence[Any], workspace: Path) -> Self:
        prompt = cls()
        words = [prompt._take(block, workspace) for block in blocks]
        prompt.text = " ".join(word.strip(" ") for word in words if word).strip()
        if not prompt.text and prompt.images:
            prompt.text = "See the image."
        if sum(map(len, prompt.excerpts + prompt.outside)) > _MAX_EMBEDDED_CHARACTERS:
            raise UsageError(f"A prompt embeds up to {_MAX_EMBEDDED_CHARACTERS:,} characters.")
        return prompt

    def _take(self, block: Any, workspace: Path) -> str:
        """Keep what a block carries, and return the words that stand for it in the message."""
        match block:
            case schema.TextContentBlock(text=text):
                return text
            case schema.ImageContentBlock(data=data):
                self.images.append(_image(data))
                return ""
            case schema.ResourceContentBlock(uri=uri):
                name = _file_name(uri, workspace)
                return f'@"{name}"' if name else uri
            case schema.EmbeddedResourceContentBlock(resource=resource):
                return self._embed(resource, workspace)
        raise UsageError(f"A prompt cannot hold {block.type}. Send text, files or images.")

    def _embed(self, resource: Any, workspace: Path) -> str:
        name = _file_name(resource.uri, workspace)
        if isinstance(resource, schema.BlobResourceContents):
            self.images.append(_image(resource.blob))
        elif name:
            place = f"{name} {resource.uri.partition('#')[2]}".strip()
            self.excerpts.append(f"{place}, from the editor:\n{resource.text}")
        else:
            self.outside.append(f"{resource.uri}:\n{resource.text}")
        return name or one_line(resource.uri)


def _file_name(uri: str, workspace: Path) -> str:
    """Return the path that a `file:` URI names, from the workspace, or "" for another kind."""
    if not uri.startswith("file:///"):
        return ""
    try:
        return os.path.relpath(os.path.realpath(unquote(urlsplit(uri).path)), workspace)
    except ValueError:
        raise UsageError(f"No file can have the address {uri[:200]!a}.") from None


def _image(data: str) -> str:
    try:
        return image_url(base64.b64decode(data))
    except ValueError:
        raise UsageError("An image in the prompt is not valid base64.") from None
