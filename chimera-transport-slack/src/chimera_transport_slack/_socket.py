"""slack-sdk's Socket Mode client, made to give envelopes in order and to leave retries to us."""

from __future__ import annotations

import asyncio
import json
from typing import Any

from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient

_CHECK_SECONDS = 1.0


class Socket(SocketModeClient):
    def __init__(self, app_token: str, web: AsyncWebClient, address: str) -> None:
        super().__init__(app_token, web.logger, web, auto_reconnect_enabled=False)
        self.wss_uri = address
        self._received: asyncio.Queue[str] = asyncio.Queue()

    async def enqueue_message(self, message: str) -> None:
        # The client would run each in a task of its own, and swallow its errors.
        self._received.put_nowait(message)

    async def receive(self) -> Any:
        """Return the next envelope, or None once the connection is lost."""
        while True:
            try:
                async with asyncio.timeout(_CHECK_SECONDS):
                    return json.loads(await self._received.get())
            except TimeoutError:
                if not await self.is_connected():
                    return None
