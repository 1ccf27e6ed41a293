import hashlib
import hmac
import json

from aiohttp import web

from chat_platforms import readers
from chat_platforms._base import StandIn
from chimera.testing.conformance import Post, until
from chimera.transports import Button, WebRequest

TOKEN, NUMBER_ID = "EAAG-stand-in-whatsapp-token", "1055"
VERIFY_TOKEN, APP_SECRET = "verify-me-0123", "app-secret-0123456789"

OFFICE = "application/vnd.openxmlformats-officedocument."
MEDIA_TYPES = (
    *("image/jpeg", "image/png", "text/plain", "application/pdf", "application/msword"),
    *("application/vnd.ms-excel", "application/vnd.ms-powerpoint"),
    *(f"{OFFICE}wordprocessingml.document", f"{OFFICE}spreadsheetml.sheet"),
    f"{OFFICE}presentationml.presentation",
)


def refusal(code, message, status=400):
    return web.json_response({"error": {"message": message, "code": code}}, status=status)


class WhatsApp(StandIn):
    name, person, chat = "whatsapp", "US.1349120865", "15555550142"
    burst, seconds_each = 45, 6.0

    def __init__(self):
        super().__init__()
        self.window_open, self.media, self.last_sent = True, {}, None

    @property
    def env(self):
        return {
            "CHIMERA_WHATSAPP_ACCESS_TOKEN": TOKEN,
            "CHIMERA_WHATSAPP_PHONE_NUMBER_ID": NUMBER_ID,
            "CHIMERA_WHATSAPP_VERIFY_TOKEN": VERIFY_TOKEN,
            "CHIMERA_WHATSAPP_APP_SECRET": APP_SECRET,
            "CHIMERA_WHATSAPP_API_URL": f"{self.url}/v25.0",
        }

    def routes(self):
        return [web.route("*", "/{path:.*}", self._call)]

    def message(self, kind, content):
        sender = {"from": self.chat, "from_user_id": self.person}
        return sender | {"id": f"wamid.{next(self.ids)}", "type": kind, kind: content}

    def delivery(self, number_id=NUMBER_ID, **value):
        value["metadata"] = {"phone_number_id": number_id}
        value["contacts"] = [{"profile": {"name": "Ada"}, "user_id": self.person}]
        entry = {"id": "1", "changes": [{"field": "messages", "value": value}]}
        return json.dumps({"object": "whatsapp_business_account", "entry": [entry]}).encode()

    def signed(self, body, secret=APP_SECRET):
        digest = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {"x-hub-signature-256": f"sha256={digest}", "content-type": "application/json"}
        return WebRequest(method="POST", path="/whatsapp", headers=headers, body=body)

    async def push(self, **value):
        self.last = value
        for _ in range(3):
            if (await self.webhook(self.signed(self.delivery(**value)))).status == 200:
                return
        raise AssertionError("the webhook kept failing")

    async def say(self, text):
        await self.push(messages=[self.message("text", {"body": text})])

    async def say_with_file(self, text, name, media_type, content):
        self.files["77"] = content
        document = {"id": "77", "caption": text, "filename": name, "mime_type": media_type}
        await self.push(messages=[self.message("document", document)])

    async def say_in_reply(self, text, quoted, *, by):
        """A reply names only an id, so the quoted message comes first. The bot's is its last."""
        id = self.last_sent
        if by != "bot":
            await (self.say if by == "sender" else self.forward)(quoted)
            id = self.last["messages"][0]["id"]
        context = {"context": {"from": self.chat, "id": id}}
        await self.push(messages=[self.message("text", {"body": text}) | context])

    async def forward(self, text):
        context = {"context": {"forwarded": True}}
        await self.push(messages=[self.message("text", {"body": text}) | context])

    async def speak(self, audio):
        self.files["78"] = audio
        voice = {"id": "78", "mime_type": "audio/ogg; codecs=opus", "voice": True}
        await self.push(messages=[self.message("audio", voice)])

    async def make_noise(self):
        await self.push(statuses=[{"id": "wamid.1", "status": "read", "recipient_id": self.chat}])
        await self.push(messages=[self.message("reaction", {"emoji": "👍"})])
        await self.push(number_id="2066", messages=[self.message("text", {"body": "not ours"})])

    async def redeliver(self):
        await self.push(**self.last)

    async def press(self, post, button):
        before, reply = len(self.posts), {"id": button.value, "title": button.label}
        tap = self.message("interactive", {"type": "button_reply", "button_reply": reply})
        await self.push(messages=[tap])
        return (await until(lambda: self.posts[before:]))[0].text

    async def disconnect(self):
        await super(StandIn, self).disconnect()

    async def _call(self, request):
        if self.revoked or request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return refusal(190, "Error validating access token", 401)
        match request.match_info["path"].split("/"):
            case ["v25.0", id, "messages"] if id == NUMBER_ID:
                return self._send(await request.json())
            case ["v25.0", id, "media"] if id == NUMBER_ID:
                return self._store(await request.post())
            case ["v25.0", id] if id == NUMBER_ID:
                return web.json_response({"display_phone_number": "+1 555-555-0100"})
            case ["v25.0", id] if id in self.files:
                return web.json_response({"url": f"{self.url}/media/{id}"})
            case ["media", id]:
                return web.Response(body=self.files[id])
        return refusal(100, "Unsupported request. The object does not exist.")

    def _store(self, given):
        file, id = given["file"], str(next(self.ids))
        assert given["messaging_product"] == "whatsapp" and given["type"] == file.content_type
        if file.content_type not in MEDIA_TYPES:
            return refusal(100, "Param file must be a file with one of the following types")
        self.media[id] = file.filename, file.file.read(), file.content_type
        return web.json_response({"id": id})

    def _send_media(self, chat, kind, given):
        name, content, media_type = self.media[given["id"]]
        if kind == "image":
            assert set(given) == {"id"} and len(content) <= 5_000_000
            assert media_type in ("image/jpeg", "image/png")
        if self.must_wait(chat):
            return refusal(131056, "(Business Account, Consumer Account) pair rate limit hit")
        self.uploads.append((chat, name if kind == "image" else given["filename"], content, kind))
        return web.json_response({"messages": [{"id": f"wamid.{next(self.ids)}"}]})

    def _send(self, given):
        assert given["messaging_product"] == "whatsapp"
        if "typing_indicator" in given:
            self.typing += given["status"] == "read" and given["message_id"].startswith("wamid.")
            return web.json_response({"success": True})
        if given.get("to", "").lstrip("+") != self.chat and given.get("recipient") != self.person:
            return refusal(131009, "Parameter value is not valid")
        chat = given.get("to") or given["recipient"]
        if not self.window_open:
            return refusal(131047, "Re-engagement message")
        if given["type"] in ("image", "document"):
            return self._send_media(chat, given["type"], given[given["type"]])
        if given["type"] == "text":
            body, keys, limit = given["text"]["body"], [], 4096
        else:
            body, limit = given["interactive"]["body"]["text"], 1024
            keys = [button["reply"] for button in given["interactive"]["action"]["buttons"]]
        assert body.strip() and len(body) <= limit, "the message is empty or too long"
        assert len(keys) <= 3 and all(len(k["title"]) <= 20 and len(k["id"]) <= 256 for k in keys)
        if self.must_wait(chat):
            return refusal(131056, "(Business Account, Consumer Account) pair rate limit hit")
        post = Post(
            chat,
            readers.visible(readers.whatsapp(body)),
            buttons=[Button(key["title"], key["id"]) for key in keys],
            previews=given.get("text", {}).get("preview_url", False),
        )
        self.posts.append(post)
        self.last_sent = f"wamid.{next(self.ids)}"
        return web.json_response({"messages": [{"id": self.last_sent}]})
