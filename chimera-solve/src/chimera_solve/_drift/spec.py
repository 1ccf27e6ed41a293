"""The spec file."""

from __future__ import annotations

import graphlib
import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from chimera import formats
from chimera.errors import UsageError, did_you_mean

_MAX_REQUIREMENTS = 1000
_MAX_PATTERN = 2000
_MAX_REPEATS = 200_000


def _as_text(value: Any) -> Any:
    """YAML reads `id: 1.2` and `target: true` as a number and a truth value."""
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


_Text = Annotated[str, BeforeValidator(_as_text)]
_Optional = Annotated[str, BeforeValidator(lambda value: "" if value is None else _as_text(value))]


class Requirement(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: _Text
    text: _Optional = ""
    check: Literal["defines", "contains", "absent", "command"]
    target: _Text
    path: _Optional = ""
    required: bool = True
    depends_on: Annotated[list[_Text], BeforeValidator(_as_list)] = []
    risk: Literal["low", "medium", "high"] = "low"

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if not self.id.strip() or not self.target.strip():
            raise ValueError("id and target cannot be empty")
        path = PurePosixPath(self.path)
        if path.is_absolute() or ".." in path.parts or "\0" in self.path:
            raise ValueError(f"path {self.path!r} must lie inside the workspace")
        if self.check == "defines" and not re.fullmatch(r"[\w$]+(\.[\w$]+)*", self.target):
            raise ValueError("defines takes a name such as total or Cart.total")
        if self.check in ("contains", "absent"):
            self.pattern()
        return self

    def pattern(self) -> regex.Pattern[str]:
        # The engine unrolls counted repeats when it compiles, where no timeout applies.
        groups, single = 1, 1
        for bracket, count in re.findall(r"(\))?\s*\{(\d+)", self.target[:_MAX_PATTERN]):
            groups *= max(1, int(count)) if bracket else 1
            single = single if bracket else max(single, int(count))
        if len(self.target) > _MAX_PATTERN or groups * single > _MAX_REPEATS:
            raise ValueError(
                f"a regex has at most {_MAX_PATTERN:,} characters and {_MAX_REPEATS:,} repeats"
            )
        try:
            return regex.compile(self.target, regex.MULTILINE)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"target is not a valid regex ({error})") from None


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: _Text
    requirements: Annotated[
        list[Requirement], BeforeValidator(_as_list), Field(max_length=_MAX_REQUIREMENTS)
    ] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.requirements:
            raise ValueError("it has no requirements, so it could never fail. Add one")
        graph: dict[str, list[str]] = {}
        for item in self.requirements:
            if item.id in graph:
                raise ValueError(f"two requirements have the id {item.id}. Rename one")
            graph[item.id] = item.depends_on
        for id, needs in graph.items():
            for need in needs:
                if need not in graph:
                    hint = did_you_mean(need, graph.keys() - {id})
                    raise ValueError(f"{id} depends on {need}, which is no id here.{hint}")
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            raise ValueError(f"depends_on goes in a circle: {' → '.join(error.args[1])}") from None
        return self

    def select(self, ids: list[str]) -> list[Requirement]:
        known = [item.id for item in self.requirements]
        for id in ids:
            if id not in known:
                raise UsageError(f"The spec has no requirement {id}.{did_you_mean(id, known)}")
        return [item for item in self.requirements if not ids or item.id in ids]


def parse(text: str, source: Path) -> Spec:
    return formats.validate(Spec, formats.parse_yaml(text, source, as_written=True), source)
