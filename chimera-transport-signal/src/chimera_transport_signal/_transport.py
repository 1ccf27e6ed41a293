"""A signal-cli-rest-api bridge: polled, or in its json-rpc modes read over a WebSocket."""

from __future__ import annotations

import asyncio
import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from chimera.http_transport import HttpTransport
from chimera.settings import Setting, url
from chimera.transports import Attachment, Button, Inbox, Incoming, OutgoingFile
from chimera_transport_signal import _envelopes


def _phone_number(text: str) -> str:
    if not re.fullmatch(r"\+[0-9]{5,15}", number := re.sub(r"[\s().-]", "", text)):
        raise ValueError("use the number with its country code, such as +15555550100")
    return number


API_URL = Setting(
    "CHIMERA_SIGNAL_API_URL",
    url,
    "",
    "The address of your signal-cli-rest-api.",
    needs_restart=True,
)
NUMBER = Setting(
    "CHIMERA_SIGNAL_NUMBER",
    _phone_number,
    "",
    "The number that is registered with the bridge.",
    needs_restart=True,
)

_PAUSE_SECONDS = 1.0  # A poll locks the account, so replies go out between two.
_PATIENCE_SECONDS = 150.0  # In the polled modes, each request starts signal-cli anew.
_THROTTLED_SECONDS = 3.0


class Signal(HttpTransport):
    name = "signal"
    writes_to_people = True
    typing_seconds = 12.0
    to_send = (API_URL, NUMBER)

    async def listen(self, inbox: Inbox) -> None:
        number = self.settings[NUMBER]
        mode = (await self._call("GET", "v1/about")).get("mode", "")
        # For a number that it lacks, the bridge's socket would just stay silent.
        if number not in (await self._call("GET", "v1/accounts") or ()):
            raise self.error(
                f"The bridge has no account {number}. Register or link it there, or correct "
                f"{NUMBER.name}.",
                fatal=True,
            )
        if mode.startswith("json-rpc"):
            await self._stream(inbox, number)
            return
        inbox.connected(number)
        while True:
            path = f"v1/receive/{quote(number)}?timeout=1&ignore_stories=true"
            await self._take(await self._call("GET", path), inbox)
            await asyncio.sleep(_PAUSE_SECONDS)

    def parts(self, text: str) -> Sequence[str]:
        from chimera_transport_signal._markup import Styled

        return Styled(2000).parts(text)

    async def post(
        self, chat_id: str, part: str, *, reply_to: str = "", buttons: Sequence[Button] = ()
    ) -> None:
        await self._send(chat_id, message=part, text_mode="styled")

    async def post_file(self, chat_id: str, file: OutgoingFile, *, reply_to: str = "") -> None:
        name = re.sub(r"[^\w. -]", "_", file.name)  # The address has no way to escape ; or ,
        content = base64.b64encode(file.content).decode()
        address = f"data:{file.media_type};filename={name};base64,{content}"
        await self._send(chat_id, message="", base64_attachments=[address])

    async def _send(self, chat_id: str, **content: Any) -> None:
        message = {"number": self.settings[NUMBER], "recipients": [chat_id], **content}
        sent = await self._call("POST", "v2/send", json=message)
        # The status says only that it tried. In a group, some member is often out of reach.
        results = sent if isinstance(sent, list) else [sent]
        failed = [each for r in results for each in r.get("errors", {}).get("recipients", ())]
        if failed and not chat_id.startswith("group."):
            raise self.error(f"Signal did not deliver it: {failed[0].get('reason')}")

    async def typing(self, message: Incoming) -> None:
        path = f"v1/typing-indicator/{quote(self.settings[NUMBER])}"
        await self._call("PUT", path, json={"recipient": message.chat_id})

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        name = quote(attachment.reference, safe="")
        return await self.fetch(f"{self.settings[API_URL]}/v1/attachments/{name}", limit)

    async def _stream(self, inbox: Inbox, number: str) -> None:
        import aiohttp

        address = f"{self.settings[API_URL]}/v1/receive/{quote(number)}"
        try:
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(address, heartbeat=30) as socket,
            ):
                inbox.connected(number)
                async for frame in socket:
                    if frame.type is aiohttp.WSMsgType.TEXT:
                        await self._take([frame.json()], inbox)
        except aiohttp.ClientError as error:
            raise self.error(f"The bridge's WebSocket failed: {error}") from None

    async def _take(self, received: Sequence[Mapping[str, Any]], inbox: Inbox) -> None:
        messages = []
        for item in received:
            try:
                if trouble := item.get("error") or item.get("exception", {}).get("message"):
                    inbox.warn(f"the bridge reports: {trouble}")
                messages.append(
                    _envelopes.incoming(item.get("envelope", {}), self.settings[NUMBER])
                )
            except (LookupError, TypeError, AttributeError):  # The others are already consumed.
                inbox.warn("a message could not be read, and is skipped.")
        for message in filter(None, messages):
            await self.hand_over(inbox, message)

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        address = f"{self.settings[API_URL]}/{path}"
        status, answer = await self.request(method, address, timeout=_PATIENCE_SECONDS, **options)
        if status < 300:
            return answer
        # With a challenge, no wait helps: the owner must solve it, and the bridge says how.
        throttled = status == 429 and not answer.get("challenge_tokens")
        challenges = "".join(f" Challenge: {t}" for t in answer.get("challenge_tokens") or ())
        text = f"The bridge refused: {answer.get('error', f'HTTP {status}')}{challenges}"
        raise self.error(text, retry_after=_THROTTLED_SECONDS if throttled else None)
