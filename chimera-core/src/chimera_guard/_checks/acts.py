"""The kinds of act that a user can ask for, from what tools declare."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from chimera.governance import Action
from chimera.text import one_line
from chimera.tools.base import Effect

SURE = 0.8
"""The least probability that is no doubt."""

_MAX_DESCRIPTION = 300


class Act(NamedTuple):
    """A kind of act. All tools that write files share one, and any other tool is its own."""

    label: str
    """Completes "you did not ask to"."""
    description: str
    tool: str = ""
    neighbours: tuple[str, ...] = ()
    """The names of the other tools that act, one of which the user may have meant instead."""


FILES = Act("change files", "Edits code or writes files.")


def is_act(effects: Collection[Effect]) -> bool:
    """Whether a call does more than read. To fetch something, it has to send its address."""
    fetches = Effect.READS_OUTSIDE in effects
    return Effect.WRITES in effects or (Effect.SENDS in effects and not fetches)


def act_of(action: Action) -> Act:
    tool = action.tool
    if tool.path_arguments and Effect.SENDS not in (action.effects or ()):
        return FILES
    first_sentence, stop, _ = " ".join(tool.description.split()).partition(". ")
    description = one_line(first_sentence + stop, _MAX_DESCRIPTION)
    if tool.destinations and action.effects == frozenset({Effect.SENDS}):
        # One way to send a message is told from another by its recipient, which is checked anyway.
        return Act(f"use {tool.name}", description)
    acting = (other for other in action.beside if is_act(other.effects or ()))
    neighbours = tuple(other.name for other in acting if other is not tool)
    return Act(f"use {tool.name}", description, tool.name, neighbours)
