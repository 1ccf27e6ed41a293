"""The entry module: what chimera-memory gives the host."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.contracts import Capability, ContextSource, Listener
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.threads import SlashCommand
    from chimera.tools.base import Tool


@hookimpl
def chimera_tools(runtime: Runtime) -> list[Tool]:
    from chimera_memory._tools import RecallHistory, Remember

    return [Remember(runtime), RecallHistory(runtime)] if runtime.memory else []


@hookimpl
def chimera_context_sources() -> list[ContextSource]:
    from chimera_memory._learning.hooks import Briefing
    from chimera_memory._sources import Profile, Recall

    return [Profile(), Recall(), Briefing()]


@hookimpl
def chimera_listeners() -> list[Listener]:
    from chimera_memory._history import Recorder
    from chimera_memory._learning.hooks import Learner

    return [Recorder(), Learner()]


@hookimpl
def chimera_capabilities() -> list[Capability]:
    from chimera_memory._capabilities import ALL

    return list(ALL)


@hookimpl
def chimera_slash_commands() -> list[SlashCommand]:
    from chimera_memory._slash import ProfileCommand, RememberCommand

    return [ProfileCommand(), RememberCommand()]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    from chimera_memory._options import SETTINGS

    return SETTINGS
