"""Reading the Bot API's messages."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from chimera.transports import Attachment, Incoming, Quote, Sender

_FILES = {
    "document": "",
    "voice": "audio/ogg",
    "audio": "audio/mpeg",
    "video": "video/mp4",
    "video_note": "video/mp4",
}


def sender(user: Mapping[str, Any]) -> Sender:
    return Sender(
        str(user["id"]), f"{user.get('first_name', '')} {user.get('last_name', '')}".strip()
    )


def incoming(message: Mapping[str, Any], me: Mapping[str, Any]) -> Incoming | None:
    """Return None for what no person said to this bot."""
    user, name = message.get("from"), me["username"]
    # What is posted in the name of a chat comes from an account that everyone shares.
    if not user or user.get("is_bot") or "sender_chat" in message:
        return None
    typed, files, quotes = _text(message), _attachments(message), _answered(message, me)
    if "forward_origin" in message:
        typed, files, quotes = "", [], [_quote(message, user["id"], me, forwarded=True)]
    if (command := re.match(r"/\w+@(\w+)", typed)) and command[1].lower() != name.lower():
        return None
    text, mentions = re.subn(rf"(?i)(^/\w+|(?<!\w))@{re.escape(name)}\b", r"\1", typed)
    if not (typed or files or any(q.forwarded and (q.text or q.attachments) for q in quotes)):
        return None
    answered = message.get("reply_to_message", {}).get("from", {})
    return Incoming(
        id=str(message["message_id"]),
        chat_id=str(message["chat"]["id"]),
        sender=sender(user),
        text=text.strip(),
        attachments=files,
        reply_to=str(message["message_thread_id"]) if message.get("is_topic_message") else "",
        direct=message["chat"]["type"] == "private",
        mentioned=bool(mentions) or answered.get("id") == me["id"],
        quotes=quotes,
    )


def _text(message: Mapping[str, Any]) -> str:
    return message.get("text") or message.get("caption") or ""


def _answered(message: Mapping[str, Any], me: Mapping[str, Any]) -> list[Quote]:
    """Return the message that this one answers, or the part of it that the sender chose."""
    other = message.get("reply_to_message") or message.get("external_reply")
    if not other:
        return []
    quote = _quote(other, message["from"]["id"], me, forwarded=False)
    if part := message.get("quote"):
        quote = replace(quote, text=part["text"])
    # In a forum, every message answers the empty one that opened its topic.
    return [quote] if quote.text or quote.attachments else []


def _quote(
    message: Mapping[str, Any], speaker: int, me: Mapping[str, Any], *, forwarded: bool
) -> Quote:
    quote = Quote(text=_text(message), attachments=_attachments(message), forwarded=forwarded)
    origin = message.get("forward_origin") or message.get("origin")
    user = origin.get("sender_user") if origin else message.get("from")
    if not user:
        place = origin or message
        chat = place.get("chat") or place.get("sender_chat") or {}
        return replace(quote, author=place.get("sender_user_name") or chat.get("title", ""))
    if user["id"] == me["id"]:
        return replace(quote, by="bot")
    if user["id"] == speaker and "via_bot" not in message:
        return replace(quote, by="sender")
    return replace(quote, author=sender(user).name)


def _attachments(message: Mapping[str, Any]) -> list[Attachment]:
    files = [(message[kind], usual) for kind, usual in _FILES.items() if kind in message]
    if sizes := message.get("photo"):
        files.append((max(sizes, key=lambda size: size["width"]), "image/jpeg"))
    return [
        Attachment(
            reference=file["file_id"],
            name=file.get("file_name", ""),
            media_type=file.get("mime_type", usual),
            size=file.get("file_size"),
            voice=file is message.get("voice"),
            seconds=file.get("duration"),
        )
        for file, usual in files
    ]
