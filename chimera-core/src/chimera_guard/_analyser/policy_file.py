"""The shape of policy.yaml. It is apart so that pydantic loads only when there is such a file."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, StringConstraints

_Rule = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
_Rules = Annotated[
    list[_Rule], BeforeValidator(lambda given: [given] if isinstance(given, str) else given or [])
]


class PolicyFile(BaseModel, extra="forbid"):
    version: int | None = None
    allow: _Rules = []
    ask: _Rules = []
    deny: _Rules = []
