"""What the gateway's tests share: a chat platform, a tool that needs approval, and waiting."""

import asyncio
import itertools
import json
import re
import time
from dataclasses import dataclass, field

from chimera.events import Notice
from chimera.governance import Check, Level, Verdict
from chimera.testing import Reply, ScriptedProvider, call
from chimera.tools.base import Tool
from chimera.transports import Incoming, Sender, Transport, TransportError

_ids = itertools.count(1)


async def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        await asyncio.sleep(0.01)
    return found


def notices(events):
    return "\n".join(event.text for event in events if isinstance(event, Notice))


def prompt(request):
    """Everything that an in-process model was sent."""
    return "\n".join(message.content for message in request.messages)


def server_sent(text):
    """The JSON objects of an event stream."""
    return [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]


class Echo(ScriptedProvider):
    """Repeats the last line that it was sent. One that begins with "hold" waits for `release`.

    A line such as `launch {"what": "x"}` calls that tool, and the result is repeated.
    """

    def __init__(self):
        super().__init__(otherwise=self.reply)
        self.release = asyncio.Event()
        self.held = 0

    def reply(self, request):
        last = request.messages[-1]
        if last.role == "tool":
            return f"result: {last.content}"
        line = last.content.splitlines()[-1]
        if wish := re.fullmatch(r"(\w+) (\{.*\})", line):
            return call(wish[1], **json.loads(wish[2]))
        return Reply(f"echo: {line}")

    async def stream(self, request, endpoint):
        if request.messages[-1].content.startswith("hold"):
            self.held += 1
            try:
                await self.release.wait()
            finally:
                self.held -= 1
        async for chunk in super().stream(request, endpoint):
            yield chunk


class Launch(Tool):
    name = "launch"
    description = "Launch something."
    parameters = {"type": "object", "properties": {"what": {"type": "string"}}}
    effects = ()

    def __init__(self):
        self.launched = []

    def run(self, what=""):
        self.launched.append(what)
        return "launched"


class AskFirst(Check):
    name = "ask-first"

    def judge(self, action):
        return Verdict(Level.REVIEW, "it launches") if action.tool.name == "launch" else None


@dataclass
class Post:
    chat_id: str
    text: str
    reply_to: str = ""
    buttons: list = field(default_factory=list)


class Platform(Transport):
    """A platform in the test's own process. `failures` are raised by `listen`, one each time."""

    name = "fake"

    def __init__(self, name="fake", **attributes):
        self.name, self.inbox, self.posting = name, None, False
        self.posts, self.typed, self.files = [], [], {}
        self.lacks, self.failures, self.post_failures, self.connections = [], [], [], []
        self.sending = asyncio.Event()
        self.sending.set()
        vars(self).update(attributes)

    def missing(self, *, receiving):
        return self.lacks

    async def listen(self, inbox):
        self.connections.append(time.monotonic())
        if self.failures:
            raise self.failures.pop(0)
        inbox.connected("@bot")
        self.inbox = inbox
        await asyncio.Event().wait()

    def parts(self, text):
        return [text]

    async def post(self, chat_id, part, *, reply_to="", buttons=()):
        self.posting = True
        await self.sending.wait()
        if self.post_failures:
            raise self.post_failures.pop(0)
        self.posts.append(Post(chat_id, part, reply_to, list(buttons)))

    async def typing(self, message):
        self.typed.append(message.id)

    async def download(self, attachment, limit):
        if attachment.reference not in self.files:
            raise TransportError("That file is gone.")
        return self.files[attachment.reference]

    @property
    def texts(self):
        return [post.text for post in self.posts]

    async def write(self, text, sender="ann", chat=None, **more):
        """Deliver a message, by default in the sender's own chat."""
        inbox = await until(lambda: self.inbox)
        more = {"id": f"m{next(_ids)}", "direct": chat is None, **more}
        message = Incoming(text=text, sender=Sender(sender), chat_id=chat or sender, **more)
        await inbox.deliver(message)
        return message

    async def ask(self, text, sender="ann", chat=None, **more):
        """Deliver a message, and return the next post."""
        count = len(self.posts)
        await self.write(text, sender, chat, **more)
        return (await until(lambda: self.posts[count:]))[0].text

    async def question(self, number=1):
        """Wait for a question's code."""
        codes = await until(lambda: re.findall(r"/yes (\w{6})", "".join(self.texts))[number - 1 :])
        return codes[0]
