"""The gateway's settings."""

from __future__ import annotations

from chimera.settings import Setting, count, items, number


def _positive(text: str) -> int:
    if not count(text):
        raise ValueError("use 1 or more")
    return int(text)


TOKEN = Setting(
    "CHIMERA_SERVER_TOKEN",
    str,
    "",
    "The bearer token of `serve`. It is required off loopback.",
    needs_restart=True,
)
MAX_TURNS = Setting(
    "CHIMERA_SERVER_MAX_TURNS",
    _positive,
    5500,
    "The most turns that `serve` holds, running or waiting, before it answers 503.",
    needs_restart=True,
)
RATE = Setting(
    "CHIMERA_SERVER_RATE",
    count,
    60,
    "Messages a minute that `serve` takes for one chat or one webhook; 0 for no limit.",
    needs_restart=True,
)
MAX_BODY = Setting(
    "CHIMERA_SERVER_MAX_BODY",
    _positive,
    10_000_000,
    "The largest request body that `serve` reads, in bytes.",
    needs_restart=True,
)
DRAIN = Setting(
    "CHIMERA_SERVER_DRAIN",
    number,
    30.0,
    "Seconds that running turns get to finish when `serve` is told to stop.",
    needs_restart=True,
)
LEASE = Setting(
    "CHIMERA_SERVER_LEASE",
    _positive,
    15,
    "Seconds of silence from a gateway before another takes over the chat messages that it holds.",
    needs_restart=True,
)
ORIGINS = Setting[tuple[str, ...]](
    "CHIMERA_SERVER_ORIGINS",
    items,
    (),
    "Web pages that may call `serve` with its token, such as https://chat.example.com.",
    needs_restart=True,
)
TRANSCRIBE_MODEL = Setting(
    "CHIMERA_TRANSCRIBE_MODEL",
    str,
    "",
    "The model that writes down voice notes. By default, one that your keys reach.",
)

SETTINGS: tuple[Setting[object], ...] = (
    TOKEN,
    MAX_TURNS,
    RATE,
    MAX_BODY,
    DRAIN,
    LEASE,
    ORIGINS,
    TRANSCRIBE_MODEL,
)
