"""One bounded GET, checked at every hop."""

from __future__ import annotations

import asyncio
import ssl
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import httpx

from chimera import blocking
from chimera.errors import ChimeraError
from chimera_tools_builtin.web import addresses

MAX_BYTES = 5_000_000
_MAX_REDIRECTS = 10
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


def get(url: str, allowed: Sequence[str], seconds: float) -> Page:
    """Fetch `url` within `seconds` in all, or raise `ChimeraError`."""
    tls = httpx.create_ssl_context()
    try:
        return blocking.wait_for(asyncio.wait_for(_follow(httpx.URL(url), allowed, tls), seconds))
    except TimeoutError:
        raise ChimeraError(f"No complete reply in {seconds:g} s (CHIMERA_HTTP_TIMEOUT).") from None
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ChimeraError(f"Not a valid URL: {error}") from None
    except (httpx.HTTPError, zlib.error) as error:
        raise ChimeraError(f"The request failed: {str(error) or type(error).__name__}") from None


async def _follow(url: httpx.URL, allowed: Sequence[str], tls: ssl.SSLContext) -> Page:
    for _ in range(_MAX_REDIRECTS + 1):
        # A bare transport has no proxy, cookies or .netrc, and a new one reuses no connection
        # whose certificate was checked for another name.
        async with httpx.AsyncHTTPTransport(verify=tls) as transport:
            response = await _send(transport, url, allowed)
            if response.has_redirect_location:
                url = url.join(response.headers["location"])
                continue
            media_type = response.headers.get("content-type", "").split(";")[0].strip().lower()
            body = await _body(response)
            return Page(str(url), response.status_code, media_type, response.charset_encoding, body)
    raise ChimeraError(f"More than {_MAX_REDIRECTS} redirects.")


async def _send(
    transport: httpx.AsyncHTTPTransport, url: httpx.URL, allowed: Sequence[str]
) -> httpx.Response:
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 65536:
        raise ChimeraError("Give a full http:// or https:// address.")
    if "%" in url.host:
        raise ChimeraError(f"{url.host} is not a valid host.")
    if url.userinfo:
        raise ChimeraError("An address with a user name or password is not fetched.")
    host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
    failure: httpx.HTTPError = httpx.ConnectError(f"{host} has no address")
    for address in await addresses.permitted(host, port, allowed):
        request = httpx.Request(
            "GET",
            url.copy_with(host=address),
            headers={**_HEADERS, "Host": url.netloc.decode()},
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
