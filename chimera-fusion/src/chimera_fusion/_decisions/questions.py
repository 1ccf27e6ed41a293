"""Typed questions as people and models write them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from chimera import cli, formats
from chimera.decisions import Query
from chimera.errors import UsageError
from chimera_fusion._decisions.asking import YES_NO

_Line = TypeVar("_Line", bound=BaseModel)

MAX_OPTIONS = 20
_MAX_BYTES = 50_000_000
_MAX_LINES = 100_000
_SCALE = dict.fromkeys("12345", "")


def _text(value: Any) -> Any:
    """Read true as yes, and a number or a structure as its JSON."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _options(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    names = [_text(item).strip() for item in value]
    if len(set(names)) < len(names):
        raise ValueError("an option appears twice")
    return dict.fromkeys(names, "")


Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else _text(value))]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    question: str = Field(min_length=1, max_length=20_000)
    kind: Literal["yes_no", "choice", "score"] | None = None
    options: Annotated[dict[str, Text], BeforeValidator(_options)] | None = None
    state: Text = Field("", max_length=1_000_000)
    id: str | int | None = None
    label: Text = ""
    """The right answer, for calibration."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        query = self.query
        names = {name.casefold(): name for name in query.options if name}
        if not 2 <= len(names) == len(query.options) <= MAX_OPTIONS:
            raise ValueError(f"give from 2 to {MAX_OPTIONS} options, each with a name of its own")
        if query.kind == "yes_no" and set(query.options) != set(YES_NO):
            raise ValueError("the options of a yes_no question are yes and no")
        if self.label and self.label.casefold() not in names:
            raise ValueError(f"the label {self.label} is none of {', '.join(query.options)}")
        self.label = names.get(self.label.casefold(), "")
        return self

    @property
    def query(self) -> Query:
        kind = self.kind or ("choice" if self.options else "yes_no")
        usual = YES_NO if kind == "yes_no" else _SCALE if kind == "score" else {}
        options = (
            usual
            if self.options is None or (kind == "yes_no" and not self.options)
            else self.options
        )
        return Query(kind=kind, instructions=self.question, options=options, state=self.state)


def read_lines(path: Path, shape: type[_Line]) -> list[_Line]:
    """Read a JSON Lines file whole, so that a mistake is found before anything is spent."""
    piped = str(path) == "-"
    text = cli.piped_input() if piped else formats.read_text(path, limit=_MAX_BYTES)
    name = "standard input" if piped else path
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not 0 < len(lines) <= _MAX_LINES:
        raise UsageError(f"{name} must hold from 1 to {_MAX_LINES:,} JSON objects, one a line.")
    if text.lstrip().startswith("["):
        raise UsageError(f"{name} is a JSON array. Write one object a line, as `jq -c '.[]'` does.")
    found = []
    for number, line in lines:
        place = f"{name}, line {number}"
        try:
            data = formats.parse_json(line.strip().lstrip("\ufeff"), place)
        except UsageError as error:
            raise UsageError(str(error).replace(f"{place}, line 1,", f"{place},", 1)) from None
        found.append(formats.validate(shape, data, place))
    return found
