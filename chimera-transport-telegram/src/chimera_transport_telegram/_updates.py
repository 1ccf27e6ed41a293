"""Reading the Bot API's messages."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from chimera.transports import Attachment, Incoming, Sender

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
    typed = message.get("text") or message.get("caption") or ""
    if (command := re.match(r"/\w+@(\w+)", typed)) and command[1].lower() != name.lower():
        return None
    text, mentions = re.subn(rf"(?i)(^/\w+|(?<!\w))@{re.escape(name)}\b", r"\1", typed)
    text, files = text.strip(), _attachments(message)
    if not (text or files):
        return None
    answered = message.get("reply_to_message", {}).get("from", {})
    return Incoming(
        id=str(message["message_id"]),
        chat_id=str(message["chat"]["id"]),
        sender=sender(user),
        text=text,
        attachments=files,
        reply_to=str(message["message_thread_id"]) if message.get("is_topic_message") else "",
        direct=message["chat"]["type"] == "private",
        mentioned=bool(mentions) or answered.get("id") == me["id"],
    )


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
        )
        for file, usual in files
    ]
