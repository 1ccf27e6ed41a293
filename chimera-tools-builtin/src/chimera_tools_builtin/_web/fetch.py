"""One bounded request, checked at every hop."""

from __future__ import annotations

import asyncio
import ssl
import zlib
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from chimera import blocking
from chimera.errors import ChimeraError
from chimera.settings import Settings
from chimera_tools_builtin import _options
from chimera_tools_builtin._web import addresses

MAX_BYTES = 5_000_000
_MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_CONNECT_SECONDS = 10.0
_HEADERS = {"User-Agent": "Chimera", "Accept": "*/*", "Accept-Encoding": "gzip"}


@dataclass(frozen=True)
class Page:
    url: str
    status: int
    media_type: str
    charset: str | None
    body: bytes
    """At most one byte more than `MAX_BYTES`."""
    headers: Mapping[str, str]


@dataclass(frozen=True)
class Rules:
    """How an address that the owner did not choose may be reached."""

    allowed: Sequence[str]
    proxy: str | None

    @classmethod
    def of(cls, settings: Settings) -> Rules:
        return cls(settings[_options.HTTP_ALLOW], settings[_options.HTTP_PROXY])


def get(url: str, rules: Rules, seconds: float) -> Page:
    """Fetch `url` within `seconds` in all, or raise `ChimeraError`."""
    return _bounded(_follow(url, rules), seconds)


def send(request: httpx.Request, rules: Rules | None, seconds: float) -> Page:
    """Send one request, and follow no redirect: it may carry a credential.

    `rules` is None for an address from the owner's settings, which is not checked.
    """
    for name, value in _HEADERS.items():
        request.headers.setdefault(name, value)
    request.read()
    return _bounded(_direct(request) if rules is None else _once(request, rules), seconds)


async def _tls(url: httpx.URL) -> ssl.SSLContext:
    """Loading the certificates costs more than a whole plain request."""
    if url.scheme == "https":
        return await asyncio.to_thread(httpx.create_ssl_context)
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _bounded(work: Coroutine[Any, Any, Page], seconds: float) -> Page:
    try:
        return blocking.wait_for(asyncio.wait_for(work, seconds))
    except TimeoutError:
        raise ChimeraError(f"No complete reply in {seconds:g} s (CHIMERA_HTTP_TIMEOUT).") from None
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ChimeraError(f"Not a valid URL: {error}") from None
    except (httpx.HTTPError, zlib.error) as error:
        raise ChimeraError(f"The request failed: {str(error) or type(error).__name__}") from None


async def _follow(address: str, rules: Rules) -> Page:
    url = httpx.URL(address)
    for _ in range(_MAX_REDIRECTS + 1):
        page = await _once(httpx.Request("GET", url, headers=_HEADERS), rules)
        if page.status not in _REDIRECTS or "location" not in page.headers:
            return page
        url = url.join(page.headers["location"])
    raise ChimeraError(f"More than {_MAX_REDIRECTS} redirects.")


async def _once(request: httpx.Request, rules: Rules) -> Page:
    tls = await _tls(request.url)
    if rules.proxy and await addresses.is_for_proxy(*_place(request.url), rules.allowed):
        async with httpx.AsyncHTTPTransport(verify=tls, proxy=rules.proxy) as transport:
            return await _page(request.url, await transport.handle_async_request(request))
    # A bare transport has no proxy, cookies or .netrc, and a new one reuses no connection
    # whose certificate was checked for another name.
    async with httpx.AsyncHTTPTransport(verify=tls) as transport:
        return await _page(request.url, await _send(transport, request, rules.allowed))


async def _direct(request: httpx.Request) -> Page:
    tls = await _tls(request.url)
    proxied = request.url.host not in ("localhost", "127.0.0.1", "::1")
    async with httpx.AsyncClient(verify=tls, trust_env=proxied, timeout=None) as client:
        return await _page(request.url, await client.send(request, stream=True))


async def _page(url: httpx.URL, response: httpx.Response) -> Page:
    headers = response.headers
    media_type = headers.get("content-type", "").split(";")[0].strip().lower()
    body = b"" if response.has_redirect_location else await _body(response)
    await response.aclose()
    return Page(
        str(url), response.status_code, media_type, response.charset_encoding, body, headers
    )


def _place(url: httpx.URL) -> tuple[str, int]:
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 65536:
        raise ChimeraError("Give a full http:// or https:// address.")
    if "%" in url.host:
        raise ChimeraError(f"{url.host} is not a valid host.")
    if url.userinfo:
        raise ChimeraError("An address with a user name or password is not fetched.")
    return url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)


async def _send(
    transport: httpx.AsyncHTTPTransport, given: httpx.Request, allowed: Sequence[str]
) -> httpx.Response:
    url, (host, port) = given.url, _place(given.url)
    failure: httpx.HTTPError = httpx.ConnectError(f"{host} has no address")
    for address in await addresses.permitted(host, port, allowed):
        request = httpx.Request(
            given.method,
            url.copy_with(host=address),
            headers=given.headers,
            content=given.content,
            extensions={"sni_hostname": host, "timeout": {"connect": _CONNECT_SECONDS}},
        )
        try:
            return await transport.handle_async_request(request)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            failure = error
    raise failure


async def _body(response: httpx.Response) -> bytes:
    coding = response.headers.get("content-encoding", "identity").lower()
    if coding not in ("identity", "", "gzip", "x-gzip", "deflate"):
        raise ChimeraError("The reply is compressed in a way that was not asked for.")
    # Inflated here, because httpx would inflate a small bomb whole.
    inflater = None if coding in ("identity", "") else zlib.decompressobj(zlib.MAX_WBITS | 32)
    body = bytearray()
    async for chunk in response.aiter_raw():
        room = MAX_BYTES + 1 - len(body)
        body += inflater.decompress(chunk, room) if inflater else chunk[:room]
        if len(body) > MAX_BYTES or (inflater and inflater.eof):
            break
    return bytes(body)
