"""OpenAI-compatible chat endpoints over httpx, without the cost of importing LiteLLM."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Sequence
from typing import Any

from chimera import http, prices
from chimera.errors import MissingError
from chimera.models import ModelInfo, Price, Request
from chimera.prices import account_of
from chimera.providers import Chunk, Endpoint, Offer, Provider, ProviderError
from chimera.settings import Settings
from chimera_providers import _settings, _wire
from chimera_providers._assembly import Assembly

_BASES = {
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "lm_studio": None,
    "hosted_vllm": None,
}
_MAX_STREAM_BYTES = 200_000_000


class CompatibleProvider(Provider):
    name = "openai-compatible"
    priority = -10

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connections = http.Connections()

    def serves(self, model: str) -> bool:
        if self._settings[_settings.FORCE_LITELLM] or account_of(model) not in _BASES:
            return False
        return prices.entry(model).get("mode") != "responses"  # LiteLLM bridges that other API.

    async def stream(self, request: Request, endpoint: Endpoint) -> AsyncIterator[Chunk]:
        base = endpoint.api_base or _BASES[account_of(request.model)]
        if account_of(request.model) == "lm_studio":
            base = base or self._settings[_settings.LM_STUDIO_BASE_URL]
        if not base:
            raise MissingError(f"{request.model} needs an address. Set HOSTED_VLLM_API_BASE.")
        headers = {"Content-Type": "application/json", "User-Agent": "chimera"}
        if endpoint.api_key:
            if not (endpoint.api_key.isascii() and endpoint.api_key.isprintable()):
                raise ProviderError("the key has characters that no key has", "key")
            headers["Authorization"] = f"Bearer {endpoint.api_key}"
        content = _wire.body(request, _options_for(request, base))
        assembly = Assembly(request.model)
        url = f"{base}/chat/completions"
        async with self._connections.post(url, content, headers, endpoint.timeout) as response:
            async for chunks in _chunks(response, assembly):
                for chunk in chunks:
                    for event in assembly.add(chunk):
                        yield event
        yield assembly.completion()

    async def info(self, model: str) -> ModelInfo:
        return await lm_studio_info(model, self._settings)

    async def quote(self, model: str, endpoint: Endpoint) -> Price | None:
        if account_of(model) != "openrouter":
            return None
        catalogue = await http.look_up(f"{endpoint.api_base or _BASES['openrouter']}/models", 15.0)
        try:
            rates = next(m["pricing"] for m in catalogue["data"] if m["id"] == _bare(model))
            price = Price(
                input=float(rates["prompt"]) * 1e6, output=float(rates["completion"]) * 1e6
            )
        except (StopIteration, KeyError, TypeError, ValueError):
            return None
        return price if min(price.input, price.output) >= 0 else None  # A router's is -1.

    async def offers(self) -> Sequence[Offer]:
        listed = await http.look_up(f"{self._settings[_settings.LM_STUDIO_BASE_URL]}/models")
        names = [str(model.get("id")) for model in listed.get("data") or ()]
        return [Offer(f"lm_studio/{name}", "in LM Studio") for name in names if "embed" not in name]

    async def close(self) -> None:
        await self._connections.close()


async def lm_studio_info(model: str, settings: Settings) -> ModelInfo:
    """Return the window that LM Studio has loaded a model with; nothing for another's model."""
    if account_of(model) != "lm_studio":
        return ModelInfo()
    listed = await http.look_up(
        settings[_settings.LM_STUDIO_BASE_URL].removesuffix("/v1") + "/api/v1/models"
    )
    windows = [
        (instance.get("config") or {}).get("context_length")
        for entry in listed.get("models") or ()
        for instance in entry.get("loaded_instances") or ()
        if _bare(model) in (entry.get("key"), instance.get("id"))
    ]
    return ModelInfo(context_window=next(iter(windows), None), price=Price(input=0, output=0))


def _bare(model: str) -> str:
    return model.partition("/")[2] or model


def _options_for(request: Request, base: str) -> dict[str, Any]:
    body = {"model": _bare(request.model), **_wire.options(request)}
    account = account_of(request.model)
    if base == _BASES["openai"]:
        known = prices.entry(request.model)
        if "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
        if known.get("supports_reasoning"):
            body.pop("temperature", None)
        if request.thinking is False and known.get("supports_none_reasoning_effort"):
            body["reasoning_effort"] = "none"
    elif request.thinking is not None and account == "openrouter":
        body["reasoning"] = {"enabled": request.thinking}
    elif request.thinking is not None and account != "openai":
        body["chat_template_kwargs"] = {"enable_thinking": request.thinking}
    return body


async def _chunks(response: http.Response, assembly: Assembly) -> AsyncIterator[list[Any]]:
    """Yield the JSON events as they arrive, or the one body of a server that did not stream."""
    if response.status >= 300 or "/json" in response.headers.get("content-type", ""):
        text = b"\n".join([line async for lines in _lines(response) for line in lines])
        if response.status >= 300:
            raise http.failure(response.status, _decode(text), response.headers)
        assembly.ended = True
        yield [_decode(text)]
        return
    async for lines in _lines(response):
        events = [line[5:].strip() for line in lines if line.startswith(b"data:")]
        assembly.ended |= b"[DONE]" in events
        yield [_decode(data) for data in events if data not in (b"", b"[DONE]")]


async def _lines(response: http.Response) -> AsyncIterator[list[bytes]]:
    # Split bytes, not text: `splitlines` would also break at U+2028, which JSON allows in a string.
    pending: list[bytes] = []
    size = 0
    async for block in response.body:
        if (size := size + len(block)) > _MAX_STREAM_BYTES:
            raise ProviderError(f"the reply passed {_MAX_STREAM_BYTES:,} bytes")
        *ended, rest = block.split(b"\n")
        if ended:
            yield [b"".join([*pending, ended[0]]), *ended[1:]]
            pending = []
        pending.append(rest)
    yield [b"".join(pending)]


def _decode(data: bytes) -> Any:
    text = data.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
