"""Designed agents, one JSON file each in `<home>/agents`."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from chimera import files, formats
from chimera.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_VERSION = 1
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,47}")
BUILT_IN = ("solve", "crew", "lifecycle", "researcher", "critic", "builder", "supervisor")
"""Lanes and crew members, which a saved agent must not be mistaken for."""


class Design(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = _VERSION
    name: str
    role: str = Field(min_length=1, max_length=20_000)
    tools: list[str]

    def __str__(self) -> str:
        return f"name: {self.name}\ntools: {', '.join(self.tools) or 'none'}\nrole: {self.role}"


def names(runtime: Runtime) -> list[str]:
    found = (runtime.settings.home / "agents").glob("*.json")
    return sorted(path.stem for path in found if _NAME.fullmatch(path.stem))


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError("An agent's name has up to 48 lower-case letters, digits, - and _.")
    if name in BUILT_IN:
        raise UsageError(f"{name} is a built-in lane or crew member. Choose another name.")


def path_of(runtime: Runtime, name: str) -> Path:
    """Return the file of an agent that exists."""
    if name not in (known := names(runtime)):
        hint = did_you_mean(name, known) or " `chimera meta TASK --save` makes one."
        raise UsageError(f"There is no saved agent named {name}.{hint}")
    return runtime.settings.home / "agents" / f"{name}.json"


def load(runtime: Runtime, name: str) -> Design:
    path = path_of(runtime, name)
    data = formats.parse_json(formats.read_text(path), path)
    if isinstance(data, dict):
        files.check_version(data.get("version", _VERSION), _VERSION, path)
        data = {**data, "name": name}
    return formats.validate(Design, data, path)


def save(runtime: Runtime, design: Design, *, replace: bool) -> Design:
    """Store a design, under the next free name if its own is taken and may not be replaced."""
    folder = runtime.home / "agents"
    with files.locked(folder):
        taken = {*BUILT_IN, *(() if replace else names(runtime))}
        choices = (design.name, *(f"{design.name[:40]}-{n}" for n in range(2, len(taken) + 3)))
        design = design.model_copy(update={"name": next(c for c in choices if c not in taken)})
        text = json.dumps(design.model_dump(), indent=2, ensure_ascii=False)
        files.write_atomic(folder / f"{design.name}.json", f"{text}\n")
    return design
