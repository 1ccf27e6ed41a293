"""`read_email` and `send_email`."""

from __future__ import annotations

import contextlib
import json
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import formats, shell
from chimera.contracts import DocumentReader
from chimera.errors import ChimeraError, UsageError
from chimera.images import image_url
from chimera.tools.base import Effect, ToolResult
from chimera_tools_builtin import _options
from chimera_tools_builtin._base import MAX_PICTURE_BYTES, MAX_REPLY, BuiltinTool, schema
from chimera_tools_builtin._cuts import first_part
from chimera_tools_builtin._workspace.paths import Workspace

if TYPE_CHECKING:
    from email.message import EmailMessage

    from chimera.settings import Settings

_MAX_LISTED = 50
_MAX_RECIPIENTS = 50
_PREVIEW_BYTES = 64_000
_MESSAGE_BYTES = 40_000_000
_MAX_ATTACHED_BYTES = 18_000_000  # Encoded, that is the 25 MB which most servers take.
_MAX_ATTACHMENTS = 20
_ADDRESS = re.compile(r"[A-Za-z0-9_.+='-]+@[A-Za-z0-9.-]+")
_ADDRESSES = {"type": "array", "items": {"type": "string"}, "maxItems": _MAX_RECIPIENTS}
_CHECK_LOGIN = "Check CHIMERA_EMAIL_USER and CHIMERA_EMAIL_PASSWORD (often an app password)."


class ReadEmail(BuiltinTool):
    name = "read_email"
    description = (
        "List the newest emails, read one whole by its id, or with `attachment` read a file in it. "
        "None is marked as read."
    )
    parameters = schema(
        id="integer",
        unread="boolean",
        query="string",
        folder="string",
        limit="integer",
        attachment="string",
        part="integer",
    )
    effects = (Effect.READS_OUTSIDE,)

    def work(
        self,
        id: int = 0,
        unread: bool = False,
        query: str = "",
        folder: str = "INBOX",
        limit: int = 10,
        attachment: str = "",
        part: int = 1,
    ) -> str | ToolResult:
        from chimera_tools_builtin._optional import letters

        if re.search(r"[\0-\x1f\x7f]", query + folder):
            raise UsageError("A query or a folder's name is one line of text.")
        if attachment and not id:
            raise UsageError("Give the id of the email that has the attachment.")
        with _mailbox(self.runtime.settings, folder or "INBOX") as mailbox:
            if id:
                if id < 0 or not (found := _fetched(mailbox, [int(id)], _MESSAGE_BYTES)):
                    raise UsageError(f"{folder} has no email with the id {id}.")
                if attachment:
                    return self._attachment(found[0][2], attachment, max(int(part), 1))
                return first_part(self.runtime, letters.whole(found[0][2]))
            ids = sorted(_found(mailbox, "UNSEEN" if unread else "ALL", query))
            newest = ids[::-1][: min(max(int(limit), 1), _MAX_LISTED)]
            lines = [
                json.dumps({"id": n, "unread": new, **letters.brief(data)}, ensure_ascii=False)
                for n, new, data in _fetched(mailbox, newest, _PREVIEW_BYTES)
            ]
        return first_part(
            self.runtime, "\n".join([f"{len(lines)} of {len(ids)} emails, newest first.", *lines])
        )

    def _attachment(self, data: bytes, name: str, part: int) -> str | ToolResult:
        from chimera_tools_builtin._optional import letters

        if len(data) >= _MESSAGE_BYTES:
            raise UsageError("That email is larger than the limit of 40 MB.")
        content = letters.attachment(data, name)
        with contextlib.suppress(UsageError):  # Its bytes say whether it is a picture.
            url = image_url(content)
            if len(content) > MAX_PICTURE_BYTES:
                return f"{name} is a picture of over {MAX_PICTURE_BYTES:,} bytes. Not shown."
            return ToolResult(name, images=[url])
        text = self.runtime.settings.redact(self._text(name, content))
        shown = text[(part - 1) * MAX_REPLY : part * MAX_REPLY]
        if len(text) > part * MAX_REPLY:
            return f"{shown}\n[go on with part={part + 1}]"
        return shown or "(no text)"

    def _text(self, name: str, content: bytes) -> str:
        from chimera_tools_builtin._optional import letters

        suffix = Path(name).suffix.lower()
        if suffix == ".eml":
            return letters.whole(content)
        for reader in self.runtime.all(DocumentReader).values():
            if suffix in reader.suffixes:
                with shell.scratch("mail") as folder:
                    path = folder / f"attachment{suffix}"
                    path.write_bytes(content)
                    return "\n\n".join(reader.pages(path))
        if "\0" in (text := formats.decode(content)):
            raise UsageError(f"{name} is neither text, a picture nor a known kind of document.")
        return text


def _found(mailbox: Any, which: str, query: str) -> Any:
    if not query.isascii():
        return mailbox.search([which, "TEXT", query], "UTF-8")
    # IMAPClient would leave a word such as (today) unquoted. JSON quotes printable ASCII as IMAP.
    return mailbox.search(f"{which} TEXT {json.dumps(query)}" if query else which)


def _fetched(mailbox: Any, ids: list[int], size: int) -> list[tuple[int, bool, bytes]]:
    """Return each message's id, whether it is unread, and its first bytes."""
    found = mailbox.fetch(ids, ["FLAGS", f"BODY.PEEK[]<0.{size}>"])
    return [
        (number, b"\\Seen" not in found[number].get(b"FLAGS", ()), data or b"")
        for number in ids
        for key, data in found.get(number, {}).items()
        if key.startswith(b"BODY[")
    ]


