"""Every other provider, through LiteLLM."""

from __future__ import annotations

import asyncio
import json
import logging
import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import cache
from typing import Any

from chimera.errors import MissingError
from chimera.models import ModelInfo, Request
from chimera.prices import account_of
from chimera.providers import Chunk, Endpoint, Media, MediaRequest, Offer, ProviderError
from chimera.settings import Settings
from chimera_providers import _chat, _errors, _media, _settings
from chimera_providers._adapting import AdaptingProvider
from chimera_providers._dialect import Dialect
from chimera_providers._local_servers import LocalServers
from chimera_providers._reader import Reader

_CLOUD_PREFIXES = {"bedrock": ("AWS_",), "vertex_ai": ("VERTEX", "GOOGLE_")}
# Only to be shown. LiteLLM chooses the address, and takes seconds to import.
_HOSTS = {
    "anthropic": "api.anthropic.com",
    "cerebras": "api.cerebras.ai",
    "deepseek": "api.deepseek.com",
    "fireworks_ai": "api.fireworks.ai",
    "gemini": "generativelanguage.googleapis.com",
    "groq": "api.groq.com",
    "mistral": "api.mistral.ai",
    "moonshot": "api.moonshot.ai",
    "openai": "api.openai.com",
    "openrouter": "openrouter.ai",
    "together_ai": "api.together.ai",
    "xai": "api.x.ai",
}


@cache
def load() -> Any:
    """Import LiteLLM, which takes seconds, without its price download and `.env` reading."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    from urllib.request import getproxies

    import litellm

    if proxies := getproxies():
        litellm.disable_aiohttp_transport = True  # aiohttp knows neither SOCKS nor ALL_PROXY.
        if proxies.get("no") != "*":  # A proxy cannot reach a server on this machine.
            direct = [proxies.get("no"), "localhost", "127.0.0.1", "::1"]
            os.environ["no_proxy"] = ",".join(filter(None, direct))
    # Without this, it sends OPENAI_API_KEY to any compatible provider that has no key of its own.
    litellm.openai_key = "none"
    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # Its logs can hold keys.
    return litellm


class LiteLLMProvider(AdaptingProvider):
    """Writes Chat Completions, which LiteLLM translates."""

    name = "litellm"
    priority = -20

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._local = LocalServers(settings)
        self._used = False
        self._exported: set[str] = set()

    def serves(self, model: str) -> bool:
        return account_of(model) != "local"

    def address(self, model: str) -> str:
        account = account_of(model)
        if account == "ollama":
            return self._local.ollama_address()
        if account == "lm_studio":
            return self._settings[_settings.LM_STUDIO_BASE_URL]
        return f"https://{_HOSTS[account]}" if account in _HOSTS else ""

    def account(self, model: str) -> str | None:
        return "openai" if account_of(model) == "text-completion-openai" else None

    async def stream(self, request: Request, endpoint: Endpoint) -> AsyncGenerator[Chunk]:
        if request.tools and request.model.startswith("ollama/"):
            better = request.model.replace("ollama/", "ollama_chat/", 1)
            raise MissingError(f"{request.model} cannot call tools. Use {better}.")
        if not self._used:
            await asyncio.to_thread(load)
        self._used = True
        self._export(account_of(request.model))
        async with aclosing(super().stream(request, endpoint)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def info(self, model: str) -> ModelInfo:
        return await self._local.info(model)

    async def offers(self) -> Sequence[Offer]:
        return await self._local.in_ollama()

    def generates(self, request: MediaRequest) -> bool:
        return self.serves(request.model)

    async def generate(self, request: MediaRequest, endpoint: Endpoint) -> Media:
        self._used = True
        try:
            return await _media.generate(load(), request, endpoint)
        except ProviderError:
            raise
        except Exception as error:
            raise _failure(error, request.model) from None

    def warm_up(self) -> None:
        load()

    async def close(self) -> None:
        if self._used:
            await load().close_litellm_async_clients()
            load().in_memory_llm_clients_cache.flush_cache()

    def _pinned(self, model: str, dialect: Dialect) -> Dialect:
        """LiteLLM chooses the protocol, and the names of the length limit and the effort."""
        if account_of(model) == "ollama":  # It only wants to know whether to think.
            dialect = dialect._replace(efforts=dialect.efforts and ("low", "medium", "high"))
        dialect = dialect._replace(left_out=())  # `_send` reads only a stream.
        return dialect._replace(protocol="chat", max_completion_tokens=False, effort_form="plain")

    def _body(self, request: Request, dialect: Dialect) -> bytes:
        return _chat.body(request, request.model, dialect)

    def _reader(self, request: Request, dialect: Dialect) -> Reader:
        return _chat.Reader(request.model)

    async def _send(
        self, body: bytes, model: str, dialect: Dialect, endpoint: Endpoint
    ) -> AsyncGenerator[list[Any]]:
        arguments, response = await self._arguments(model, endpoint), None
        try:
            response = await load().acompletion(**json.loads(body), **arguments)
            async for chunk in response:
                yield [_as_reported(chunk, response)]
        except Exception as error:
            raise _failure(error, model) from error
        finally:
            if response is not None:
                await response.aclose()

    async def _arguments(self, model: str, endpoint: Endpoint) -> dict[str, Any]:
        account = account_of(model)
        arguments: dict[str, Any] = {
            "api_key": endpoint.api_key,
            "api_base": endpoint.api_base,
            "timeout": endpoint.timeout or None,
            "max_retries": 0,
            "drop_params": True,
        }
        if not endpoint.api_key and account in ("openai", "lm_studio", "hosted_vllm"):
            arguments["api_key"] = "none"  # Or LiteLLM would send whichever key it finds.
        if account == "lm_studio" and not endpoint.api_base:
            arguments["api_base"] = self._settings[_settings.LM_STUDIO_BASE_URL]
        if account == "ollama":
            window = self._settings[_settings.CONTEXT_WINDOW]
            arguments["num_ctx"] = window or (await self.info(model)).context_window
            # About a model that its table lacks, LiteLLM would ask Ollama, and block the loop.
            row = {"litellm_provider": "ollama", "mode": "chat", "supports_function_calling": True}
            load().model_cost.setdefault(model, row)
        return arguments

    def _export(self, account: str) -> None:
        """Hand over a cloud's further variables, which LiteLLM reads only from the environment."""
        prefixes = _CLOUD_PREFIXES.get(account, (f"{account.upper()}_",))
        for name in self._settings.names() | self._exported:
            if not name.startswith(prefixes) or name.endswith(("_API_KEY", "_API_BASE")):
                continue
            value = self._settings.raw(name)
            if value and (name in self._exported or name not in os.environ):
                os.environ[name] = value
                self._exported.add(name)
            elif name in self._exported:  # It has since been removed from the settings.
                os.environ.pop(name, None)


