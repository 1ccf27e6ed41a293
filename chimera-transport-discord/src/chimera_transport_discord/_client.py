"""Everything that needs discord.py, which is slow to import."""

from __future__ import annotations

import asyncio
import io
import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from chimera.transports import (
    Attachment,
    Button,
    Inbox,
    Incoming,
    OutgoingFile,
    Quote,
    Sender,
    TransportError,
)

_LONGEST_WAIT = 30.0
_SPARE_SESSIONS = 10

# Its records have tracebacks, and warn of voice support. `Listener` passes on those that matter.
_library_log = logging.getLogger("discord")
_library_log.propagate = False
_library_log.addHandler(logging.NullHandler())


class Client(discord.Client):
    def __init__(self, api_url: str) -> None:
        Route.BASE = api_url  # discord.py has no other way to set it.
        super().__init__(
            intents=discord.Intents(guilds=True, messages=True, message_content=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            max_ratelimit_timeout=_LONGEST_WAIT,
        )

    async def post(self, channel: int, text: str, buttons: Sequence[Button]) -> None:
        view = discord.ui.View()
        for button in buttons:
            view.add_item(discord.ui.Button(label=button.label, custom_id=button.value))
        view.stop()  # Presses reach `on_interaction`, so the library need not keep it.
        await self.get_partial_messageable(channel).send(text, view=view, suppress_embeds=True)

    async def post_file(self, channel: int, file: OutgoingFile) -> None:
        upload = discord.File(io.BytesIO(file.content), file.name)
        await self.get_partial_messageable(channel).send(file=upload)


class Listener(Client):
    def __init__(self, api_url: str, inbox: Inbox) -> None:
        super().__init__(api_url)
        self._inbox = inbox
        self._arrived: asyncio.Queue[Incoming | None] = asyncio.Queue()

    async def listen(self, deliver: Callable[[Incoming], Awaitable[None]]) -> None:
        """Deliver until the session ends. The library resumes a dropped one, missing nothing."""
        _, address, sessions = await self.http.get_bot_gateway()
        if sessions["remaining"] < _SPARE_SESSIONS:  # Discord resets the token of a bot at zero.
            wait = sessions["reset_after"] / 1000
            raise TransportError("The bot has used up today's sessions.", retry_after=wait)
        DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(address)
        warnings = _Warnings(self._inbox)
        _library_log.addHandler(warnings)
        connection = asyncio.create_task(self.connect())
        connection.add_done_callback(lambda _: self._arrived.put_nowait(None))
        try:
            while message := await self._arrived.get():
                await deliver(message)
            if self.ws is None and connection.exception():  # The library trips over this case.
                raise TransportError("Discord's gateway cannot be reached.")
            connection.result()
        finally:
            _library_log.removeHandler(warnings)
            connection.cancel()
            await asyncio.gather(connection, return_exceptions=True)

    async def on_connect(self) -> None:
        self._inbox.connected(f"@{self.user.name}" if self.user else "")

    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot or message.is_system() or not self.user:
            return
        # Discord also offers the bot's own role under the bot's name.
        role = message.guild and message.guild.self_role
        names = f"!?{self.user.id}" + (f"|&{role.id}" if role else "")
        text, mentions = re.subn(f"<@(?:{names})>", "", message.content)
        answered = getattr(message.reference and message.reference.resolved, "author", None)
        incoming = Incoming(
            id=str(message.id),
            chat_id=str(message.channel.id),
            sender=Sender(str(message.author.id), message.author.display_name),
            text=text.strip(),
            attachments=_attachments(message),
            direct=message.channel.type is discord.ChannelType.private,
            mentioned=bool(mentions) or answered == self.user,
            quotes=_quotes(message, self.user.id),
        )
        self._arrived.put_nowait(incoming)

    async def on_interaction(self, interaction: discord.Interaction[Any]) -> None:
        if interaction.type is not discord.InteractionType.component:
            return
        sender = Sender(str(interaction.user.id), interaction.user.display_name)
        value = str(dict(interaction.data or {}).get("custom_id", ""))
        line = await self._inbox.press(str(interaction.channel_id), sender, value)
        with suppress(discord.HTTPException):  # The press has counted, even if this is too late.
            await interaction.response.send_message(line, ephemeral=True)


def _attachments(message: discord.Message | discord.MessageSnapshot) -> list[Attachment]:
    return [
        Attachment(
            reference=file.url,
            name=file.filename,
            media_type=(file.content_type or "").partition(";")[0],
            size=file.size,
            voice=file.is_voice_message(),
            seconds=file.duration,
        )
        for file in message.attachments
    ]


def _quotes(message: discord.Message, me: int) -> list[Quote]:
    """Discord does not say who wrote a forwarded message."""
    if message.message_snapshots:
        return [
            Quote(text=each.content, attachments=_attachments(each), forwarded=True)
            for each in message.message_snapshots
        ]
    answered = message.reference and message.reference.resolved
    if not isinstance(answered, discord.Message):
        return []
    if answered.message_snapshots:
        return [replace(quote, forwarded=False) for quote in _quotes(answered, me)]
    quote = Quote(text=answered.content, attachments=_attachments(answered))
    if answered.author.id == me:
        return [replace(quote, by="bot")]
    if answered.author.id == message.author.id:
        return [replace(quote, by="sender")]
    return [replace(quote, author=answered.author.display_name)]


class _Warnings(logging.Handler):
    def __init__(self, inbox: Inbox) -> None:
        super().__init__(logging.ERROR)
        self._inbox, self._loop = inbox, asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]}" if record.exc_info else ""
        self._loop.call_soon_threadsafe(self._inbox.warn, record.getMessage() + cause)
