"""The Cloud API: a signed webhook in, `messages` out."""

from __future__ import annotations

import asyncio
import hmac
import re
from collections import deque
from collections.abc import Sequence
from typing import Any

from chimera.http_transport import HttpTransport
from chimera.settings import Setting, Settings, url
from chimera.transports import (
    Attachment,
    Button,
    Inbox,
    Incoming,
    OutgoingFile,
    Quote,
    TransportError,
    WebRequest,
    WebResponse,
)
from chimera_transport_whatsapp import _deliveries

TOKEN = Setting(
    "CHIMERA_WHATSAPP_ACCESS_TOKEN",
    str,
    "",
    "A system user's token, from Meta's business settings.",
    needs_restart=True,
)
NUMBER_ID = Setting(
    "CHIMERA_WHATSAPP_PHONE_NUMBER_ID",
    str,
    "",
    "The number's id, from the Meta app's API Setup.",
    needs_restart=True,
)
VERIFY_TOKEN = Setting(
    "CHIMERA_WHATSAPP_VERIFY_TOKEN",
    str,
    "",
    "A random word that you also give to Meta's webhook.",
    needs_restart=True,
)
APP_SECRET = Setting(
    "CHIMERA_WHATSAPP_APP_SECRET",
    str,
    "",
    "The app secret, from the Meta app's basic settings.",
    needs_restart=True,
)
API_URL = Setting(
    "CHIMERA_WHATSAPP_API_URL",
    url,
    "https://graph.facebook.com/v25.0",
    "The Graph API's version.",
    needs_restart=True,
)

# Meta names no time to wait. These follow from the limits: per number, per person and per app.
_WAITS = {130429: 1.0, 131056: 6.0, 4: 60.0, 80007: 60.0}
_PARTING_SECONDS = 5.0
_UPLOAD_SECONDS = 300
_MAX_IMAGE_BYTES = 5_000_000


