"""The two sides of a transport under test: its platform, and the gateway."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import pytest

from chimera.transports import Button, Inbox, Incoming, Sender, WebRequest, WebResponse

_T = TypeVar("_T")


async def until(condition: Callable[[], _T | None], seconds: float = 30) -> _T:
    """Wait for a true value and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"it did not happen within {seconds:g} s"
        await asyncio.sleep(0.02)
    return value


@dataclass(frozen=True)
class Post:
    """A message that the platform accepted, as its reader sees it."""

    chat_id: str
    text: str
    """Without markup, and without characters of no width."""
    reply_to: str = ""
    buttons: Sequence[Button] = ()
    pings: bool = False
    previews: bool = False
    """The platform would fetch a link in it."""


class Platform(ABC):
    """A stand-in on loopback. It refuses what the real one would, such as a long message.

    Leave out a method for what your platform does not have, and its tests are skipped.
    """

    env: Mapping[str, str]
    """The settings that lead the transport here, and nowhere else."""
    person: str
    """The `Sender.id` of whoever speaks."""
    chat: str
    """The id of that person's direct chat."""
    mentions: str = "@everyone"
    """Text that would ping somebody, if it were sent with no care."""
    posts: list[Post]
    typing: int = 0
    """How many typing indicators were shown."""
    webhook: Callable[[WebRequest], Awaitable[WebResponse]]
    """The suite sets this, for a platform that calls the gateway."""

    @abstractmethod
    async def say(self, text: str) -> None:
        """Have the person write in the direct chat. Deliver it as persistently as the real one."""

    async def say_in_group(self, text: str, *, mention: bool) -> str:
        """Have the person write in a group, maybe after the bot's name, and return its id."""
        pytest.skip("the platform has no groups")

    async def say_with_file(self, text: str, name: str, media_type: str, content: bytes) -> None:
        """Have the person send a document."""
        pytest.skip("the platform has no files")

    async def make_noise(self) -> None:
        """Deliver all that is no person's message: the bot's own, other bots', receipts."""
        pytest.skip("the platform delivers only messages")

    async def redeliver(self) -> None:
        """Deliver the last message again."""
        pytest.skip("the platform delivers once")

    async def press(self, post: Post, button: Button) -> str:
        """Have the person press a button, and return what they are then shown."""
        pytest.skip("the platform has no buttons")

    def throttle(self) -> None:
        """Reach the rate limit. Fail the test if the transport comes back too soon."""
        pytest.skip("the platform has no rate limit")

    def revoke(self) -> None:
        """Refuse the credentials from now on."""
        pytest.skip("the platform has no credentials")

    async def disconnect(self) -> None:
        """Cut the connection that messages arrive on, and return once there is a new one."""
        pytest.skip("the platform keeps no connection")


class RecordingInbox(Inbox):
    """Keeps all that it is given, repeats too."""

    def __init__(self) -> None:
        self.messages: list[Incoming] = []
        self.presses: list[tuple[str, Sender, str]] = []
        self.warnings: list[str] = []
        self.identities: list[str] = []
        self.failures = 0
        """So many further deliveries raise, as when the database is away."""

    async def deliver(self, message: Incoming) -> None:
        if self.failures:
            self.failures -= 1
            raise RuntimeError("the message could not be stored")
        self.messages.append(message)

    async def press(self, chat_id: str, sender: Sender, value: str) -> str:
        self.presses.append((chat_id, sender, value))
        return "Noted."

    def connected(self, identity: str = "") -> None:
        self.identities.append(identity)

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    async def first(self, count: int = 1) -> list[Incoming]:
        """Wait for so many messages, and return all that have come."""
        await until(lambda: len(self.messages) >= count)
        return self.messages
