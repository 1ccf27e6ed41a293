import base64
import json
import re

from aiohttp import web

from chat_platforms import readers
from chat_platforms._base import StandIn
from chimera.testing.conformance import Post

NUMBER, GROUP_ID = "+15555550100", base64.b64encode(bytes(range(224, 256))).decode()


def refusal(error, status=400, **more):
    return web.json_response({"error": error, **more}, status=status)


class Signal(StandIn):
    """A signal-cli-rest-api bridge."""

    name = "signal"
    person = chat = "8f1c7a52-3b0e-4c1d-9a77-0d5e2f6b4c11"
    group = "group." + base64.b64encode(GROUP_ID.encode()).decode()

    def __init__(self, mode="json-rpc"):
        super().__init__()
        self.mode, self.waiting = mode, []
        self.challenge, self.undeliverable = None, False

    @property
    def env(self):
        return {"CHIMERA_SIGNAL_API_URL": self.url, "CHIMERA_SIGNAL_NUMBER": NUMBER}

    def routes(self):
        return [
            web.get(f"/v1/receive/{NUMBER}", self._receive),
            web.post("/v2/send", self._send),
            web.route("*", "/v1/{path:.*}", self._call),
        ]

    def envelope(self, **fields):
        number = "+15555550142"
        sender = {"source": number, "sourceNumber": number, "sourceUuid": self.person}
        envelope = sender | {"sourceName": "Ada", "timestamp": next(self.ids)} | fields
        return {"envelope": envelope, "account": NUMBER}

    async def push(self, item):
        self.last = item
        if self.mode.startswith("json-rpc"):
            await self.socket.send_json(item)
        else:
            self.waiting.append(item)

    async def say(self, text):
        await self.push(self.envelope(dataMessage={"message": text}))

    async def say_in_group(self, text, *, mention):
        data = {"message": text, "groupInfo": {"groupId": GROUP_ID, "type": "DELIVER"}}
        if mention:
            mentions = [{"name": NUMBER, "number": NUMBER, "start": 0, "length": 1}]
            data |= {"message": f"\ufffc {text}", "mentions": mentions}
        await self.push(self.envelope(dataMessage=data))
        return self.group

    async def say_with_file(self, text, name, media_type, content):
        self.files["a1.pdf"] = content
        file = {"id": "a1.pdf", "filename": name, "contentType": media_type, "size": len(content)}
        await self.push(self.envelope(dataMessage={"message": text, "attachments": [file]}))

    async def say_in_reply(self, text, quoted, *, by):
        number, uuid = {
            "bot": (NUMBER, "0b0b0b0b-0000-4000-8000-000000000000"),
            "sender": (None, self.person),
            "other": (None, "0e0e0e0e-0000-4000-8000-000000000000"),
        }[by]
        quote = {"id": 1, "authorNumber": number, "authorUuid": uuid, "text": quoted}
        await self.push(self.envelope(dataMessage={"message": text, "quote": quote}))

    async def speak(self, audio):
        self.files["v1.aac"] = audio
        file = {"id": "v1.aac", "filename": None, "contentType": "audio/aac", "size": len(audio)}
        await self.push(self.envelope(dataMessage={"message": None, "attachments": [file]}))

    async def make_noise(self):
        await self.push(self.envelope(receiptMessage={"isRead": True}))
        await self.push(self.envelope(typingMessage={"action": "STARTED"}))
        await self.push(self.envelope(syncMessage={"sentMessage": {"message": "mine"}}))
        await self.push(self.envelope(dataMessage={"message": None, "reaction": {"emoji": "👍"}}))
        await self.push(self.envelope(sourceNumber=NUMBER, dataMessage={"message": "mine"}))

    async def redeliver(self):
        await self.push(self.last)

    async def _receive(self, request):
        if not self.mode.startswith("json-rpc"):
            assert "Upgrade" not in request.headers
            self._wire, self.connections = request.transport, self.connections + 1
            taken, self.waiting = self.waiting, []
            return web.Response(text=json.dumps(taken))
        self.socket = socket = await self.accept(request)
        self.connections += 1
        async for _ in socket:
            pass
        return socket

    async def _call(self, request):
        match request.method, request.match_info["path"].split("/"):
            case "GET", ["about"]:
                return web.json_response({"versions": ["v1", "v2"], "mode": self.mode})
            case "GET", ["accounts"]:
                return web.json_response([] if self.revoked else [NUMBER])
            case "GET", ["attachments", id]:
                return web.Response(body=self.files[id])
            case "PUT", ["typing-indicator", number] if number == NUMBER:
                self.typing += (await request.json())["recipient"] in (self.chat, self.group)
                return web.Response(status=204)
        raise web.HTTPNotFound

    async def _send(self, request):
        given = await request.json()
        [chat] = given["recipients"]
        if self.revoked or given["number"] != NUMBER:
            return refusal(f"User {given['number']} is not registered.")
        if chat not in (self.chat, self.group):
            return refusal("Failed to send message: unregistered user")
        if self.challenge:
            return refusal("Lift the rate limit.", 429, challenge_tokens=[self.challenge])
        if self.undeliverable:
            errors = {"recipients": [{"uuid": self.person, "reason": "IDENTITY_FAILURE"}]}
            return web.json_response({"timestamp": "1", "errors": errors}, status=201)
        if "base64_attachments" in given:
            if self.must_wait(chat):
                return refusal("Rate limit exceeded", 429)
            [address] = given["base64_attachments"]
            found = re.fullmatch(r"data:([\w.+/-]+);filename=([^;,]+);base64,(.+)", address)
            assert found, "the attachment is not in the bridge's form"
            content = base64.b64decode(found[3], validate=True)
            self.uploads.append((chat, found[2], content, found[1]))
            return web.json_response({"timestamp": str(next(self.ids))}, status=201)
        assert given["text_mode"] == "styled"
        runs = readers.signal(given["message"])
        assert 0 < sum(len(text.encode()) for text, _ in runs) <= 2000, "empty or too long"
        if self.must_wait(chat):
            return refusal("Rate limit exceeded", 429)
        pings, previews = "mentions" in given, "link_preview" in given
        self.posts.append(Post(chat, readers.visible(runs), pings=pings, previews=previews))
        return web.json_response({"timestamp": str(next(self.ids))}, status=201)
