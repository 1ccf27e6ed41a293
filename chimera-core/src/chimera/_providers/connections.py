"""HTTP clients for the providers."""

from __future__ import annotations

import ssl
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import httpx

_MAX_IDLE = 64


@cache
def _tls(needed: bool) -> ssl.SSLContext:
    import httpx

    # Loading the certificates costs more than a whole plain call.
    return httpx.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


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
