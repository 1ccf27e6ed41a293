"""Stored replies to identical calls without tools."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from chimera import files
from chimera.models import Completion, Message, Request

_VERSION = 1


def path_for(home: Path, request: Request, api_base: str | None) -> Path:
    fields = asdict(replace(request, stage="", fallback=True), dict_factory=_identifying)
    identity = json.dumps([_VERSION, api_base, fields])
    return home / "cache" / f"{hashlib.sha256(identity.encode()).hexdigest()}.json"


def _identifying(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """Leave out optional fields that are unset, so that stored replies are still found."""
    optional = ("effort", "schema", "written")
    return {name: value for name, value in fields if value or name not in optional}


def load(path: Path, model: str) -> Completion | None:
    try:
        data = json.loads(path.read_bytes())
        message = Message.from_dict(data["message"])
        return Completion(message, logprobs=data["logprobs"], model=model)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def save(path: Path, completion: Completion) -> None:
    if completion.finish == "stop" and completion.text:
        stored = {"message": completion.message.to_dict(), "logprobs": completion.logprobs}
        files.write_atomic(path, json.dumps({"version": _VERSION, **stored}))
