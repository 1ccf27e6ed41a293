"""Reading what Socket Mode delivers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from chimera.transports import Attachment, Incoming, Sender

_SPOKEN = (None, "file_share", "thread_broadcast")
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}


def from_event(event: Mapping[str, Any], me: str) -> Incoming | None:
    """A mention comes as `message` and as `app_mention`, and has the same id in both."""
    if event.get("type") not in ("message", "app_mention") or event.get("subtype") not in _SPOKEN:
        return None
    if event.get("bot_id") or event.get("user") in (None, me, "USLACKBOT"):
        return None
    text, mentions = re.subn(rf"<@{me}(\|[^>]*)?>", "", event.get("text") or "")
    return Incoming(
        id=event["ts"],
        chat_id=event["channel"],
        sender=Sender(event["user"], event.get("user_profile", {}).get("real_name", "")),
        text=_as_typed(text),
        attachments=[
            Attachment(
                reference=file.get("url_private_download") or file.get("url_private", ""),
                name=file.get("name") or "",
                media_type=file.get("mimetype") or "",
                size=file.get("size"),
            )
            for file in event.get("files", ())
        ],
        reply_to=event.get("thread_ts") or event["ts"],
        direct=event["channel"].startswith("D"),
        mentioned=bool(mentions) or event.get("parent_user_id") == me,
    )


def from_command(command: Mapping[str, Any]) -> Incoming:
    """Slack keeps what begins with a slash, so `/chimera stop` stands for `/stop`."""
    return Incoming(
        id=command["trigger_id"],
        chat_id=command["channel_id"],
        sender=Sender(command["user_id"], command.get("user_name", "")),
        text="/" + (_as_typed(command.get("text", "")).lstrip("/") or "help"),
        direct=command["channel_id"].startswith("D"),
        mentioned=True,
    )


def _as_typed(text: str) -> str:
    text = re.sub(r"<([^<>|]*)(?:\|([^<>]*))?>", _reference, text)
    return re.sub("|".join(_ENTITIES), lambda entity: _ENTITIES[entity[0]], text).strip()


def _reference(found: re.Match[str]) -> str:
    target, label = found[1], found[2]
    if target.startswith(("@", "#", "!")):
        sign = "#" if target[0] == "#" else "@"
        return sign + (label or target[1:]).removeprefix(sign)
    if not label:
        return target
    # Slack makes a link of anything like a domain, such as setup.py.
    return label if re.sub(r"^\w+:/*", "", target) == label else f"{label} ({target})"
