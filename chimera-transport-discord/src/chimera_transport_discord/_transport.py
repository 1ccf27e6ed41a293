"""Discord's gateway in, its REST API out."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from chimera.http_transport import HttpTransport
from chimera.settings import Setting, Settings, url
from chimera.transports import Attachment, Button, Inbox, Incoming, OutgoingFile

if TYPE_CHECKING:
    from chimera_transport_discord._client import Client

TOKEN = Setting(
    "CHIMERA_DISCORD_BOT_TOKEN",
    str,
    "",
    "The token from the Bot page of the Developer Portal.",
    needs_restart=True,
)
API_URL = Setting(
    "CHIMERA_DISCORD_API_URL",
    url,
    "https://discord.com/api/v10",
    "Discord's API.",
    needs_restart=True,
)

_NO_INTENT = (
    "The bot may not read messages. On its Bot page at https://discord.com/developers/applications"
    ", switch on Message Content Intent."
)


class Discord(HttpTransport):
    name = "discord"
    has_buttons = True
    typing_seconds = 8.0
    to_send = (TOKEN,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._sender: Client | None = None
        self._logging_in = asyncio.Lock()

    async def listen(self, inbox: Inbox) -> None:
        from chimera_transport_discord._client import Listener

        with self._explained():
            async with Listener(self.settings[API_URL], inbox) as listener:
                await listener.login(self.settings[TOKEN])
                await listener.listen(partial(self.hand_over, inbox))

    def parts(self, text: str) -> Sequence[str]:
        from chimera_transport_discord._markup import Markdown

        return Markdown(2000).parts(text)

    async def post(
        self, chat_id: str, part: str, *, reply_to: str = "", buttons: Sequence[Button] = ()
    ) -> None:
        channel = self._channel(chat_id)
        with self._explained():
            await (await self._logged_in()).post(channel, part, buttons)

    async def post_file(self, chat_id: str, file: OutgoingFile, *, reply_to: str = "") -> None:
        channel = self._channel(chat_id)
        with self._explained():
            await (await self._logged_in()).post_file(channel, file)

    async def typing(self, message: Incoming) -> None:
        with self._explained():
            await (await self._logged_in()).get_partial_messageable(int(message.chat_id)).typing()

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        return await self.fetch(attachment.reference, limit)

    async def close(self) -> None:
        if self._sender:
            await self._sender.close()
            self._sender = None
        await super().close()

    def _channel(self, chat_id: str) -> int:
        if not (chat_id.isdecimal() and len(chat_id) <= 20):
            raise self.error(f"A Discord chat is a channel's id, in digits, and not {chat_id}.")
        return int(chat_id)

    async def _logged_in(self) -> Client:
        """Return a client for sending, which outlives each of the gateway's sessions."""
        from chimera_transport_discord._client import Client

        async with self._logging_in:
            if not self._sender:
                client = Client(self.settings[API_URL])
                try:
                    await client.login(self.settings[TOKEN])
                except BaseException:
                    await client.close()
                    raise
                self._sender = client
            return self._sender

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import aiohttp
        import discord

        try:
            yield
        except discord.PrivilegedIntentsRequired:
            raise self.error(_NO_INTENT, fatal=True) from None
        except discord.RateLimited as error:
            text = "Discord's rate limit is reached."
            raise self.error(text, retry_after=error.retry_after) from None
        except discord.DiscordException as error:
            closed = error.code if isinstance(error, discord.ConnectionClosed) else 0
            unknown = isinstance(error, discord.HTTPException) and error.status == 401
            if isinstance(error, discord.LoginFailure) or unknown or closed == 4004:
                raise self.error(
                    f"Discord refused {TOKEN.name}. {TOKEN.help}", fatal=True
                ) from None
            raise self.error(f"Discord refused: {error}", fatal=4010 <= closed <= 4014) from None
        except aiohttp.ClientConnectorError as error:
            raise self.error(f"Discord cannot be reached: {error}", retry_after=1) from None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            cause = str(error) or type(error).__name__
            raise self.error(f"The request to Discord failed: {cause}") from None
