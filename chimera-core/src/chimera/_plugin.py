"""What the core contributes, through the same hooks as any plugin."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.providers import Provider
    from chimera.runtime import Runtime
    from chimera.settings import Setting


@hookimpl
def chimera_providers(runtime: Runtime) -> list[Provider]:
    from chimera._providers.compatible import CompatibleProvider
    from chimera._providers.litellm import LiteLLMProvider

    return [CompatibleProvider(runtime.settings), LiteLLMProvider(runtime.settings)]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    from chimera import shell

    return list(shell.SETTINGS)
