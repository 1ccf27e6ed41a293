import json
import re

from aiohttp import web

from chat_platforms import readers
from chat_platforms._base import StandIn
from chimera.testing.conformance import Post, until
from chimera.transports import Button

TOKEN = "MTIz.stand-in.discord-token"
ME = {"id": "900", "username": "chimera", "discriminator": "0", "avatar": None, "bot": True}
APPLICATION = {
    "id": "900",
    "name": "Chimera",
    "description": "",
    "icon": None,
    "owner": ME,
    "flags": 0,
    "bot_public": False,
    "bot_require_code_grant": False,
    "verify_key": "",
}
GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 9, 1 << 12, 1 << 15
SUPPRESS_EMBEDS, EPHEMERAL = 1 << 2, 1 << 6


def answer(body, status=200):
    # discord.py wants exactly this type, and takes a 429 without Via for a ban.
    headers = {"Content-Type": "application/json", "Via": "1.1 google"}
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class Discord(StandIn):
    name, person, chat, group = "discord", "42", "500", "600"
    mentions = "@everyone @here <@42> <@&7>"
    burst = 5

    def __init__(self):
        super().__init__()
        self.events, self.answers = [], {}
        self.has_intent, self.sessions_left, self.identified = True, 1000, 0
        self.gateway = None

    @property
    def env(self):
        return {"CHIMERA_DISCORD_BOT_TOKEN": TOKEN, "CHIMERA_DISCORD_API_URL": f"{self.url}/api"}

    def routes(self):
        return [
            web.get("/socket", self._serve),
            web.get("/attachments/{id}", self._file),
            web.post("/api/interactions/{id}/{token}/callback", self._callback),
            web.route("*", "/api/{path:.*}", self._call),
        ]

    def user(self):
        return {"id": self.person, "username": "ada", "discriminator": "0", "avatar": None}

    def message(self, content, **fields):
        usual = {"id": str(next(self.ids)), "channel_id": self.chat, "type": 0}
        return usual | {"content": content, "author": self.user(), "attachments": []} | fields

    async def dispatch(self, name, data):
        self.events.append({"op": 0, "t": name, "s": len(self.events) + 1, "d": data})
        if self.socket is not None:
            await self.socket.send_json(self.events[-1])

    async def say(self, text):
        await self.dispatch("MESSAGE_CREATE", self.message(text))

    async def say_in_group(self, text, *, mention):
        text = f"<@{ME['id']}> {text}" if mention else text
        await self.dispatch(
            "MESSAGE_CREATE", self.message(text, channel_id=self.group, guild_id="1")
        )
        return self.group

    async def say_with_file(self, text, name, media_type, content):
        self.files["1"], url = content, f"{self.url}/attachments/1?ex=1&hm=2"
        file = {"id": "1", "filename": name, "content_type": media_type, "size": len(content)}
        files = [file | {"url": url, "proxy_url": url}]
        await self.dispatch("MESSAGE_CREATE", self.message(text, attachments=files))

    async def say_in_reply(self, text, quoted, *, by):
        author = {"bot": ME, "sender": self.user(), "other": self.user() | {"id": "66"}}[by]
        answered = self.message(quoted, author=author)
        reference = {"type": 0, "channel_id": self.chat, "message_id": answered["id"]}
        reply = self.message(
            text, type=19, message_reference=reference, referenced_message=answered
        )
        await self.dispatch("MESSAGE_CREATE", reply)

    async def forward(self, text):
        snapshot = {"type": 0, "content": text, "embeds": [], "attachments": [], "flags": 0}
        snapshot |= {"timestamp": "2026-01-01T00:00:00+00:00", "edited_timestamp": None}
        reference = {"type": 1, "channel_id": "700", "message_id": "1"}
        fields = {"message_reference": reference, "message_snapshots": [{"message": snapshot}]}
        await self.dispatch("MESSAGE_CREATE", self.message("", **fields))

    async def speak(self, audio):
        self.files["2"], url = audio, f"{self.url}/attachments/2"
        file = {"id": "2", "filename": "voice-message.ogg", "content_type": "audio/ogg"}
        file |= {"size": len(audio), "url": url, "proxy_url": url}
        file |= {"duration_secs": 3.0, "waveform": "AAAA"}
        await self.dispatch("MESSAGE_CREATE", self.message("", attachments=[file], flags=1 << 13))

    async def make_noise(self):
        await self.dispatch("MESSAGE_CREATE", self.message("mine", author=ME))
        await self.dispatch("MESSAGE_CREATE", self.message("beep", author=ME | {"id": "901"}))
        await self.dispatch("MESSAGE_CREATE", self.message("a thread's name", type=18))

    async def redeliver(self):
        last = next(e for e in reversed(self.events) if e["t"] == "MESSAGE_CREATE")
        await self.dispatch(last["t"], last["d"])

    async def press(self, post, button):
        id = str(next(self.ids))
        interaction = {
            "id": id,
            "application_id": "900",
            "type": 3,
            "token": "t",
            "version": 1,
            "attachment_size_limit": 10_000_000,
            "channel": {"id": post.chat_id, "type": 1, "recipients": [self.user()]},
            "user": self.user(),
            "data": {"custom_id": button.value, "component_type": 2},
        }
        await self.dispatch("INTERACTION_CREATE", interaction)
        return await until(lambda: self.answers.get(id))

    async def _serve(self, request):
        socket = await self.accept(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        async for frame in socket:
            op, data = frame.json()["op"], frame.json()["d"]
            if op == 1:
                await socket.send_json({"op": 11})
            elif data["token"] != TOKEN or self.revoked:
                await socket.close(code=4004)
            elif op == 2 and data["intents"] & MESSAGE_CONTENT and not self.has_intent:
                await socket.close(code=4014)
            else:
                await self._begin(socket, op, data)
        return socket

    async def _begin(self, socket, op, data):
        self.socket = socket
        if op == 6:
            for event in self.events[data["seq"] :]:
                await socket.send_json(event)
            await self.dispatch("RESUMED", {})
        else:
            needed = GUILD_MESSAGES | DIRECT_MESSAGES | MESSAGE_CONTENT
            assert (op, data["intents"] & needed) == (2, needed)
            self.events, self.identified = [], self.identified + 1
            session = {"session_id": "s", "resume_gateway_url": self.socket_url}
            await self.dispatch("READY", {"user": ME, "guilds": [], **session})
        self.connections += 1

    async def _file(self, request):
        assert "Authorization" not in request.headers
        return web.Response(body=self.files[request.match_info["id"]])

    async def _callback(self, request):
        given, id = await request.json(), request.match_info["id"]
        assert given["type"] == 4 and given["data"]["flags"] & EPHEMERAL
        self.answers[id] = given["data"]["content"]
        return answer({"interaction": {"id": id, "type": 3}})

    async def _call(self, request):
        if self.revoked or request.headers.get("Authorization") != f"Bot {TOKEN}":
            return answer({"message": "401: Unauthorized", "code": 0}, 401)
        match request.match_info["path"].split("/"):
            case ["users", "@me"]:
                return answer(ME)
            case ["oauth2", "applications", "@me"]:
                return answer(APPLICATION)
            case ["gateway", "bot"]:
                limit = {"total": 1000, "remaining": self.sessions_left, "reset_after": 3_600_000}
                url = self.gateway or self.socket_url
                return answer({"url": url, "shards": 1, "session_start_limit": limit})
            case ["channels", self.chat | self.group, "typing"]:
                self.typing += 1
                return web.Response(status=204)
            case ["channels", self.chat | self.group as chat, "messages"]:
                if request.content_type == "multipart/form-data":
                    return self._upload(chat, await request.post())
                return self._send(chat, await request.json())
        return answer({"message": "Unknown Channel", "code": 10003}, 404)

    def _upload(self, chat, given):
        [listed] = json.loads(given["payload_json"])["attachments"]
        content = given[f"files[{listed['id']}]"].file.read()
        if len(content) > 10 * 2**20:
            return answer({"message": "Request entity too large", "code": 40005}, 413)
        if wait := self.must_wait(chat):
            return answer({"message": "Rate limited.", "retry_after": wait, "global": False}, 429)
        self.uploads.append((chat, listed["filename"], content, "file"))
        return answer(self.message("", author=ME, channel_id=chat))

    def _send(self, chat, given):
        content = given["content"]
        assert content.strip() and len(content) <= 2000, "the message is empty or too long"
        assert given["enforce_nonce"] and len(given["nonce"]) <= 25
        if wait := self.must_wait(chat):
            return answer({"message": "Rate limited.", "retry_after": wait, "global": False}, 429)
        keys = [key for row in given.get("components", ()) for key in row["components"]]
        assert all(len(key["label"]) <= 80 and len(key["custom_id"]) <= 100 for key in keys)
        silenced = given.get("allowed_mentions") == {"parse": []}
        post = Post(
            chat,
            readers.visible(readers.discord(content)),
            buttons=[Button(key["label"], key["custom_id"]) for key in keys],
            pings=not silenced and bool(re.search("@everyone|@here|<@", content)),
            previews=not given.get("flags", 0) & SUPPRESS_EMBEDS,
        )
        self.posts.append(post)
        return answer(self.message(content, author=ME, channel_id=chat))
