"""The entry module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_fusion import _settings

if TYPE_CHECKING:
    from chimera.contracts import Router
    from chimera.settings import Setting

CHIMERA_HOOK_API = 1


@hookimpl
def chimera_routers() -> list[Router]:
    from chimera_fusion._routing import auto, cascade, fusion

    return [fusion.Fusion(), fusion.FullFusion(), auto.Auto(), cascade.Cascade()]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return _settings.ALL
