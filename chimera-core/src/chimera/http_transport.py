"""What transports over HTTP share: settings, requests, downloads and errors without tokens."""

from __future__ import annotations

import asyncio
from abc import ABC
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from chimera.errors import UsageError
from chimera.http import Connections
from chimera.text import one_line
from chimera.transports import Inbox, Incoming, Transport, TransportError

if TYPE_CHECKING:
    import httpx

    from chimera.settings import Setting, Settings

_RETRY_SECONDS = 1.0


class HttpTransport(Transport, ABC):
    """Set `to_send` and `to_receive`. Each setting's help says where to get its value."""

    to_send: Sequence[Setting[str]] = ()
    to_receive: Sequence[Setting[str]] = ()
    """What receiving needs beside `to_send`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._connections = Connections()

    def missing(self, *, receiving: bool) -> Sequence[str]:
        steps = []
        for setting in (*self.to_send, *(self.to_receive if receiving else ())):
            try:
                if not self.settings[setting]:
                    steps.append(f"{setting.name}: {setting.help}")
            except UsageError as error:  # One platform's typo must not stop the others.
                steps.append(str(error))
        return steps

    def error(
        self, text: str, *, fatal: bool = False, retry_after: float | None = None
    ) -> TransportError:
        """Return an error of one line, with every configured secret masked."""
        shown = one_line(self.settings.redact(text), 500)
        return TransportError(shown, fatal=fatal, retry_after=retry_after)

    async def request(
        self, method: str, url: str, *, timeout: float = 30.0, **options: Any
    ) -> tuple[int, Any]:
        """Return the status and the JSON of the answer. `options` are those of httpx."""
        async with self._client(url) as client:
            response = await client.request(method, url, timeout=timeout, **options)
        try:
            return response.status_code, response.json() if response.content else {}
        except ValueError:
            raise self.error(
                f"{urlsplit(url).hostname} answered HTTP {response.status_code}, and not in JSON."
            ) from None

    async def fetch(self, url: str, limit: int, headers: Mapping[str, str] | None = None) -> bytes:
        """Return a file of at most `limit` bytes. No redirect is followed."""
        content = bytearray()
        async with (
            self._client(url) as client,
            client.stream("GET", url, headers=headers, timeout=60) as response,
        ):
            if response.status_code != 200:
                raise self.error(f"The file could not be fetched: HTTP {response.status_code}.")
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > limit:
                    raise self.error(f"The file is larger than the limit of {limit:,} bytes.")
        return bytes(content)

    async def hand_over(self, inbox: Inbox, message: Incoming) -> None:
        """Deliver a message that the platform will never send again, waiting for a failing inbox.

        Ending `listen` instead would lose it, and all that came before the next connection.
        """
        warned = False
        while True:
            try:
                return await inbox.deliver(message)
            except Exception as error:
                if not warned:
                    inbox.warn(f"a message could not be stored, and is kept until it can: {error}")
                warned = True
            await asyncio.sleep(_RETRY_SECONDS)

    async def close(self) -> None:
        await self._connections.close()

    @asynccontextmanager
    async def _client(self, url: str) -> AsyncIterator[httpx.AsyncClient]:
        import httpx

        # Only the host is ever named, since the path can hold a token.
        host = self.name
        try:
            address = urlsplit(url)
            host = address.hostname or host
            async with self._connections.to(f"{address.scheme}://{address.netloc}") as client:
                yield client
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            text = f"{host} cannot be reached: {str(error) or 'no answer'}"
            raise self.error(text, retry_after=_RETRY_SECONDS) from None
        except (httpx.InvalidURL, httpx.LocalProtocolError, ValueError, OverflowError):
            text = f"A token or address in the settings of {self.name} has a stray character."
            raise self.error(text, fatal=True) from None
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise self.error(f"The request to {host} failed: {cause}") from None
