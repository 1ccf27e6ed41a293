"""Reading what Socket Mode delivers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from chimera.transports import Attachment, Incoming, Quote, Sender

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
        attachments=_attachments(event),
        reply_to=event.get("thread_ts") or event["ts"],
        direct=event["channel"].startswith("D"),
        mentioned=bool(mentions) or event.get("parent_user_id") == me,
        quotes=[
            quote(shared, event["user"], me, forwarded=True)
            for shared in event.get("attachments", ())
            if shared.get("is_share") or shared.get("is_msg_unfurl")
        ],
    )


def quote(message: Mapping[str, Any], speaker: str, me: str, *, forwarded: bool) -> Quote:
    """Read a message that was shared, or the one that opened a thread."""
    text = _as_typed(message.get("text") or "")
    found = Quote(text=text, attachments=_attachments(message), forwarded=forwarded)
    author = message.get("author_id") or message.get("user")
    if author == me:
        return replace(found, by="bot")
    if author == speaker:
        return replace(found, by="sender")
    return replace(found, author=message.get("author_name", ""))


def _attachments(message: Mapping[str, Any]) -> list[Attachment]:
    attachments = []
    for file in message.get("files", ()):
        media_type, voice = file.get("mimetype") or "", file.get("subtype") == "slack_audio"
        attachments.append(
            Attachment(
                reference=file.get("url_private_download") or file.get("url_private", ""),
                name=file.get("name") or "",
                # Slack labels some voice clips by their container, as video.
                media_type=media_type.replace("video/", "audio/") if voice else media_type,
                size=file.get("size"),
                voice=voice,
                seconds=(file.get("duration_ms") or 0) / 1000 or None,
            )
        )
    return attachments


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
