"""What happens when a platform's message arrives: access, de-duplication and urgent commands."""

from __future__ import annotations

from contextlib import suppress

from chimera import cli
from chimera.transports import Inbox, Incoming, Sender, Transport
from chimera_server._access import Access, Role, display_name
from chimera_server._answering import Answering
from chimera_server._backlog import Backlog, Entry
from chimera_server._chat_commands import urgent_command
from chimera_server._chats import Chats, chat_key
from chimera_server._limits import Rates
from chimera_server._questions import ANSWERS
from chimera_server._voice import Voice
from chimera_server._web import Refusal


class PlatformInbox(Inbox):
    def __init__(self, chats: Chats, transport: Transport) -> None:
        self.transport = transport
        self.voice = Voice(chats.runtime, transport)
        self.access = Access(chats.runtime, transport.name)
        self.backlog = Backlog(chats.runtime, transport.name)
        self.answering = Answering(chats, self.voice, self.access, self.backlog)
        self.online = False
        self._chats = chats
        self._complaints = Rates(1)

    def connected(self, identity: str = "") -> None:
        if not self.online:
            self.voice.log(f"connected as {identity}." if identity else "ready.", "success")
        self.online = True

    def warn(self, text: str) -> None:
        self.voice.log(text, "warning")

    async def deliver(self, message: Incoming) -> None:
        if not (message.text.strip() or message.attachments or _forwards(message)):
            return
        role = await self.access.role(message.sender, message.chat_id)
        if role is Role.STRANGER:
            await self._meet(message)
        elif command := urgent_command(message.text):
            if entry := await self.backlog.claim(message, "done"):
                self.voice.say_soon(message, await self._obey(entry.chat, role, *command))
        elif entry := await self.backlog.claim(message, "waiting"):
            self._admit(entry, message)

    async def press(self, chat_id: str, sender: Sender, value: str) -> str:
        word, _, code = value.partition(":")
        if word not in ANSWERS:
            return "That button is not in use."
        role = await self.access.role(sender, chat_id)
        return await self._obey(chat_key(self.transport.name, chat_id), role, word, code)

    async def close(self) -> None:
        await self.voice.close()
        with suppress(Exception):  # The lease lapses by itself.
            await self.backlog.release()

    async def _meet(self, message: Incoming) -> None:
        sender = message.sender
        if (message.direct or message.mentioned) and (code := await self.access.invite(sender)):
            await self.backlog.claim(message, "done")
            await self.access.note(message)
            who = f"{display_name(sender)} ({cli.one_line(sender.id, 80)})".strip()
            self.voice.log(f"{who} asks to talk. To agree: chimera serve pair {code}", "info")
            text = "I only talk to people whom my owner lets in. Within the hour, they can run:"
            self.voice.say_soon(message, f"{text}\n`chimera serve pair {code}`")

    async def _obey(self, chat: str, role: Role, name: str, argument: str) -> str:
        if name == "stop":
            return "Stopped." if await self.answering.stop(chat) else "Nothing is running."
        return await self._chats.urgent(chat, name, argument, owner=role >= Role.OWNER)

    def _admit(self, entry: Entry, message: Incoming) -> None:
        if self._chats.turns.draining:  # It stays in the backlog for the next gateway.
            return
        try:
            self._chats.admit(entry.chat)
        except Refusal as refusal:
            self.answering.drop(entry)
            with suppress(Refusal):  # Once a minute: a flood must not be answered by a flood.
                self._complaints.take(entry.chat)
                self.voice.say_soon(message, str(refusal))
        else:
            self.answering.start(entry)


def _forwards(message: Incoming) -> bool:
    return any(quote.forwarded for quote in message.quotes)
