"""Many questions, a few at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from chimera.decisions import Query
from chimera.errors import BudgetError, ChimeraError, MissingError, UsageError
from chimera.events import Progress
from chimera.runtime import Runtime
from chimera_fusion._decisions.asking import Answer, Choice

_AT_ONCE = 4


async def ask_all(
    runtime: Runtime, choice: Choice, queries: Sequence[Query], *, raw: bool = False
) -> list[Answer | ChimeraError]:
    """Answer in order. A failure is that question's alone, unless it must befall all the rest."""
    results: dict[int, Answer | ChimeraError] = {}
    waiting = iter(enumerate(queries))
    fatal: list[ChimeraError] = []

    async def work() -> None:
        for place, query in waiting:
            try:
                if fatal:
                    results[place] = fatal[0]
                    continue
                results[place] = await choice.ask(runtime, query, None if raw else query.kind)
            except ChimeraError as error:
                results[place] = error
                if isinstance(error, BudgetError | MissingError | UsageError):
                    fatal.append(error)
            runtime.emit(Progress("Deciding", len(results), len(queries)))

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    if fatal and not any(isinstance(result, Answer) for result in results.values()):
        raise fatal[0]
    return [results[place] for place in range(len(queries))]
