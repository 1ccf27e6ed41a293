"""The Bot API: long polling in, `sendMessage` out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from chimera.http_transport import HttpTransport
from chimera.settings import Setting, url
from chimera.transports import Attachment, Button, Inbox, Incoming, OutgoingFile, TransportError
from chimera_transport_telegram import _updates

TOKEN = Setting(
    "CHIMERA_TELEGRAM_BOT_TOKEN",
    str,
    "",
    "The token from @BotFather's /newbot.",
    needs_restart=True,
)
API_URL = Setting(
    "CHIMERA_TELEGRAM_API_URL", url, "https://api.telegram.org", "The Bot API.", needs_restart=True
)

_POLL_SECONDS = 30
_UPLOAD_SECONDS = 300
_MAX_PHOTO_BYTES = 10_000_000


class Telegram(HttpTransport):
    name = "telegram"
    has_buttons = True
    writes_to_people = True
    typing_seconds = 4.5
    to_send = (TOKEN,)

    async def listen(self, inbox: Inbox) -> None:
        me = await self._call("getMe")
        updates = await self._poll(0, [])  # This shows a conflict before we claim a connection.
        inbox.connected(f"@{me['username']}")
        while True:
            for update in updates:
                await self._take(update, me, inbox)
            updates = await self._poll(_POLL_SECONDS, updates)

    def parts(self, text: str) -> Sequence[str]:
        from chimera_transport_telegram._markup import Html

        return Html(4096).parts(text)

    async def post(
        self, chat_id: str, part: str, *, reply_to: str = "", buttons: Sequence[Button] = ()
    ) -> None:
        from chimera_transport_telegram._markup import without_styles

        keys = [{"text": button.label, "callback_data": button.value} for button in buttons]
        message = {
            **_place(chat_id, reply_to),
            "parse_mode": "HTML",
            "link_preview_options": {"is_disabled": True},
            "reply_markup": {"inline_keyboard": [keys]} if keys else None,
        }
        try:
            await self._call("sendMessage", text=part, **message)
        except TransportError as error:
            if "entit" not in str(error).lower():
                raise
            await self._call("sendMessage", text=without_styles(part), **message)

    async def post_file(self, chat_id: str, file: OutgoingFile, *, reply_to: str = "") -> None:
        upload, place = (file.name, file.content, file.media_type), _place(chat_id, reply_to)
        if file.media_type in ("image/jpeg", "image/png") and len(file.content) <= _MAX_PHOTO_BYTES:
            try:
                await self._call("sendPhoto", files={"photo": upload}, **place)
                return
            except TransportError as error:  # One that is too long or too wide goes as a file.
                if "Bad Request" not in str(error):
                    raise
        await self._call("sendDocument", files={"document": upload}, **place)

    async def typing(self, message: Incoming) -> None:
        place = _place(message.chat_id, message.reply_to)
        await self._call("sendChatAction", action="typing", **place)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        path = (await self._call("getFile", file_id=attachment.reference)).get("file_path", "")
        base, token = self.settings[API_URL], self.settings[TOKEN]
        return await self.fetch(f"{base}/file/bot{token}/{path}", limit)

    async def _poll(self, seconds: int, taken: Sequence[Mapping[str, Any]]) -> Any:
        # No offset is carried further: after an idle week the ids begin anew, maybe lower.
        return await self._call(
            "getUpdates",
            offset=taken[-1]["update_id"] + 1 if taken else None,
            timeout=seconds,
            allowed_updates=["message", "callback_query"],
        )

    async def _take(self, update: Mapping[str, Any], me: Mapping[str, Any], inbox: Inbox) -> None:
        if (press := update.get("callback_query")) and "message" in press:
            chat, sender = str(press["message"]["chat"]["id"]), _updates.sender(press["from"])
            line = await inbox.press(chat, sender, press.get("data", ""))
            with suppress(TransportError):  # A press that is too old can no longer be answered.
                await self._call(
                    "answerCallbackQuery", callback_query_id=press["id"], text=line[:200]
                )
            return
        try:
            message = _updates.incoming(update.get("message", {}), me)
        except (LookupError, TypeError, AttributeError):  # Or it would come back for ever.
            inbox.warn(f"update {update['update_id']} could not be read, and is skipped.")
            return
        if message:
            await inbox.deliver(message)

    async def _call(
        self, method: str, *, follow: bool = True, files: Any = None, **given: Any
    ) -> Any:
        fields = {key: value for key, value in given.items() if value is not None}
        options: dict[str, Any] = {"json": fields, "timeout": 30 + given.get("timeout", 0)}
        if files:
            options = {"data": fields, "files": files, "timeout": _UPLOAD_SECONDS}
        address = f"{self.settings[API_URL]}/bot{self.settings[TOKEN]}/{method}"
        status, answer = await self.request("POST", address, **options)
        if answer.get("ok"):
            return answer["result"]
        cause, hints = answer.get("description", f"HTTP {status}"), answer.get("parameters", {})
        if follow and (moved := hints.get("migrate_to_chat_id")):
            return await self._call(
                method, follow=False, files=files, **{**given, "chat_id": moved}
            )
        if status in (401, 404):
            raise self.error(f"Telegram refused {TOKEN.name}. Ask @BotFather for it.", fatal=True)
        if status == 409 and "webhook" in cause.lower():
            raise self.error(
                "The bot has a webhook, so it cannot be polled. Remove that with the Bot API's "
                "deleteWebhook, or make another bot.",
                fatal=True,
            )
        if status == 409:
            raise self.error("Another program is polling with this token. Only one can.")
        raise self.error(f"Telegram refused: {cause}", retry_after=hints.get("retry_after"))


def _place(chat_id: str, topic: str) -> dict[str, Any]:
    return {"chat_id": chat_id, "message_thread_id": int(topic) if topic else None}
