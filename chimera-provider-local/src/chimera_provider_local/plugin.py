"""The entry module."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_provider_local import _settings

if TYPE_CHECKING:
    from chimera.providers import Provider
    from chimera.runtime import Runtime
    from chimera.settings import Setting

CHIMERA_HOOK_API = 1


@hookimpl
def chimera_providers(runtime: Runtime) -> list[Provider]:
    from chimera_provider_local._provider import LocalProvider

    return [LocalProvider(runtime.settings)]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    return [_settings.CACHE, _settings.CONTEXT, _settings.THREADS]
