"""What a surface chooses for its conversations."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from chimera.threads import SlashCommand


@dataclass(kw_only=True)
class Options:
    """How a conversation runs. A change applies from the next turn."""

    model: str = ""
    router: str | None = None
    max_steps: int | None = None
    max_usd: float | None = None
    """The ceiling for the whole thread, across restarts."""
    compact: bool = True
    """Near the context window, fold earlier turns into a note instead of leaving them out."""
    stream: bool = True
    saved: bool = True
    """False keeps the thread in memory only."""
    suggest: bool = False
    """After each turn, report the facts that seem worth remembering."""
    role: str = ""
    tools: Collection[str] | None = None
    commands: Collection[str] | None = None
    """The only slash commands to allow, by name. `/attach` and `/solve` reach this machine."""
    own_commands: Sequence[SlashCommand] = ()
    """Commands that only this surface has."""
    shortcuts: bool = False
    """`!command` runs a command and `@path` brings a file. Only for this machine's owner."""
