"""Between emails and text."""

from __future__ import annotations

import contextlib
import email
import functools
import mimetypes
from collections.abc import Sequence
from email import policy, utils
from email.message import EmailMessage, Message
from pathlib import Path
from typing import Any

from chimera import formats
from chimera.errors import UsageError

_PREVIEW = 300
# The time to parse a header grows with the square of its length, and anyone can send mail.
_LONGEST_HEADER = 8000
_HEADERS = ("From", "Reply-To", "To", "Cc", "Date", "Subject", "Message-ID")
# The parser raises many things on the headers that real mail has, and one must not hide an inbox.
_MALFORMED = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)


def brief(data: bytes) -> dict[str, str]:
    message = _parsed(data)
    found = {name.lower(): _header(message, name)[:200] for name in ("From", "Date", "Subject")}
    return found | {"preview": " ".join(_body(message).split())[:_PREVIEW]}


def whole(data: bytes) -> str:
    message = _parsed(data)
    lines = [f"{name}: {value}" for name in _HEADERS if (value := _header(message, name))]
    if names := list(_attached(message)):
        lines.append(f"Attachments: {', '.join(names)}")
    return "\n".join([*lines, "", _body(message)])


def attachment(data: bytes, name: str) -> bytes:
    """Return the content of the attachment that `whole` lists under this name."""
    attached = _attached(_parsed(data))
    if name not in attached:
        names = ", ".join(attached) or "none"
        raise UsageError(f"That email has no attachment {name[:200]}. It has: {names}.")
    part = attached[name]
    if part.is_multipart():  # An attached email.
        return b"".join(
            inner.as_bytes() for inner in part.get_payload() if isinstance(inner, Message)
        )
    content = part.get_payload(decode=True)
    if not isinstance(content, bytes):
        return b""
    if part.get_content_type() in ("text/plain", "text/csv"):
        with contextlib.suppress(LookupError, UnicodeError):
            return content.decode(part.get_content_charset() or "utf-8").encode()
    return content


def attach(message: EmailMessage, path: Path, content: bytes) -> None:
    media_type, packed = mimetypes.guess_type(path.name)
    # The message/* types may not be encoded, and here every file is.
    if packed or not media_type or media_type.startswith("message/"):
        media_type = "application/octet-stream"
    main, _, sub = media_type.partition("/")
    message.add_attachment(content, main, sub, filename=" ".join(path.name.split()))


def _attached(message: EmailMessage) -> dict[str, Message]:
    """Return the attachments by name. A name that is taken gets a number in front."""
    found: dict[str, Message] = {}
    with contextlib.suppress(*_MALFORMED):
        for part in message.walk():
            name = " ".join((part.get_filename() or "").split())
            if not name and part.get_content_disposition() == "attachment":
                name = f"unnamed{mimetypes.guess_extension(part.get_content_type()) or ''}"
            while name in found:
                name = f"{len(found) + 1}-{name}"
            if name:
                found[name] = part
    return found


def compose(
    sender: str, to: Sequence[str], cc: Sequence[str], subject: str, body: str, in_reply_to: str
) -> EmailMessage:
    if len(f"{subject} {in_reply_to}".splitlines()) > 1:
        raise UsageError("A subject or a Message-ID is one line.")
    parent = f"<{in_reply_to.strip('<> ')}>" if in_reply_to else ""
    headers = {
        "From": sender,
        "To": ", ".join(to),
        "Cc": ", ".join(cc),
        "Subject": subject,
        "Date": utils.formatdate(localtime=True),
        "Message-ID": utils.make_msgid(domain=utils.parseaddr(sender)[1].rpartition("@")[2]),
        "In-Reply-To": parent,
        "References": parent,
    }
    # At the usual width, a long Message-ID would be encoded, and no client would thread by it.
    message = EmailMessage(policy.SMTP.clone(cte_type="7bit", max_line_length=998))
    for name, value in headers.items():
        if value:
            message[name] = value
    message.set_content(body)
    return message


def _parsed(data: bytes) -> EmailMessage:
    @functools.cache
    def header(name: str, value: str) -> Any:
        return policy.default.header_factory(name, value[:_LONGEST_HEADER])

    try:
        return email.message_from_bytes(data, policy=policy.default.clone(header_factory=header))
    except _MALFORMED:
        return EmailMessage()


def _header(message: EmailMessage, name: str) -> str:
    try:
        value = str(message.get(name, ""))
    except _MALFORMED:
        value = next((raw for key, raw in message.raw_items() if key.lower() == name.lower()), "")
    return " ".join(formats.decode(value.encode(errors="surrogateescape")).split())


def _body(message: EmailMessage) -> str:
    from chimera_tools_builtin._documents.readers import html_text

    with contextlib.suppress(*_MALFORMED):
        for kind in ("plain", "html"):
            part = message.get_body((kind,))
            data = part.get_payload(decode=True) if part is not None else None
            if part is None or not isinstance(data, bytes) or not data.strip():
                continue
            charset = part.get_content_charset()
            if kind == "html":
                return html_text(data, charset)
            with contextlib.suppress(LookupError, UnicodeError):
                data = data.decode(charset or "utf-8").encode()
            return formats.decode(data).strip()
    return "(no text)"
