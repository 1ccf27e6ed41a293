"""The hooks of the bundled providers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.providers import Provider
    from chimera.runtime import Runtime
    from chimera.settings import Setting


@hookimpl
def chimera_providers(runtime: Runtime) -> list[Provider]:
    from chimera_providers._litellm import LiteLLMProvider
    from chimera_providers._native import AnthropicProvider, CompatibleProvider

    return [
        kind(runtime.settings) for kind in (CompatibleProvider, AnthropicProvider, LiteLLMProvider)
    ]


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    from chimera_providers import _settings

    return [
        _settings.CATALOGUE,
        _settings.FORCE_LITELLM,
        _settings.LM_STUDIO_BASE_URL,
        _settings.OPENAI_PROTOCOL,
    ]
