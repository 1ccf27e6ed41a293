"""`dataclasses.dataclass`, for the classes that every command imports.

The standard one compiles each method of each class from text, which was a quarter of start-up.
This leaves it the constructor and the freezing, and gives comparing and printing ready-made.
"""

from __future__ import annotations

import dataclasses
import reprlib
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any


def _dataclass(kind: Any = None, *, frozen: bool = False, kw_only: bool = False) -> Any:
    if kind is None:
        return partial(_dataclass, frozen=frozen, kw_only=kw_only)
    dataclasses.dataclass(frozen=frozen, kw_only=kw_only, eq=False, repr=False)(kind)
    fields = dataclasses.fields(kind)
    compared = attrgetter("__class__", *(field.name for field in fields if field.compare))

    def equals(self: object, other: object) -> Any:
        if other.__class__ is not self.__class__:
            return NotImplemented
        return compared(self) == compared(other)

    def hashed(self: object) -> int:
        return hash(compared(self))

    @reprlib.recursive_repr()
    def shown(self: object) -> str:
        values = [f"{field.name}={getattr(self, field.name)!r}" for field in fields if field.repr]
        return f"{self.__class__.__qualname__}({', '.join(values)})"

    methods = {"__eq__": equals, "__hash__": hashed if frozen else None, "__repr__": shown}
    for name, method in methods.items():
        if name not in vars(kind):
            setattr(kind, name, method)
    return kind


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:
    dataclass = _dataclass
