"""Pictures for `Message.images`."""

from __future__ import annotations

import base64
from pathlib import Path

from chimera import formats
from chimera.errors import UsageError

_MAX_BYTES = 20_000_000
_KINDS = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}


def image_url(source: str | bytes) -> str:
    """Return a URL as it is, and a file's path or a picture's bytes as a `data:` URL."""
    if isinstance(source, str) and source.startswith(("http://", "https://", "data:")):
        return source
    name = source if isinstance(source, str) else "The attachment"
    if isinstance(source, str):
        source = formats.read_bytes(Path(source).expanduser(), limit=_MAX_BYTES)
    kind = next((kind for magic, kind in _KINDS.items() if source.startswith(magic)), None)
    if not kind or (kind == "webp" and source[8:12] != b"WEBP") or len(source) > _MAX_BYTES:
        raise UsageError(f"{name} is not a PNG, JPEG, GIF or WebP image of up to 20 MB.")
    return f"data:image/{kind};base64,{base64.b64encode(source).decode()}"
