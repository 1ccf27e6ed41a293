"""The JSON objects that learning asks a model for."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, Field

from chimera import formats
from chimera.errors import UsageError
from chimera.models import Request

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_Shape = TypeVar("_Shape", bound=BaseModel)


class Card(BaseModel):
    trigger: str = Field(min_length=1)
    do: str
    avoid: str
    check: str
    risk: str
    keywords: list[str] = Field(min_length=1)


class SmokeTest(BaseModel):
    task: str = Field(min_length=1, max_length=2000)
    files: dict[str, str] = Field(default={}, max_length=20)
    tests: dict[str, str] = Field(default={}, max_length=20)
    check: str = Field(min_length=1, max_length=2000)


class Proposal(BaseModel):
    name: str = Field(min_length=1, max_length=200)
    description: str = Field(min_length=1, max_length=1024)
    steps: list[str] = Field(min_length=1, max_length=20)
    smoke: SmokeTest

    @property
    def body(self) -> str:
        return "\n".join(f"{number}. {step.strip()}" for number, step in enumerate(self.steps, 1))


async def ask(
    runtime: Runtime, shape: type[_Shape], request: Request, router: str | None = None
) -> _Shape:
    """Return the reply's object, whatever prose surrounds it, or raise `UsageError`."""
    text = (await runtime.complete(request, router=router)).text
    if not (data := formats.json_object(text)):
        raise UsageError("the model's reply held no JSON object")
    return formats.validate(shape, data, "the model's reply")