@contextlib.contextmanager
def _mailbox(settings: Settings, folder: str) -> Iterator[Any]:
    import ssl

    from imapclient import IMAPClient, exceptions  # type: ignore[import-untyped]

    # It warns about each reply that is not ASCII.
    logging.getLogger("imapclient").setLevel(logging.ERROR)
    host, port = settings[_options.IMAP_HOST] or "", settings[_options.IMAP_PORT]
    security = settings[_options.IMAP_SECURITY] or ("tls" if port == 993 else "starttls")
    tls, seconds = ssl.create_default_context(), _options.http_seconds(settings)
    try:
        with IMAPClient(host, port, ssl=security == "tls", ssl_context=tls, timeout=seconds) as box:
            if security == "starttls":
                box.starttls(tls)
            box.login(*_login(settings))
            try:
                box.select_folder(folder, readonly=True)
            except exceptions.IMAPClientError:
                names = ", ".join(str(name) for *_, name in box.list_folders()[:100])
                raise UsageError(f"There is no folder {folder}. There are: {names}.") from None
            yield box
    except (exceptions.LoginError, UnicodeEncodeError):
        raise ChimeraError(f"{host} refused the login. {_CHECK_LOGIN}") from None
    except (exceptions.IMAPClientError, OSError) as error:
        raise ChimeraError(_trouble("IMAP", host, port, security, error)) from None


class SendEmail(BuiltinTool):
    name = "send_email"
    description = "Send a plain-text email. To reply, give the other's Message-ID as in_reply_to."
    parameters = schema("to", "subject", "body", in_reply_to="string")
    parameters["properties"] |= {"to": _ADDRESSES | {"minItems": 1}, "cc": _ADDRESSES}
    parameters["properties"]["attachments"] = {
        "type": "array",
        "items": {"type": "string"},
        "maxItems": _MAX_ATTACHMENTS,
        "description": "Paths in the workspace.",
    }
    effects = (Effect.SENDS,)
    destinations = ("to", "cc")

    def work(
        self,
        to: Sequence[str],
        subject: str,
        body: str,
        cc: Sequence[str] = (),
        in_reply_to: str = "",
        attachments: Sequence[str] = (),
    ) -> str:
        from chimera_tools_builtin._optional import letters

        settings, recipients = self.runtime.settings, list(dict.fromkeys([*to, *cc]))
        # Governance judged each of these as one destination, so it must be exactly one.
        for address in recipients:
            if not _ADDRESS.fullmatch(address):
                raise UsageError(f"{address[:80]!r} is not one plain address, as in a@example.org.")
        sender = settings[_options.EMAIL_FROM] or settings[_options.EMAIL_USER] or ""
        if "@" not in sender:
            raise UsageError("The owner must set CHIMERA_EMAIL_FROM to the sender's address.")
        message = letters.compose(sender, to, cc, subject, body, in_reply_to)
        self._attach(message, attachments)
        refused = _send(settings, message, recipients)
        sent = f"Sent to {', '.join(address for address in recipients if address not in refused)}."
        return f"{sent} The server refused {', '.join(refused)}." if refused else sent

    def _attach(self, message: EmailMessage, names: Sequence[str]) -> None:
        from chimera_tools_builtin._optional import letters

        paths = [Workspace(self.runtime).file(name) for name in names]
        if sum(path.stat().st_size for path in paths) > _MAX_ATTACHED_BYTES:
            raise UsageError("Not sent: the attachments are larger than the limit of 18 MB.")
        for path in paths:
            content = path.read_bytes()
            text = content.replace(b"\0", b"").decode("latin-1")  # So UTF-16 hides nothing.
            if self.runtime.settings.redact(text) != text:
                raise UsageError(f"Not sent: {path.name} holds a secret.")
            letters.attach(message, path, content)


def _send(settings: Settings, message: EmailMessage, recipients: list[str]) -> list[str]:
    """Return the recipients that were refused, if the others were accepted."""
    import smtplib
    import ssl

    host, port = settings[_options.SMTP_HOST] or "", settings[_options.SMTP_PORT]
    security = settings[_options.SMTP_SECURITY] or ("tls" if port == 465 else "starttls")
    tls, seconds = ssl.create_default_context(), _options.http_seconds(settings)
    doubt = ""
    try:
        with contextlib.closing(
            smtplib.SMTP_SSL(host, port, "localhost", timeout=seconds, context=tls)
            if security == "tls"
            else smtplib.SMTP(host, port, "localhost", timeout=seconds)
        ) as server:
            if security == "starttls":
                server.starttls(context=tls)
            if settings[_options.EMAIL_PASSWORD]:
                server.login(*_login(settings))
            doubt = " The email may have been sent."
            refused = server.send_message(message, to_addrs=recipients)
            with contextlib.suppress(OSError):  # It is sent, however the goodbye goes.
                server.quit()
            return list(refused)
    except (smtplib.SMTPAuthenticationError, UnicodeEncodeError):
        raise ChimeraError(f"{host} refused the login. {_CHECK_LOGIN}") from None
    except smtplib.SMTPRecipientsRefused as error:
        raise ChimeraError(f"Not sent: {host} refused {', '.join(error.recipients)}.") from None
    except smtplib.SMTPResponseException as error:
        raise ChimeraError(f"Not sent: {error.smtp_code} {error.smtp_error!r}.") from None
    except OSError as error:
        raise ChimeraError(_trouble("SMTP", host, port, security, error) + doubt) from None


def _login(settings: Settings) -> tuple[str, str]:
    return settings[_options.EMAIL_USER] or "", settings[_options.EMAIL_PASSWORD] or ""


def _trouble(protocol: str, host: str, port: int, security: str, error: Exception) -> str:
    return (
        f"{protocol} at {host}:{port} ({security}) failed: {str(error).rstrip('.')}. "
        f"Check CHIMERA_{protocol}_HOST, _PORT and _SECURITY."
    )