def _as_reported(chunk: Any, stream: Any) -> dict[str, Any]:
    """Return a chunk without what LiteLLM makes up for a stream that was cut: an end, and usage."""
    fields: dict[str, Any] = chunk.model_dump(exclude_none=True, warnings=False)
    if not (stream.received_finish_reason or stream.intermittent_finish_reason):
        for choice in fields.get("choices", ()):
            choice.pop("finish_reason", None)
    usage = fields.pop("usage", None)
    if usage and any(getattr(received, "usage", None) for received in stream.chunks):
        usage.pop("cost", None)  # LiteLLM's own estimate, which may be a guessed 0.
        fields["usage"] = usage
    return fields


def _broke_after_sending(error: BaseException | None) -> bool:
    """Say whether the request had gone out, and the reply was then lost or cut."""
    import httpx

    seen = []
    while error and error not in seen:
        if isinstance(error, httpx.HTTPStatusError):
            return False
        seen.append(error)
        error = error.__cause__ or error.__context__
    lost = (httpx.ReadError, httpx.ReadTimeout, httpx.RemoteProtocolError)
    ended_early = (StopAsyncIteration, json.JSONDecodeError)
    return any(isinstance(link, lost + ended_early) for link in seen)


def _failure(error: Exception, model: str) -> ProviderError:
    cause = getattr(error, "original_exception", None) or error
    text = str(getattr(cause, "message", None) or cause).partition("\nTraceback")[0]
    if "LLM Provider NOT provided" in text:
        return ProviderError(f"{model} names no known provider; write PROVIDER/MODEL", "model")
    headers = getattr(cause, "litellm_response_headers", None)
    headers = headers or getattr(getattr(cause, "response", None), "headers", None) or {}
    failure = _errors.failure(getattr(cause, "status_code", None), text, headers)
    # 408 is LiteLLM's own timeout: the model may be at work.
    failure.billed |= failure.status == 408 or _broke_after_sending(error)
    return failure
