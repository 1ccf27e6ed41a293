"""The three protocols straight over HTTP, without the seconds that importing LiteLLM takes."""

from __future__ import annotations

import importlib
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from typing import Any

from chimera import http
from chimera.errors import MissingError
from chimera.models import ModelInfo, Request
from chimera.prices import account_of
from chimera.providers import Endpoint, Offer, ProviderError
from chimera.settings import Settings
from chimera_providers import _errors, _settings
from chimera_providers._adapting import AdaptingProvider
from chimera_providers._dialect import Dialect
from chimera_providers._local_servers import LocalServers, bare
from chimera_providers._reader import Reader

_ADDRESSES = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}
_MAX_STREAM_BYTES = 200_000_000


class _NativeProvider(AdaptingProvider):
    priority = -10
    _accounts: Sequence[str]

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._connections = http.Connections()

    def serves(self, model: str) -> bool:
        return account_of(model) in self._accounts and not self._settings[_settings.FORCE_LITELLM]

    async def close(self) -> None:
        await self._connections.close()

    def _body(self, request: Request, dialect: Dialect) -> bytes:
        body: bytes = _protocol(dialect).body(request, bare(request.model), dialect)
        return body

    def _reader(self, request: Request, dialect: Dialect) -> Reader:
        reader: Reader = _protocol(dialect).Reader(request.model)
        return reader

    async def _send(
        self, body: bytes, model: str, dialect: Dialect, endpoint: Endpoint
    ) -> AsyncGenerator[list[Any]]:
        key, protocol = endpoint.api_key, _protocol(dialect)
        if key and not (key.isascii() and key.isprintable()):
            raise ProviderError("the key has characters that no key has", "key")
        headers = {"Content-Type": "application/json", "User-Agent": "chimera"}
        headers |= protocol.headers(key, dialect)
        url = protocol.url(endpoint.api_base or self.address(model))
        async with self._connections.post(url, body, headers, 0) as response:
            if response.status >= 300:
                raise _errors.failure(response.status, await _whole(response), response.headers)
            if "text/html" in response.headers.get("content-type", ""):
                raise ProviderError(f"{url} answered with a web page; check the address or proxy")
            yield []  # From here on, the provider is at work.
            if "/json" in response.headers.get("content-type", ""):
                yield [await _whole(response)]
                return
            # Until an event arrives, this may be one JSON reply under another content type.
            unframed: list[bytes] = []
            is_stream = False
            async for lines in _lines(response):
                data = [line[5:].strip() for line in lines if line.startswith(b"data:")]
                is_stream = is_stream or bool(data)
                if not is_stream:
                    unframed += lines
                yield [_decoded(event) for event in data if event]
            if not is_stream and (whole := b"\n".join(unframed).strip()).startswith(b"{"):
                yield [_decoded(whole)]

    def address(self, model: str) -> str:
        account = account_of(model)
        if account == "lm_studio":
            return self._settings[_settings.LM_STUDIO_BASE_URL]
        if account not in _ADDRESSES:
            raise MissingError(f"{model} needs an address. Set {account.upper()}_API_BASE.")
        return _ADDRESSES[account]


class CompatibleProvider(_NativeProvider):
    """OpenAI's two protocols: Chat Completions and Responses."""

    name = "openai-compatible"
    _accounts = ("openai", "openrouter", "lm_studio", "hosted_vllm")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._local = LocalServers(settings)

    async def info(self, model: str) -> ModelInfo:
        return await self._local.info(model)

    async def offers(self) -> Sequence[Offer]:
        return await self._local.in_lm_studio()

    def _pinned(self, model: str, dialect: Dialect) -> Dialect:
        chosen: Any = self._settings[_settings.OPENAI_PROTOCOL]
        if chosen == "auto" or account_of(model) != "openai":
            return dialect
        return dialect._replace(protocol=chosen)


class AnthropicProvider(_NativeProvider):
    name = "anthropic"
    _accounts = ("anthropic",)

    def serves(self, model: str) -> bool:
        # LiteLLM knows the ways to sign in that are no API key.
        key = self._settings.raw("ANTHROPIC_API_KEY") or ""
        by_token = key.startswith("sk-ant-oat") or self._settings.raw("ANTHROPIC_AUTH_TOKEN")
        return super().serves(model) and not by_token

    def _pinned(self, model: str, dialect: Dialect) -> Dialect:
        return dialect._replace(protocol="messages")


def _protocol(dialect: Dialect) -> Any:
    """Return the module with the protocol's `url`, `headers`, `body` and `Reader`."""
    return importlib.import_module(f"chimera_providers._{dialect.protocol}")


async def _whole(response: http.Response) -> Any:
    return _decoded(b"\n".join([line async for lines in _lines(response) for line in lines]))


async def _lines(response: http.Response) -> AsyncIterator[list[bytes]]:
    """Yield the lines that have arrived whole."""
    # Split bytes, not text: `splitlines` would also break at U+2028, which JSON allows in a string.
    pending: list[bytes] = []
    size = 0
    async for block in response.body:
        size += len(block)
        if size > _MAX_STREAM_BYTES:
            raise ProviderError(f"the reply passed {_MAX_STREAM_BYTES:,} bytes")
        *ended, rest = block.split(b"\n")
        if ended:
            yield [b"".join([*pending, ended[0]]), *ended[1:]]
            pending = []
        pending.append(rest)
    yield [b"".join(pending)]


def _decoded(data: bytes) -> Any:
    return _errors.decoded(data.decode(errors="replace"))
