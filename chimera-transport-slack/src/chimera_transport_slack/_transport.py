"""Socket Mode in, the Web API out."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from chimera.http_transport import HttpTransport
from chimera.settings import Setting, url
from chimera.transports import (
    Attachment,
    Button,
    Inbox,
    Incoming,
    OutgoingFile,
    Sender,
    TransportError,
)
from chimera_transport_slack import _events

if TYPE_CHECKING:
    from slack_sdk.web.async_client import AsyncWebClient

    from chimera_transport_slack._socket import Socket

BOT_TOKEN = Setting(
    "CHIMERA_SLACK_BOT_TOKEN",
    str,
    "",
    "The xoxb- token, from the app's OAuth & Permissions.",
    needs_restart=True,
)
APP_TOKEN = Setting(
    "CHIMERA_SLACK_APP_TOKEN",
    str,
    "",
    "An xapp- token, from the app's Basic Information.",
    needs_restart=True,
)
API_URL = Setting(
    "CHIMERA_SLACK_API_URL", url, "https://slack.com/api", "Slack's Web API.", needs_restart=True
)

_CONNECT_SECONDS = 20
_BAD_TOKEN = (
    *("invalid_auth", "not_authed", "not_allowed_token_type"),
    *("account_inactive", "token_revoked", "token_expired"),
)
_ADVICE = {
    "not_in_channel": "Invite the bot to the channel.",
    "channel_not_found": "Give the channel's id, and invite the bot to it.",
}


class Slack(HttpTransport):
    name = "slack"
    has_buttons = True
    to_send = (BOT_TOKEN,)
    to_receive = (APP_TOKEN,)

    async def listen(self, inbox: Inbox) -> None:
        from chimera_transport_slack._socket import Socket

        me, refresh = await self._call("auth.test"), True
        while refresh:
            address = (await self._call("apps.connections.open", APP_TOKEN))["url"]
            socket = Socket(self.settings[APP_TOKEN], self._web, address)
            try:
                refresh = await self._read(socket, me, inbox)
            finally:
                await socket.close()  # type: ignore[no-untyped-call]

    def parts(self, text: str) -> Sequence[str]:
        from chimera_transport_slack._markup import RichText

        return RichText(4000).parts(text)

    async def post(
        self, chat_id: str, part: str, *, reply_to: str = "", buttons: Sequence[Button] = ()
    ) -> None:
        message = json.loads(part)
        if buttons:
            message["blocks"].append({"type": "actions", "elements": list(map(_button, buttons))})
        await self._call(
            "chat.postMessage",
            channel=chat_id,
            thread_ts=reply_to or None,
            parse="none",
            unfurl_links=False,
            unfurl_media=False,
            **message,
        )

    async def post_file(self, chat_id: str, file: OutgoingFile, *, reply_to: str = "") -> None:
        with self._explained(BOT_TOKEN):
            await self._web.files_upload_v2(
                filename=file.name,
                file=file.content,
                channel=chat_id,
                thread_ts=reply_to or None,
                token=self.settings[BOT_TOKEN],
            )

    async def typing(self, message: Incoming) -> None:
        """Slack has no typing indicator for bots, so the message gets a reaction."""
        await self._call(
            "reactions.add", channel=message.chat_id, timestamp=message.id, name="eyes"
        )

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        # A shared file can live anywhere, and the token is for Slack alone.
        file, api = urlsplit(attachment.reference), urlsplit(self.settings[API_URL])
        if file.scheme != api.scheme or not f".{file.netloc}".endswith(f".{api.netloc}"):
            raise self.error("I can only read files that were uploaded to Slack.")
        authorization = {"Authorization": f"Bearer {self.settings[BOT_TOKEN]}"}
        return await self.fetch(attachment.reference, limit, authorization)

    async def _read(self, socket: Socket, me: Mapping[str, Any], inbox: Inbox) -> bool:
        """Serve one connection, and say whether Slack itself asked for a fresh one."""
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await socket.connect()  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise self.error("Slack's WebSocket cannot be reached.") from None
        while envelope := await socket.receive():
            if envelope["type"] == "hello":
                inbox.connected(f"@{me['user']}")
            elif envelope["type"] != "disconnect":
                await self._take(envelope, socket, me["user_id"], inbox)
            elif envelope.get("reason") == "link_disabled":
                raise self.error("Switch on Socket Mode in the app's settings.", fatal=True)
            else:
                return envelope.get("reason") in ("warning", "refresh_requested")
        return False

    async def _take(
        self, envelope: Mapping[str, Any], socket: Socket, me: str, inbox: Inbox
    ) -> None:
        from chimera_transport_slack._markup import RichText

        payload, message = envelope.get("payload", {}), None
        if envelope["type"] == "events_api":
            message = _events.from_event(payload["event"], me)
            if message and (message.direct or message.mentioned):
                message = await self._with_parent(message, payload["event"], me)
        elif envelope["type"] == "slash_commands":
            message = _events.from_command(payload)
        if message:
            await inbox.deliver(message)
        if "envelope_id" in envelope:
            await socket.send_socket_mode_response({"envelope_id": envelope["envelope_id"]})
        if payload.get("type") == "block_actions" and "channel" in payload:
            channel, user = payload["channel"]["id"], payload["user"]
            sender = Sender(user["id"], user.get("username", ""))
            line = await inbox.press(channel, sender, payload["actions"][0].get("value", ""))
            with suppress(TransportError):  # The press has counted.
                await self._call(
                    "chat.postEphemeral",
                    channel=channel,
                    user=sender.id,
                    thread_ts=payload.get("message", {}).get("thread_ts"),
                    text=RichText(len(line)).escape(line),
                )

    async def _with_parent(self, message: Incoming, event: Mapping[str, Any], me: str) -> Incoming:
        """Quote the message that opened a thread, unless it was the sender's own."""
        if event.get("parent_user_id") in (None, message.sender.id):
            return message
        try:
            with self._explained(BOT_TOKEN):
                thread = await self._web.conversations_replies(
                    channel=message.chat_id,
                    ts=message.reply_to,
                    limit=1,
                    token=self.settings[BOT_TOKEN],
                )
            parent = thread["messages"][0]
        except (TransportError, IndexError):  # The message is still worth an answer.
            parent = {}
        quote = _events.quote(parent, message.sender.id, me, forwarded=False)
        return replace(message, quotes=[quote, *message.quotes])

    @cached_property
    def _web(self) -> AsyncWebClient:
        from slack_sdk.web.async_client import AsyncWebClient

        # Its log holds the socket's secret address, and its own retry could post twice.
        silent = logging.Logger(__name__, logging.CRITICAL)
        return AsyncWebClient(
            base_url=f"{self.settings[API_URL]}/", logger=silent, retry_handlers=[]
        )

    async def _call(self, method: str, token: Setting[str] = BOT_TOKEN, **given: Any) -> Any:
        with self._explained(token):
            answer = await self._web.api_call(
                method,
                json={key: value for key, value in given.items() if value is not None},
                headers={"Authorization": f"Bearer {self.settings[token]}"},
            )
        return answer.data

    @contextmanager
    def _explained(self, token: Setting[str]) -> Iterator[None]:
        import aiohttp
        from slack_sdk.errors import SlackApiError, SlackRequestError

        try:
            yield
        except SlackApiError as error:
            raise self._refusal(error.response, token) from None
        except aiohttp.ClientConnectorError as error:
            raise self.error(f"Slack cannot be reached: {error}", retry_after=1) from None
        except (aiohttp.ClientError, SlackRequestError, TimeoutError, ValueError) as error:
            cause = str(error) or type(error).__name__
            raise self.error(f"The request to Slack failed: {cause}") from None

    def _refusal(self, response: Any, token: Setting[str]) -> TransportError:
        status = getattr(response, "status_code", None) or response.status
        said = data if isinstance(data := getattr(response, "data", None), dict) else {}
        code = said.get("error", f"HTTP {status}")
        if status == 429:
            wait = float(response.headers.get("Retry-After", 1))
            return self.error("Slack's rate limit is reached.", retry_after=wait)
        if code in _BAD_TOKEN:
            return self.error(f"Slack refused {token.name} ({code}). {token.help}", fatal=True)
        if code == "missing_scope":
            text = (
                f"{token.name} lacks the scope {said.get('needed')}. Add it, and reinstall the app."
            )
            return self.error(text, fatal=True)
        return self.error(f"Slack refused: {code}. {_ADVICE.get(code, '')}")


def _button(button: Button) -> dict[str, Any]:
    label = {"type": "plain_text", "text": button.label}
    return {"type": "button", "text": label, "action_id": button.value, "value": button.value}
