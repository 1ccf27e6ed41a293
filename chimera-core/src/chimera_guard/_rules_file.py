"""What policy.yaml and managed.yaml share. pydantic loads only when there is such a file."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, StringConstraints

from chimera import files, formats

_Shape = TypeVar("_Shape", bound=BaseModel)


def _as_list(given: object) -> object:
    """People write a single rule with no list around it, and leave a list empty."""
    if isinstance(given, str) and given:
        return [given]
    return given or []


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Rules = Annotated[list[Text], BeforeValidator(_as_list)]


class PolicyFile(BaseModel, extra="forbid"):
    version: int | None = None
    allow: Rules = []
    ask: Rules = []
    deny: Rules = []


def load(path: Path, shape: type[_Shape], newest_version: int) -> _Shape:
    """Read a YAML file of this shape, in which the `version` is optional."""
    data = formats.parse_yaml(formats.read_text(path), path, as_written=True)
    # Before validation, which would blame a later format's keys.
    if isinstance(data, dict) and str(data.get("version")).isdecimal():
        files.check_version(data["version"], newest_version, path)
    return formats.validate(shape, data or {}, path)