class WhatsApp(HttpTransport):
    name = "whatsapp"
    automatic = True
    has_buttons = True
    writes_to_people = True
    typing_seconds = 20.0
    paths = ("/whatsapp",)
    to_send = (TOKEN, NUMBER_ID)
    to_receive = (VERIFY_TOKEN, APP_SECRET)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._recent = _deliveries.Recent()
        self._presses: deque[str] = deque(maxlen=1000)
        self._answers: set[asyncio.Task[None]] = set()

    async def listen(self, inbox: Inbox) -> None:
        try:
            number = await self._call("GET", self.settings[NUMBER_ID])
        except TransportError as error:
            if error.fatal or error.retry_after:
                raise
            # A token may be allowed to send, and yet not to read about the number.
            inbox.warn(f"check {NUMBER_ID.name}, which is not the phone number. {error}")
            number = {}
        inbox.connected(number.get("display_phone_number", ""))
        await asyncio.Event().wait()

    async def webhook(self, request: WebRequest, inbox: Inbox) -> WebResponse:
        if request.method == "GET":
            asked = request.query
            known = _same(asked.get("hub.verify_token", ""), self.settings[VERIFY_TOKEN])
            if known and asked.get("hub.mode") == "subscribe":
                return WebResponse(200, asked.get("hub.challenge", ""))
            return WebResponse(403, f"That is no subscription with {VERIFY_TOKEN.name}.")
        secret = self.settings[APP_SECRET]
        signature = "sha256=" + hmac.digest(secret.encode(), request.body, "sha256").hex()
        if not (secret and _same(request.headers.get("x-hub-signature-256", ""), signature)):
            return WebResponse(401, f"X-Hub-Signature-256 does not match {APP_SECRET.name}.")
        try:
            delivery = _deliveries.read(request.body, self.settings[NUMBER_ID], self._recent)
        except (ValueError, LookupError, TypeError, AttributeError):
            return WebResponse(400, "The body is not a delivery of WhatsApp's.")
        for failure in delivery.failures:
            inbox.warn(failure)
        for message, press in delivery.messages:
            if press is None:
                await inbox.deliver(message)
            elif message.id not in self._presses:
                line = await inbox.press(message.chat_id, message.sender, press)
                self._presses.append(message.id)
                answer = asyncio.create_task(self._answer(message.chat_id, line, inbox))
                self._answers.add(answer)
                answer.add_done_callback(self._answers.discard)
        return WebResponse()

    def parts(self, text: str) -> Sequence[str]:
        from chimera_transport_whatsapp._markup import Markup

        return Markup(4096).parts(text)

    async def post(
        self, chat_id: str, part: str, *, reply_to: str = "", buttons: Sequence[Button] = ()
    ) -> None:
        to = _to(chat_id)
        if not buttons:
            sent = await self._submit(**to, type="text", text={"body": part, "preview_url": False})
            for message in sent.get("messages", ()):
                self._recent.add(message["id"], Quote(text=part, by="bot"))
            return
        replies = [{"type": "reply", "reply": {"id": b.value, "title": b.label}} for b in buttons]
        question = {"type": "button", "body": {"text": part}, "action": {"buttons": replies}}
        await self._submit(**to, type="interactive", interactive=question)

    async def post_file(self, chat_id: str, file: OutgoingFile, *, reply_to: str = "") -> None:
        media_type = file.media_type
        if media_type.startswith("text/") or media_type == "application/json":
            media_type = "text/plain"  # The only kind of text that Meta takes.
        media = await self._call(
            "POST",
            f"{self.settings[NUMBER_ID]}/media",
            data={"messaging_product": "whatsapp", "type": media_type},
            files={"file": (file.name, file.content, media_type)},
            timeout=_UPLOAD_SECONDS,
        )
        if media_type in ("image/jpeg", "image/png") and len(file.content) <= _MAX_IMAGE_BYTES:
            await self._submit(**_to(chat_id), type="image", image={"id": media["id"]})
        else:
            document = {"id": media["id"], "filename": file.name}
            await self._submit(**_to(chat_id), type="document", document=document)

    async def typing(self, message: Incoming) -> None:
        await self._submit(status="read", message_id=message.id, typing_indicator={"type": "text"})

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        media = await self._call("GET", attachment.reference)
        return await self.fetch(media["url"], limit, self._authorization())

    async def close(self) -> None:
        if self._answers:
            _, late = await asyncio.wait(self._answers, timeout=_PARTING_SECONDS)
            for answer in late:
                answer.cancel()
        await super().close()

    async def _answer(self, chat_id: str, line: str, inbox: Inbox) -> None:
        try:
            await self.send(chat_id, line)
        except TransportError as error:
            inbox.warn(f"a message to {chat_id} was not sent: {error}")

    async def _submit(self, **message: Any) -> Any:
        path = f"{self.settings[NUMBER_ID]}/messages"
        return await self._call("POST", path, json={"messaging_product": "whatsapp", **message})

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        address = f"{self.settings[API_URL]}/{path}"
        status, answer = await self.request(
            method, address, headers=self._authorization(), **options
        )
        if status == 200:
            return answer
        error = answer.get("error") or {"message": "no explanation", "code": status}
        if status == 401 or error.get("code") == 190:
            raise self.error(
                f"Meta refused {TOKEN.name}. The one from API Setup soon expires: use a system "
                "user's.",
                fatal=True,
            )
        text = f"WhatsApp refused: {_deliveries.explain(error)}"
        raise self.error(text, retry_after=_WAITS.get(error.get("code", 0)))

    def _authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.settings[TOKEN]}"}


def _to(chat_id: str) -> dict[str, str]:
    is_user_id = re.match(r"[A-Za-z]{2}\.", chat_id)
    return {"recipient_type": "individual", "recipient" if is_user_id else "to": chat_id}


def _same(given: str, expected: str) -> bool:
    return bool(expected) and hmac.compare_digest(given.encode(errors="replace"), expected.encode())
