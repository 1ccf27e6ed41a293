"""The shape of policy.yaml. It is apart so that pydantic loads only when there is such a file."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, StringConstraints


def _as_list(given: object) -> object:
    """People write a single rule with no list around it, and leave a list empty."""
    if isinstance(given, str):
        return [given]
    return given or []


_Rule = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
_Rules = Annotated[list[_Rule], BeforeValidator(_as_list)]


class PolicyFile(BaseModel, extra="forbid"):
    version: int | None = None
    allow: _Rules = []
    ask: _Rules = []
    deny: _Rules = []
