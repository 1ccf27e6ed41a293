"""The contract for chat platforms.

A transport speaks one platform's protocol and nothing else. The gateway decides who may talk,
drops redeliveries, runs the turns, puts the questions and reconnects.
"""

from __future__ import annotations

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from chimera.errors import ChimeraError
from chimera.hookspecs import Contribution
from chimera.settings import Setting, items

_TRIES = 6
_QUICK_CHARACTERS = 4000
_LONGEST_WAIT = 300.0


class TransportError(ChimeraError):
    """The platform refused or could not be reached. The message must hold no token.

    `fatal` means that only the user can mend it, as with a bad token: say how. `retry_after` means
    that the request had no effect, and may be made again after so many seconds.
    """

    def __init__(
        self, message: str, *, fatal: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.fatal = fatal
        self.retry_after = retry_after


@dataclass(frozen=True)
class Sender:
    id: str
    """The platform's permanent id for the person, never a name that they can choose."""
    name: str = ""
    """Only for display."""
    other_ids: Sequence[str] = ()
    """Further ids that the platform vouches for, such as a phone number beside a UUID."""


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """A file that is fetched, by `Transport.download`, only if its sender may talk."""

    reference: str
    """What `download` needs, such as a file id. It is stored, so it holds no token."""
    name: str = ""
    media_type: str = ""
    size: int | None = None
    voice: bool = False
    """A voice note, which stands for its author's words. Any other recording is only data."""
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class Quote:
    """Another message, which this one answers or forwards."""

    text: str = ""
    attachments: Sequence[Attachment] = ()
    by: Literal["sender", "bot", "other"] = "other"
    """Who wrote it. Unless the platform vouches for that, it is "other"."""
    author: str = ""
    """Only for display."""
    forwarded: bool = False


@dataclass(frozen=True)
class OutgoingFile:
    name: str
    media_type: str
    content: bytes


@dataclass(frozen=True, kw_only=True)
class Incoming:
    """A person's message. A transport leaves out its own, and those of other bots."""

    id: str
    """Unique within the chat, and the same in every redelivery."""
    chat_id: str
    """Each chat has its own thread and memory. `Transport.send` accepts it."""
    sender: Sender
    text: str = ""
    """As typed, without the bot's own mention: `/new@bot` arrives as `/new`."""
    attachments: Sequence[Attachment] = ()
    reply_to: str = ""
    """Where in the chat the answer belongs, such as a Slack thread. It is passed to `post`."""
    direct: bool = True
    """False in a group or channel."""
    mentioned: bool = False
    """It names the bot or replies to it. Without that, a stranger in a group is just ignored."""
    quotes: Sequence[Quote] = ()
    """What it answers or forwards. Nothing of those belongs in `text` or `attachments`."""


@dataclass(frozen=True)
class Button:
    label: str
    """At most 20 characters."""
    value: str
    """At most 32 ASCII characters. A press hands it to `Inbox.press`."""


@dataclass(frozen=True, kw_only=True)
class WebRequest:
    method: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    """With names in lower case."""
    body: bytes = b""


@dataclass(frozen=True)
class WebResponse:
    status: int = 200
    text: str = ""


class Inbox(ABC):
    """The gateway, as a transport sees it. No method waits for a turn."""

    @abstractmethod
    async def deliver(self, message: Incoming) -> None:
        """Hand over a message, in order of arrival, and acknowledge it once this has returned.

        It is then stored. If this raises, leave it unacknowledged. A repeat is harmless.
        """

    @abstractmethod
    async def press(self, chat_id: str, sender: Sender, value: str) -> str:
        """Report a pressed button. Returns a line for the presser, to show if the platform can."""

    @abstractmethod
    def connected(self, identity: str = "") -> None:
        """Say that messages can now arrive, and as whom, such as "@my_bot"."""

    @abstractmethod
    def warn(self, text: str) -> None:
        """Tell the operator of trouble that does not end the connection."""


class Transport(Contribution, ABC):
    """One chat platform. Sending must work without `listen`, as in a cron job.

    List `access_settings(name)` and `me_setting(name)` on the `chimera_settings` hook.
    """

    hook = "transports"
    automatic: bool = False
    """It starts without a flag, whenever nothing is `missing`."""
    has_buttons: bool = False
    writes_to_people: bool = False
    """A person's id is also the id of the direct chat with them."""
    typing_seconds: float | None = None
    """How often `typing` must be repeated. None means that once is enough."""
    paths: Sequence[str] = ()
    """Where `webhook` answers GET and POST. The gateway checks no token, Host or Origin there."""

    @abstractmethod
    def missing(self, *, receiving: bool) -> Sequence[str]:
        """Name each setting still needed to send, or to receive too, and where to get it."""

    async def listen(self, inbox: Inbox) -> None:
        """Connect, call `inbox.connected`, and deliver until cancelled.

        When this returns or raises it is called again, with backoff, unless the error is a fatal
        `TransportError`. The default suits a platform that only calls `webhook`.
        """
        inbox.connected()
        await asyncio.Event().wait()

    async def webhook(self, request: WebRequest, inbox: Inbox) -> WebResponse:
        """Answer a request to one of `paths`. Anyone can send one: verify its signature first."""
        return WebResponse(404, "Not found.")

    @abstractmethod
    def parts(self, text: str) -> Sequence[str]:
        """Turn Markdown into messages for `post`, each well formed and within the limit.

        `chimera.markup.Dialect` does it for any markup.
        """

    @abstractmethod
    async def post(
        self, chat_id: str, part: str, *, reply_to: str = "", buttons: Sequence[Button] = ()
    ) -> None:
        """Send one of `parts` so that it pings nobody, or raise `TransportError`.

        Up to three `buttons` come only with `has_buttons`, and with under 500 characters of text.
        """

    async def send(
        self, chat_id: str, text: str, *, reply_to: str = "", buttons: Sequence[Button] = ()
    ) -> None:
        """Post Markdown of any length, in order, waiting out the platform's rate limits."""
        long = len(text) > _QUICK_CHARACTERS  # Splitting it must not delay an acknowledgement.
        parts = await asyncio.to_thread(self.parts, text) if long else self.parts(text)
        for number, part in enumerate(parts, 1):
            last = buttons if number == len(parts) else ()
            await _patiently(partial(self.post, chat_id, part, reply_to=reply_to, buttons=last))

    async def post_file(self, chat_id: str, file: OutgoingFile, *, reply_to: str = "") -> None:
        """Send a file, shown as a picture if it is one, or raise `TransportError`."""
        raise TransportError(f"{self.name} cannot send files.")

    async def send_file(self, chat_id: str, file: OutgoingFile, *, reply_to: str = "") -> None:
        """Post a file, waiting out the platform's rate limits."""
        await _patiently(partial(self.post_file, chat_id, file, reply_to=reply_to))

    async def typing(self, message: Incoming) -> None:
        """Show that an answer to `message` is being written. A failure here is ignored."""

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        """Return a file's bytes, or raise `TransportError` as soon as they exceed `limit`."""
        raise TransportError(f"{self.name} cannot fetch attachments.")

    async def close(self) -> None:
        """Release the connections. Whoever used the transport calls it, after `listen` ends."""


def access_settings(platform: str) -> tuple[Setting[tuple[str, ...]], Setting[tuple[str, ...]]]:
    """Return `CHIMERA_<PLATFORM>_ALLOW` and `CHIMERA_<PLATFORM>_OWNERS`, for the gateway."""
    prefix = _prefix(platform)
    allow = f"Ids of the people and chats that may talk on {platform}, or * for everyone."
    owners = "Ids of the people who answer approvals. By default, all who are listed or paired."
    return (
        Setting(f"{prefix}_ALLOW", items, (), allow),
        Setting(f"{prefix}_OWNERS", items, (), owners),
    )


def me_setting(platform: str) -> Setting[tuple[str, ...]]:
    """Return `CHIMERA_<PLATFORM>_ME`, for the gateway."""
    help = f"Your own ids on {platform}. Your direct chats there have the terminal's memory."
    return Setting(f"{_prefix(platform)}_ME", items, (), help)


def _prefix(platform: str) -> str:
    return "CHIMERA_" + re.sub(r"\W", "_", platform).upper()


async def _patiently(post: Callable[[], Awaitable[None]]) -> None:
    for tries_left in reversed(range(_TRIES)):
        try:
            await post()
            return
        except TransportError as error:
            wait = error.retry_after
            if wait is None or wait > _LONGEST_WAIT or not tries_left:
                raise
        await asyncio.sleep(wait)
