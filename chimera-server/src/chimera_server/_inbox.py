"""What happens to a platform's messages: access, de-duplication, the turn and the reply."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal

from chimera import cli
from chimera.events import Notice
from chimera.governance import Question
from chimera.transports import Button, Inbox, Incoming, Sender, Transport
from chimera_server import _attachments
from chimera_server._access import Access, Role, display_name
from chimera_server._backlog import Backlog
from chimera_server._chats import Chats, chat_key, explain, urgent_command
from chimera_server._limits import Rates
from chimera_server._questions import ANSWERS
from chimera_server._web import Refusal

_LABELS = {"no": "No", "yes": "Yes, once", "always": "For this thread"}
_LONGEST_ACTION = 12_000
_PARTING_SECONDS = 5.0
_INTERRUPTED = (
    "I was restarted while working on “{}”, so it may be half done. Ask again to carry on."
)


class PlatformInbox(Inbox):
    def __init__(self, chats: Chats, transport: Transport) -> None:
        self.transport = transport
        self.access = Access(chats.runtime, transport.name)
        self.backlog = Backlog(chats.runtime, transport.name)
        self.online = False
        self._chats, self._runtime = chats, chats.runtime
        self._complaints = Rates(1)
        self._turns: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._errands: set[asyncio.Task[None]] = set()

    def connected(self, identity: str = "") -> None:
        if not self.online:
            self.log(f"connected as {identity}." if identity else "ready.", "success")
        self.online = True

    def warn(self, text: str) -> None:
        self.log(text, "warning")

    def log(self, text: str, level: Literal["info", "success", "warning", "failure"]) -> None:
        self._runtime.emit(
            Notice(self._runtime.settings.redact(f"{self.transport.name}: {text}"), level)
        )

    async def deliver(self, message: Incoming) -> None:
        if not (message.text.strip() or message.attachments):
            return
        role = await self.access.role(message.sender, message.chat_id)
        if role is Role.STRANGER:
            await self._meet(message)
        elif command := urgent_command(message.text):
            if await self.backlog.claim(message, "done"):
                await self._obey(message, role, *command)
        # While draining, it stays in the backlog for the next gateway.
        elif await self.backlog.claim(message, "waiting") and not self._chats.turns.draining:
            await self._admit(message, role)

    async def press(self, chat_id: str, sender: Sender, value: str) -> str:
        word, _, code = value.partition(":")
        if word not in ANSWERS:
            return "That button is not in use."
        owner = await self.access.role(sender, chat_id) is Role.OWNER
        chat = chat_key(self.transport.name, chat_id)
        return await self._chats.urgent(chat, word, code, owner=owner)

    async def tend(self) -> None:
        """Renew the leases, obey a `/stop` that reached another gateway, and adopt orphans."""
        for key in await self.backlog.renew():
            self._cancel(key)
        if self._chats.turns.draining or not self.online:
            return
        for message, state in await self.backlog.adopt():
            role = await self.access.role(message.sender, message.chat_id)
            if role is not Role.STRANGER and state == "waiting":
                self._start(message, role)
                continue
            await self.backlog.finish(message)
            # A turn that had begun may have sent or changed something, so it is not run again.
            if role is not Role.STRANGER and state == "running":
                await self._say(message, _INTERRUPTED.format(cli.one_line(message.text, 60)))

    async def close(self) -> None:
        if self._errands:
            await asyncio.wait(self._errands, timeout=_PARTING_SECONDS)
        for errand in self._errands:
            errand.cancel()
        await asyncio.gather(*self._errands, return_exceptions=True)
        with suppress(Exception):  # The lease lapses by itself.
            await self.backlog.release()

    async def _meet(self, message: Incoming) -> None:
        sender = message.sender
        if (message.direct or message.mentioned) and (code := await self.access.invite(sender)):
            await self.backlog.claim(message, "done")
            who = f"{display_name(sender)} ({cli.one_line(sender.id, 80)})".strip()
            self.log(f"{who} asks to talk. To agree: chimera serve pair {code}", "info")
            text = "I only talk to people whom my owner lets in. Within the hour, they can run:"
            self._soon(self._say(message, f"{text}\n`chimera serve pair {code}`"))

    async def _obey(self, message: Incoming, role: Role, name: str, argument: str) -> None:
        chat = self._chat(message)
        if name != "stop":
            reply = await self._chats.urgent(chat, name, argument, owner=role is Role.OWNER)
        else:
            here = [key for key in self._turns if key[0] == chat]
            for key in here:
                self._cancel(key)
            reply = "Stopped." if await self.backlog.stop(chat) or here else "Nothing is running."
        self._soon(self._say(message, reply))

    async def _admit(self, message: Incoming, role: Role) -> None:
        try:
            self._chats.admit(self._chat(message))
        except Refusal as refusal:
            await self.backlog.finish(message)
            with suppress(Refusal):  # Once a minute: a flood must not be answered by a flood.
                self._complaints.take(message.chat_id)
                self._soon(self._say(message, str(refusal)))
        else:
            self._start(message, role)

    def _start(self, message: Incoming, role: Role) -> None:
        key = (self._chat(message), message.id)
        self._turns[key] = self._chats.enqueue(key[0], partial(self._answer, message, role))
        self._turns[key].add_done_callback(lambda _: self._turns.pop(key))

    def _cancel(self, key: tuple[str, str]) -> None:
        if (turn := self._turns.get(key)) and not turn.cancelling():
            turn.cancel()

    async def _answer(self, message: Incoming, role: Role) -> None:
        # Someone who is alone with the bot and no owner has nobody to approve for them.
        show = None if message.direct and role is not Role.OWNER else partial(self._ask, message)
        try:
            if not await self.backlog.begin(message):
                return
            async with (
                self._typing(message),
                _attachments.unpacked(self._runtime, self.transport, message) as said,
            ):
                reply = await self._chats.answer(self._chat(message), said, show=show)
        except Exception as error:
            reply = explain(self._runtime, error)
        await self._say(message, reply or "Done.")
        try:
            await self.backlog.finish(message)
        except Exception as error:
            self.warn(f"a message could not be marked as answered: {error}")

    async def _ask(self, message: Incoming, question: Question, code: str) -> bool:
        if len(question.action) > _LONGEST_ACTION:  # Nobody can approve what they cannot see.
            await self._say(message, "An action needs approval, but is too long to show in a chat.")
            return False
        shown = f"{question.action}\n\nWhy: {question.reason}"
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", shown)))
        if not await self._say(message, f"May I do this?\n{fence}\n{shown}\n{fence}"):
            return False
        text = (
            f"An owner can answer `/yes {code}`, `/always {code}` (for this thread) or "
            f"`/no {code}`. After {question.timeout:g} seconds of silence, it is refused."
        )
        buttons = [Button(label, f"{word}:{code}") for word, label in _LABELS.items()]
        return await self._say(message, text, buttons if self.transport.has_buttons else ())

    async def _say(self, message: Incoming, text: str, buttons: Sequence[Button] = ()) -> bool:
        text = self._runtime.settings.redact(text)
        try:
            await self.transport.send(
                message.chat_id, text, reply_to=message.reply_to, buttons=buttons
            )
        except Exception as error:
            self.warn(f"a message to {message.chat_id} was not sent: {error}")
            return False
        return True

    @asynccontextmanager
    async def _typing(self, message: Incoming) -> AsyncIterator[None]:
        async def show() -> None:
            while True:
                with suppress(Exception):
                    await self.transport.typing(message)
                if not self.transport.typing_seconds:
                    return
                await asyncio.sleep(self.transport.typing_seconds)

        task = asyncio.create_task(show())
        try:
            yield
        finally:
            task.cancel()

    def _soon(self, errand: Coroutine[Any, Any, Any]) -> None:
        """Send without keeping the transport from acknowledging."""
        task = asyncio.create_task(errand)
        self._errands.add(task)
        task.add_done_callback(self._errands.discard)

    def _chat(self, message: Incoming) -> str:
        return chat_key(self.transport.name, message.chat_id)
