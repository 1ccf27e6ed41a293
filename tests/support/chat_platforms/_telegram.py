import asyncio
import math
import re

from aiohttp import web

from chat_platforms import readers
from chat_platforms._base import StandIn
from chimera.testing.conformance import Post, until
from chimera.transports import Button

TOKEN = "123456:stand-in-telegram-token"
ME = {"id": 123456, "is_bot": True, "first_name": "Chimera", "username": "chimera_bot"}

STRANGER = {"id": 66, "is_bot": False, "first_name": "Eve"}


def refusal(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return web.json_response(
        body | ({"parameters": parameters} if parameters else {}), status=status
    )


class Telegram(StandIn):
    name, person, chat, group = "telegram", "42", "42", "-1007"
    mentions = "@ada_lovelace **@grace_hopper** @**alan_turing** [Ada](tg://user?id=42)"

    def __init__(self):
        super().__init__()
        self.updates, self.answers, self.migrated = [], {}, {}
        self.conflict, self.refuses_tag = "", None

    @property
    def env(self):
        return {"CHIMERA_TELEGRAM_BOT_TOKEN": TOKEN, "CHIMERA_TELEGRAM_API_URL": self.url}

    def routes(self):
        return [
            web.post("/bot{token}/{method}", self._call),
            web.get(f"/file/bot{TOKEN}/documents/{{id}}", self._file),
        ]

    def user(self):
        return {"id": int(self.person), "is_bot": False, "first_name": "Ada"}

    def message(self, chat=None, **fields):
        chat = {"id": int(chat or self.chat), "type": "supergroup" if chat else "private"}
        return {"message_id": next(self.ids), "from": self.user(), "chat": chat, "date": 1} | fields

    def push(self, **update):
        self.last = update
        self.updates.append({"update_id": next(self.ids), **update})

    async def say(self, text):
        self.push(message=self.message(text=text))

    async def say_in_group(self, text, *, mention):
        if mention:
            text = f"{text}@Chimera_bot" if text.startswith("/") else f"@chimera_bot {text}"
        topic = {"is_topic_message": True, "message_thread_id": 9}
        self.push(message=self.message(self.group, text=text, **topic))
        return self.group

    async def say_with_file(self, text, name, media_type, content):
        self.files["f1"] = content
        document = {"file_id": "f1", "file_name": name, "mime_type": media_type}
        self.push(message=self.message(caption=text, document=document))

    async def say_in_reply(self, text, quoted, *, by):
        author = {"bot": ME, "sender": self.user(), "other": STRANGER}[by]
        answered = self.message(text=quoted) | {"from": author}
        self.push(message=self.message(text=text, reply_to_message=answered))

    async def forward(self, text):
        origin = {"type": "user", "date": 1, "sender_user": STRANGER}
        self.push(message=self.message(text=text, forward_origin=origin))

    async def speak(self, audio):
        self.files["v1"] = audio
        voice = {"file_id": "v1", "file_unique_id": "u", "duration": 3, "mime_type": "audio/ogg"}
        self.push(message=self.message(voice=voice))

    async def make_noise(self):
        self.push(message=self.message(text="beep") | {"from": ME | {"id": 7}})
        self.push(message=self.message(self.group, text="news", sender_chat={"id": -1}))
        self.push(message=self.message(self.group, text="/new@other_bot"))
        self.push(message=self.message(self.group, new_chat_members=[ME]))
        self.push(edited_message=self.message(text="edited"))

    async def redeliver(self):
        self.push(**self.last)

    async def press(self, post, button):
        id, message = str(next(self.ids)), self.message() | {"chat": {"id": int(post.chat_id)}}
        press = {"id": id, "from": self.user(), "message": message, "data": button.value}
        self.push(callback_query=press)
        return await until(lambda: self.answers.get(id))

    async def _file(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _call(self, request):
        if self.revoked or request.match_info["token"] != TOKEN:
            return refusal(401, "Unauthorized")
        if request.match_info["method"] in ("sendPhoto", "sendDocument"):
            assert request.content_type == "multipart/form-data"
            return self._upload(request.match_info["method"][4:].lower(), await request.post())
        given, result = await request.json(), True
        match request.match_info["method"]:
            case "getMe":
                result = ME
            case "getUpdates":
                if self.conflict:
                    return refusal(409, self.conflict)
                result = await self._poll(request, given)
            case "sendMessage":
                return self._send(given)
            case "sendChatAction":
                self.typing += given["action"] == "typing"
            case "answerCallbackQuery":
                assert len(given["text"]) <= 200
                self.answers[given["callback_query_id"]] = given["text"]
            case "getFile":
                result = {"file_path": f"documents/{given['file_id']}"}
            case _:
                return refusal(404, "Not Found")
        return web.json_response({"ok": True, "result": result})

    async def _poll(self, request, given):
        def pending():
            self.updates = [u for u in self.updates if u["update_id"] >= given.get("offset", 0)]
            return self.updates[:100]

        if given.get("timeout") and not pending():
            self._wire, self.connections = request.transport, self.connections + 1
            deadline = asyncio.get_running_loop().time() + given["timeout"]
            while not pending() and asyncio.get_running_loop().time() < deadline:
                await asyncio.sleep(0.02)
        return pending()

    def _upload(self, kind, given):
        chat, content = given["chat_id"], given[kind].file.read()
        assert set(given) <= {"chat_id", "message_thread_id", kind}
        assert 0 < len(content) <= (10_000_000 if kind == "photo" else 50_000_000)
        if chat not in (self.chat, self.group):
            return refusal(400, "Bad Request: chat not found")
        if kind == "photo" and not content.startswith((b"\x89PNG", b"\xff\xd8")):
            return refusal(400, "Bad Request: IMAGE_PROCESS_FAILED")
        if wait := self.must_wait(chat, math.ceil):
            return refusal(429, f"Too Many Requests: retry after {wait}", retry_after=wait)
        self.uploads.append((chat, given[kind].filename, content, kind))
        return web.json_response({"ok": True, "result": self.message()})

    def _send(self, given):
        chat = str(given["chat_id"])
        if chat in self.migrated:
            return refusal(400, "Bad Request: upgraded", migrate_to_chat_id=self.migrated[chat])
        if chat not in (self.chat, self.group):
            return refusal(400, "Bad Request: chat not found")
        assert given["parse_mode"] == "HTML"
        runs = readers.telegram(given["text"])
        if self.refuses_tag and self.refuses_tag in given["text"]:
            return refusal(400, "Bad Request: can't parse entities: unsupported start tag")
        text = readers.visible(runs)
        assert text.strip() and len(text) <= 4096, "the message is empty or too long"
        if wait := self.must_wait(chat, math.ceil):
            return refusal(429, f"Too Many Requests: retry after {wait}", retry_after=wait)
        keys = [
            key for row in given.get("reply_markup", {}).get("inline_keyboard", ()) for key in row
        ]
        assert all(1 <= len(key["callback_data"].encode()) <= 64 for key in keys)
        outside_code = "".join(" " if styles & {"code", "link"} else t for t, styles in runs)
        post = Post(
            chat,
            text,
            str(given.get("message_thread_id", "")),
            [Button(key["text"], key["callback_data"]) for key in keys],
            pings=bool(re.search(r"(?<!\w)@\w{4}", outside_code)) or 'href="tg:' in given["text"],
            previews=not given.get("link_preview_options", {}).get("is_disabled"),
        )
        self.posts.append(post)
        return web.json_response({"ok": True, "result": self.message(text=text)})
