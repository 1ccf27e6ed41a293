"""Between emails and text."""

from __future__ import annotations

import contextlib
import email
from collections.abc import Sequence
from email import policy, utils
from email.message import EmailMessage

from chimera import formats
from chimera.errors import UsageError

_PREVIEW = 300
_HEADERS = ("From", "Reply-To", "To", "Cc", "Date", "Subject", "Message-ID")
# The parser raises many things on the headers that real mail has, and one must not hide an inbox.
_MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


def brief(data: bytes) -> dict[str, str]:
    message = _parsed(data)
    found = {name.lower(): _header(message, name)[:200] for name in ("From", "Date", "Subject")}
    return found | {"preview": " ".join(_body(message).split())[:_PREVIEW]}


def whole(data: bytes) -> str:
    message = _parsed(data)
    lines = [f"{name}: {value}" for name in _HEADERS if (value := _header(message, name))]
    with contextlib.suppress(*_MALFORMED):
        names = [name for part in message.walk() if (name := part.get_filename())]
        lines += [f"Attachments: {', '.join(names)}"] if names else []
    return "\n".join([*lines, "", _body(message)])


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
    try:
        return email.message_from_bytes(data, policy=policy.default)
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
