"""The files for a LoRA run that the user starts. Chimera itself never trains."""

from __future__ import annotations

import json
from pathlib import Path

from chimera.errors import UsageError
from chimera_lab import _output

_TEMPLATES = Path(__file__).parents[1] / "templates"
_FILES = ("train.py", "README.md", "requirements.txt")


def write(folder: Path, format: str, base_model: str, *, force: bool) -> list[Path]:
    """Refuses to replace a file that differs, which the user may have edited."""
    texts = {}
    for name in _FILES:
        text = (_TEMPLATES / f"{name}.in").read_text(encoding="utf-8").replace("@FORMAT@", format)
        texts[folder / name] = text.replace("@MODEL@", json.dumps(base_model))
    for path, text in texts.items():
        _output.check(path)
        if path.exists() and path.read_bytes() != text.encode() and not force:
            raise UsageError(f"{path} exists, and differs. Choose another --out, or give --force.")
    for path, text in texts.items():
        _output.write(path, text)
    return list(texts)
