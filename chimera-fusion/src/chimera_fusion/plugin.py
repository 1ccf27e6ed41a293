"""The entry module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_fusion import _settings

if TYPE_CHECKING:
    from chimera.contracts import Capability, Router
    from chimera.decisions import DecisionBackend
    from chimera.providers import Provider
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.tools.base import Tool

CHIMERA_HOOK_API = 1


@hookimpl
def chimera_routers() -> list[Router]:
    from chimera_fusion._routing import auto, cascade, fusion

    return [fusion.Fusion(), fusion.FullFusion(), auto.Auto(), cascade.Cascade()]


@hookimpl
def chimera_capabilities() -> list[Capability]:
    from chimera_fusion._capabilities import AnswerFromDocuments, Decide, Fuse

    return [Fuse(), Decide(), AnswerFromDocuments()]


@hookimpl
def chimera_decision_backends() -> list[DecisionBackend]:
    from chimera_fusion._decisions import backends

    return [backends.LocalLogprob(), backends.HostedVerbalized(), backends.OpenRouterDecisions()]


@hookimpl
def chimera_providers(runtime: Runtime) -> list[Provider]:
    from chimera_fusion._decisions.providers import OllamaLogprobs, OpenRouterDecisions

    return [OllamaLogprobs(runtime.settings), OpenRouterDecisions(runtime.settings)]


@hookimpl
def chimera_tools(runtime: Runtime) -> list[Tool]:
    if not runtime.settings[_settings.DECIDE_TOOL]:
        return []
    from chimera_fusion._decisions.tool import DecideTool

    return [DecideTool(runtime)]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return _settings.ALL
