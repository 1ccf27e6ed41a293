import html
import json
import math
import re

from aiohttp import web

from chat_platforms import readers
from chat_platforms._base import StandIn
from chimera.testing.conformance import Post, until
from chimera.transports import Button

BOT_TOKEN, APP_TOKEN, ME = "xoxb-1-stand-in-bot", "xapp-1-stand-in-app", "UBOT"


def refusal(error, **more):
    return web.json_response({"ok": False, "error": error, **more})


class Slack(StandIn):
    name, person, chat, group = "slack", "UADA", "DADA", "CTEAM"
    mentions = "<!channel> <!here|here> <@UADA> <!subteam^S1> `<!everyone>`"

    def __init__(self):
        super().__init__()
        self.unacknowledged, self.acknowledged, self.whispers = {}, [], []
        self.lacks_scope, self.history, self.begun = None, {}, {}

    @property
    def env(self):
        return {
            "CHIMERA_SLACK_BOT_TOKEN": BOT_TOKEN,
            "CHIMERA_SLACK_APP_TOKEN": APP_TOKEN,
            "CHIMERA_SLACK_API_URL": f"{self.url}/api",
        }

    def routes(self):
        return [
            web.post("/api/{method}", self._call),
            web.get("/api/{method:conversations.replies}", self._call),
            web.get("/socket", self._serve),
            web.get("/files/{id}", self._file),
            web.post("/upload/{id}", self._upload),
        ]

    def event(self, text, channel=None, **fields):
        ts = f"1700000000.{next(self.ids):06}"
        usual = {"type": "message", "user": self.person, "channel": channel or self.chat}
        return usual | {"text": text, "ts": ts} | fields

    async def push(self, kind, payload, retry_attempt=0):
        id = f"envelope-{next(self.ids)}"
        envelope = {"envelope_id": id, "type": kind, "payload": payload}
        self.unacknowledged[id] = envelope
        await self.socket.send_json(envelope | {"retry_attempt": retry_attempt})
        return id

    async def push_event(self, event, retry_attempt=0):
        self.last = event
        payload = {"type": "event_callback", "event_id": f"Ev{next(self.ids)}", "event": event}
        return await self.push("events_api", payload, retry_attempt)

    async def say(self, text):
        await self.push_event(self.event(html.escape(text, quote=False)))

    async def say_in_group(self, text, *, mention):
        event = self.event(f"<@{ME}> {text}" if mention else text, self.group)
        await self.push_event(event)
        if mention:
            await self.push_event(event | {"type": "app_mention"})
        return self.group

    async def say_with_file(self, text, name, media_type, content):
        self.files["F1"] = content
        file = {
            "name": name,
            "mimetype": media_type,
            "url_private_download": f"{self.url}/files/F1",
        }
        await self.push_event(self.event(text, subtype="file_share", files=[file]))

    async def say_in_reply(self, text, quoted, *, by):
        """The sender's own opening of a thread is no quote, so their own message is shared."""
        if by == "sender":
            shared = {"is_share": True, "author_id": self.person, "text": quoted}
            await self.push_event(self.event(text, attachments=[shared]))
            return
        parent = self.event(quoted, user=ME if by == "bot" else "UEVE")
        self.history[parent["ts"]] = parent
        thread = {"thread_ts": parent["ts"], "parent_user_id": parent["user"]}
        await self.push_event(self.event(text, **thread))

    async def forward(self, text):
        shared = {"is_share": True, "author_id": "UEVE", "author_name": "Eve", "text": text}
        await self.push_event(self.event("", attachments=[shared]))

    async def speak(self, audio):
        self.files["F2"] = audio
        file = {"name": "audio_message.m4a", "mimetype": "video/mp4", "subtype": "slack_audio"}
        file |= {"duration_ms": 3000, "url_private_download": f"{self.url}/files/F2"}
        await self.push_event(self.event("", subtype="file_share", files=[file]))

    async def make_noise(self):
        await self.push_event(self.event("mine", user=ME))
        await self.push_event(self.event("beep", user="UOTHER", bot_id="B2"))
        await self.push_event(self.event("joined", subtype="channel_join"))
        await self.push_event(self.event("", subtype="message_changed"))
        await self.push_event({"type": "reaction_added", "user": self.person})

    async def redeliver(self):
        return await self.push_event(self.last, retry_attempt=1)

    async def press(self, post, button):
        before = len(self.whispers)
        payload = {
            "type": "block_actions",
            "user": {"id": self.person, "username": "ada"},
            "channel": {"id": post.chat_id},
            "message": {"thread_ts": post.reply_to} if post.reply_to else {},
            "actions": [{"type": "button", "value": button.value}],
        }
        id = await self.push("interactive", payload)
        await until(lambda: id in self.acknowledged and self.whispers[before:])
        return self.whispers[-1]

    async def _serve(self, request):
        self.socket = socket = await self.accept(request)
        await socket.send_json({"type": "hello", "num_connections": 1})
        self.connections += 1
        for envelope in list(self.unacknowledged.values()):
            await socket.send_json(envelope | {"retry_attempt": 1})
        async for frame in socket:
            id = frame.json()["envelope_id"]
            self.unacknowledged.pop(id, None)
            self.acknowledged.append(id)
        return socket

    async def _file(self, request):
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            raise web.HTTPFound("/signin")
        return web.Response(body=self.files[request.match_info["id"]])

    async def _call(self, request):
        method = request.match_info["method"]
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if self.revoked:
            return refusal("invalid_auth")
        if request.headers.get("Authorization") != f"Bearer {token}":
            return refusal("not_allowed_token_type")
        if method.startswith(("files.", "conversations.")):  # These do not read JSON.
            assert request.content_type != "application/json"
            return self._form_call(method, {**request.query, **await request.post()})
        given, result = await request.json() if request.can_read_body else {}, {}
        match method:
            case "auth.test":
                result = {"user": "chimera", "user_id": ME, "bot_id": "B1"}
            case "apps.connections.open":
                result = {"url": f"{self.socket_url}?ticket={next(self.ids)}"}
            case "chat.postMessage":
                return self._send(given)
            case "chat.postEphemeral":
                assert given["user"] == self.person
                self.whispers.append(given["text"])
            case "reactions.add":
                self.typing += bool(given["channel"] and given["timestamp"] and given["name"])
            case _:
                return refusal("unknown_method")
        return web.json_response({"ok": True, **result})

    async def _upload(self, request):
        begun = self.begun[request.match_info["id"]]
        begun["content"] = await request.read()
        assert len(begun["content"]) == int(begun["length"])
        return web.Response(text="OK")

    def _form_call(self, method, given):
        if self.lacks_scope:
            return refusal("missing_scope", needed=self.lacks_scope)
        match method:
            case "conversations.replies":
                if given["ts"] not in self.history:
                    return refusal("thread_not_found")
                result = {"messages": [self.history[given["ts"]]]}
            case "files.getUploadURLExternal":
                id = f"F{next(self.ids)}"
                self.begun[id] = {"name": given["filename"], "length": given["length"]}
                result = {"file_id": id, "upload_url": f"{self.url}/upload/{id}"}
            case "files.completeUploadExternal":
                if (chat := given["channel_id"]) not in (self.chat, self.group):
                    return refusal("channel_not_found")
                if wait := self.must_wait(chat, math.ceil):
                    return self._too_fast(wait)
                [file] = json.loads(given["files"])
                begun = self.begun.pop(file["id"])
                self.uploads.append((chat, begun["name"], begun["content"], "file"))
                result = {"files": [file]}
            case _:
                return refusal("unknown_method")
        return web.json_response({"ok": True, **result})

    def _too_fast(self, wait):
        body = {"ok": False, "error": "ratelimited"}
        return web.json_response(body, status=429, headers={"Retry-After": str(wait)})

    def _send(self, given):
        chat, blocks = given["channel"], given["blocks"]
        if self.lacks_scope:
            return refusal("missing_scope", needed=self.lacks_scope)
        if chat not in (self.chat, self.group):
            return refusal("channel_not_found")
        text = readers.visible(readers.slack(blocks))
        assert 0 < len(given["text"]) <= 4000 and len(text) <= 4000 and len(blocks) <= 50
        if wait := self.must_wait(chat, math.ceil):
            return self._too_fast(wait)
        keys = [key for block in blocks if block["type"] == "actions" for key in block["elements"]]
        assert len({key["action_id"] for key in keys}) == len(keys)
        assert all(len(key["text"]["text"]) <= 75 and len(key["value"]) <= 2000 for key in keys)
        post = Post(
            chat,
            text,
            given.get("thread_ts", ""),
            [Button(key["text"]["text"], key["value"]) for key in keys],
            pings=bool(re.search("<[!@]", given["text"]) or given.get("link_names")),
            previews=given.get("unfurl_links", True) or given.get("unfurl_media", True),
        )
        self.posts.append(post)
        return web.json_response({"ok": True, "channel": chat, "ts": self.event("")["ts"]})
