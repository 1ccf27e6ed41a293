"""Classes whose contract is in the core, and whose workings are in a driver."""

from __future__ import annotations

from functools import cache
from typing import Any, Self

from chimera._entry_points import driver


class Driven:
    """Calling such a class makes an instance of the driver's subclass, as `Path()` does.

    The workings of `chimera.snapshots.Journal` are the class `Journal` of the driver `snapshots`.
    """

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        called: type = cls
        instance: Self = object.__new__(_with_workings(called))
        return instance


@cache
def _with_workings(called: type) -> Any:
    contract = next(base for base in called.__mro__ if Driven in base.__bases__)
    workings = getattr(driver(contract.__module__.removeprefix("chimera.")), contract.__name__)
    if called is contract:
        return workings
    if issubclass(called, workings):
        return called
    # A program's own subclass goes on top, so that its `super()` reaches the workings.
    return type(called.__name__, (called, workings), {})
