"""Every other provider, through LiteLLM."""

from __future__ import annotations

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator, Sequence
from functools import cache
from typing import Any

from chimera import http
from chimera.errors import MissingError
from chimera.models import ModelInfo, Price, Request
from chimera.prices import account_of
from chimera.providers import Chunk, Endpoint, Media, MediaRequest, Offer, Provider, ProviderError
from chimera.settings import Settings
from chimera_providers import _media, _settings, _wire
from chimera_providers._assembly import Assembly
from chimera_providers._compatible import lm_studio_info

# Ollama's own default can be 4,096, past which it drops the start of the prompt in silence.
_OLLAMA_WINDOW = 16_384
_CLOUD_PREFIXES = {"bedrock": ("AWS_",), "vertex_ai": ("VERTEX", "GOOGLE_")}


@cache
def load() -> Any:
    """Import LiteLLM, which takes seconds, without its price download and `.env` reading."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    import litellm

    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # Its logs can hold keys.
    return litellm


class LiteLLMProvider(Provider):
    name = "litellm"
    priority = -20

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._used = False

    def serves(self, model: str) -> bool:
        return account_of(model) != "local"

    async def stream(self, request: Request, endpoint: Endpoint) -> AsyncIterator[Chunk]:
        if request.tools and request.model.startswith("ollama/"):
            better = request.model.replace("ollama/", "ollama_chat/", 1)
            raise MissingError(f"{request.model} cannot call tools. Use {better}.")
        litellm = load() if self._used else await asyncio.to_thread(load)
        self._used = True
        self._export(account_of(request.model))
        assembly, response = Assembly(request.model), None
        try:
            response = await litellm.acompletion(**self._arguments(request, endpoint))
            async for chunk in response:
                fields = chunk.model_dump(exclude_none=True, warnings=False)
                if usage := fields.get("usage"):
                    usage.pop("cost", None)  # LiteLLM's own estimate, which may be a guessed 0.
                for event in assembly.add(fields):
                    yield event
        except ProviderError:
            raise
        except Exception as error:
            raise _failure(error, request.model) from error
        finally:
            if response is not None:
                await response.aclose()
        yield assembly.completion()

    async def info(self, model: str) -> ModelInfo:
        if account_of(model) != "ollama":
            return await lm_studio_info(model, self._settings)
        free = None if model.endswith("cloud") else Price(input=0, output=0)
        return ModelInfo(context_window=_OLLAMA_WINDOW, price=free)

    async def offers(self) -> Sequence[Offer]:
        base = self._settings.raw("OLLAMA_API_BASE") or "http://localhost:11434"
        listed = await http.look_up(f"{base.rstrip('/')}/api/tags")
        names = [str(model.get("name")) for model in listed.get("models") or ()]
        return [Offer(f"ollama_chat/{name}", "in Ollama") for name in names if "embed" not in name]

    def generates(self, request: MediaRequest) -> bool:
        return self.serves(request.model)

    async def generate(self, request: MediaRequest, endpoint: Endpoint) -> Media:
        self._used = True
        try:
            return await _media.generate(load(), request, endpoint)
        except ProviderError:
            raise
        except Exception as error:
            failure = _failure(error, request.model)
            failure.billed = getattr(error, "status_code", None) == 408  # It may have been made.
            raise failure from None

    def warm_up(self) -> None:
        load()

    async def close(self) -> None:
        if self._used:
            await load().close_litellm_async_clients()
            load().in_memory_llm_clients_cache.flush_cache()

    def _arguments(self, request: Request, endpoint: Endpoint) -> dict[str, Any]:
        account = account_of(request.model)
        arguments = {
            **json.loads(_wire.body(request, _wire.options(request))),
            "model": request.model,
            "api_key": endpoint.api_key,
            "api_base": endpoint.api_base,
            "timeout": endpoint.timeout or None,
            "max_retries": 0,
            "drop_params": True,
        }
        if not endpoint.api_key and account in ("openai", "lm_studio", "hosted_vllm"):
            arguments["api_key"] = "none"  # Or LiteLLM would send whichever key it finds.
        if request.thinking is False:
            arguments["reasoning_effort"] = "none"
        if account == "lm_studio" and not endpoint.api_base:
            arguments["api_base"] = self._settings[_settings.LM_STUDIO_BASE_URL]
        if account == "ollama":
            arguments["num_ctx"] = self._settings[_settings.CONTEXT_WINDOW] or _OLLAMA_WINDOW
        return arguments

    def _export(self, account: str) -> None:
        """Hand over a cloud's further variables, which LiteLLM reads only from the environment."""
        prefixes = _CLOUD_PREFIXES.get(account, (f"{account.upper()}_",))
        for name in self._settings.names():
            wanted = name.startswith(prefixes) and not name.endswith(("_API_KEY", "_API_BASE"))
            if wanted and (value := self._settings.raw(name)):
                os.environ.setdefault(name, value)


def _failure(error: Exception, model: str) -> ProviderError:
    cause = getattr(error, "original_exception", None) or error
    text = str(getattr(cause, "message", None) or cause).partition("\nTraceback")[0]
    if "LLM Provider NOT provided" in text:
        return ProviderError(f"{model} names no known provider; write PROVIDER/MODEL", "model")
    headers = getattr(cause, "litellm_response_headers", None)
    headers = headers or getattr(getattr(cause, "response", None), "headers", None) or {}
    return http.failure(getattr(cause, "status_code", None), text, headers)
