"""Asking Ollama and LM Studio which models they have, and with what window."""

from __future__ import annotations

from chimera import http
from chimera.models import ModelInfo, Price
from chimera.prices import account_of
from chimera.providers import Offer
from chimera.settings import Settings
from chimera_providers import _settings

# Ollama advises this for agents. Its own default can be 4,096, past which it drops the start of
# the prompt in silence.
_OLLAMA_WINDOW = 65_536
_FREE = Price(input=0, output=0)


def bare(model: str) -> str:
    """Return a model's name at its server."""
    return model.partition("/")[2] or model


class LocalServers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._known: dict[str, ModelInfo] = {}

    async def info(self, model: str) -> ModelInfo:
        """Return a local model's window and price, and nothing for any other model."""
        if model not in self._known:
            ask = {"ollama": self._ask_ollama, "lm_studio": self._ask_lm_studio}
            account = account_of(model)
            self._known[model] = await ask[account](model) if account in ask else ModelInfo()
        return self._known[model]

    async def in_ollama(self) -> list[Offer]:
        listed = await http.look_up(f"{self.ollama_address()}/api/tags")
        names = [str(model.get("name")) for model in listed.get("models") or ()]
        return [Offer(f"ollama_chat/{name}", "in Ollama") for name in names if "embed" not in name]

    async def in_lm_studio(self) -> list[Offer]:
        listed = await http.look_up(f"{self._settings[_settings.LM_STUDIO_BASE_URL]}/models")
        names = [str(model.get("id")) for model in listed.get("data") or ()]
        return [Offer(f"lm_studio/{name}", "in LM Studio") for name in names if "embed" not in name]

    def ollama_address(self) -> str:
        raw = self._settings.raw
        is_default = account_of(raw("CHIMERA_DEFAULT_MODEL") or "/") == "ollama"
        own = raw("CHIMERA_API_BASE") if is_default else None
        return (own or raw("OLLAMA_API_BASE") or "http://localhost:11434").rstrip("/")

    async def _ask_ollama(self, model: str) -> ModelInfo:
        """It cuts a window down to what the model was trained for, and does not say so."""
        shown = await http.look_up(f"{self.ollama_address()}/api/show", post={"model": bare(model)})
        facts = shown.get("model_info") or {}
        trained = facts.get(f"{facts.get('general.architecture')}.context_length")
        window = min(trained, _OLLAMA_WINDOW) if isinstance(trained, int) else _OLLAMA_WINDOW
        return ModelInfo(context_window=window, price=None if model.endswith("cloud") else _FREE)

    async def _ask_lm_studio(self, model: str) -> ModelInfo:
        origin = self._settings[_settings.LM_STUDIO_BASE_URL].removesuffix("/v1")
        listed = await http.look_up(f"{origin}/api/v1/models")
        for entry in listed.get("models") or ():
            for instance in entry.get("loaded_instances") or ():
                if bare(model) in (entry.get("key"), instance.get("id")):
                    window = (instance.get("config") or {}).get("context_length")
                    return ModelInfo(context_window=window, price=_FREE)
        return ModelInfo(price=_FREE)
