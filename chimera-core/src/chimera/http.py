"""HTTP for providers: clients, look-ups, and the meaning of an error."""

from __future__ import annotations

import re
import ssl
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from chimera import _text
from chimera.providers import Failure, ProviderError

if TYPE_CHECKING:
    import httpx

_MAX_IDLE = 64
_OVERFLOW = re.compile(
    r"context.{0,12}(length|window|size)|prompt is too long|too many tokens|maximum.{0,20}tokens",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient.(quota|credit|balance)|credit balance", re.IGNORECASE)
_BY_STATUS: dict[int, Failure] = {
    401: "key",
    402: "key",
    403: "key",
    404: "model",
    408: "transient",
    409: "transient",
    413: "context",
    429: "rate_limit",
}


@cache
def _tls(needed: bool) -> ssl.SSLContext:
    import httpx

    # Loading the certificates costs more than a whole plain call.
    return httpx.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@lru_cache(maxsize=64)
def _parsed(url: str) -> httpx.URL:
    import httpx

    return httpx.URL(url)


def _new_client(url: str) -> httpx.AsyncClient:
    import httpx

    address = urlsplit(url)
    on_this_machine = address.hostname in ("localhost", "127.0.0.1", "::1")
    return httpx.AsyncClient(verify=_tls(address.scheme == "https"), trust_env=not on_this_machine)


class Connections:
    """Lends a client to one call at a time: httpx's own pool is quadratic in its width."""

    def __init__(self) -> None:
        self._idle: defaultdict[str, list[httpx.AsyncClient]] = defaultdict(list)

    @asynccontextmanager
    async def to(self, base: str) -> AsyncIterator[httpx.AsyncClient]:
        idle = self._idle[base]
        client = idle.pop() if idle else _new_client(base)
        try:
            yield client
        finally:
            if len(idle) < _MAX_IDLE:
                idle.append(client)
            else:
                await client.aclose()

    @asynccontextmanager
    async def post(
        self, url: str, content: str, headers: Mapping[str, str], timeout: float
    ) -> AsyncIterator[httpx.Response]:
        """Send a body and yield the streaming response, without cookies or redirects."""
        import httpx

        silence = timeout or None
        limits = {"connect": 15.0, "read": silence, "write": silence, "pool": None}
        request = httpx.Request(
            "POST", _parsed(url), content=content, headers=headers, extensions={"timeout": limits}
        )
        async with self.to(url) as client:
            # The client's own `send` costs as much again as the transport beneath it.
            response = await client._transport_for_url(request.url).handle_async_request(request)
            try:
                yield response
            finally:
                await response.aclose()

    async def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                await idle.pop().aclose()


async def look_up(url: str, timeout: float = 2.0) -> dict[str, Any]:
    """Return the JSON object at `url`, or an empty one if anything is in the way."""
    import httpx

    try:
        async with _new_client(url) as client:
            found = (await client.get(url, timeout=timeout)).raise_for_status().json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def failure(status: object, detail: object, headers: Mapping[str, str]) -> ProviderError:
    """Classify an HTTP status, or the code of an error inside a stream."""
    code = int(str(status)) if str(status).isdecimal() else 0
    text = _describe(detail)
    kind = _BY_STATUS.get(code, "request" if 300 <= code < 500 else "transient")
    if _NO_CREDIT.search(str(detail)):
        kind = "key"
    elif (kind == "request" or not code) and _OVERFLOW.search(str(detail)):
        kind = "context"
    prefix = f"HTTP {code}: " if code else ""
    return ProviderError(prefix + _text.one_line(text, 400), kind, retry_after=_wait(headers))


def _describe(detail: object) -> str:
    if isinstance(detail, list) and detail:
        return _describe(detail[0])
    if isinstance(detail, dict):
        inner = detail.get("error") or detail.get("message") or detail.get("detail")
        return _describe(inner) if inner else str(detail)
    return str(detail) or "no explanation"


def _wait(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    from email.utils import parsedate_to_datetime

    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
