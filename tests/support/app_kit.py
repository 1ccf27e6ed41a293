"""The app on a real socket, with a scripted model, and a client that reads it as the page does."""

import asyncio
import json
import os
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import httpx

from chimera.conversation import Conversation, Options
from chimera.events import Progress, TextDelta
from chimera.governance import Check, Level, Verdict
from chimera.models import Completion, Message, Receipt
from chimera.providers import Offer, Provider
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import ScriptedProvider, plugin
from chimera_server import _web
from chimera_server._app.items import for_the_page
from chimera_server._app.session import Session
from chimera_server._app.site import running

PATIENCE = 90
PAUSE = "⏸"
_ENVIRONMENT = {
    "CHIMERA_DEFAULT_MODEL": "scripted/model",
    # Addresses that cannot be dialled, for the providers whose keys the tests set.
    "CHIMERA_OPENROUTER_DECISIONS_BASE": "http://",
    "GROQ_API_BASE": "http://",
    "OPENROUTER_API_BASE": "http://",
}


async def _until(event):
    while not event.is_set():
        await asyncio.sleep(0.02)


class PausingModel(ScriptedProvider):
    """A reply stops at the piece that holds PAUSE, until `resume` is set."""

    def __init__(self):
        super().__init__()
        self.resume = threading.Event()

    async def stream(self, request, endpoint):
        async for chunk in super().stream(request, endpoint):
            yield chunk
            if isinstance(chunk, TextDelta) and PAUSE in chunk.text:
                await _until(self.resume)


class Embedded(Provider):
    """Stands in for the embedded model. Its download waits at 40% until `resume` is set."""

    name = "local"

    def __init__(self):
        self.resume, self.error = threading.Event(), None

    def serves(self, model):
        return model == "local"

    async def offers(self):
        return [Offer("local", "a small model on this machine (a 6.2 GB download)", ready=False)]

    async def stream(self, request, endpoint):
        yield Progress("Downloading the model (6.2 GB)", 40, 100)
        await _until(self.resume)
        if self.error:
            raise self.error
        yield Completion(Message("assistant", "Hello from here."))


class Migrations(Check):
    name = "migrations"

    def judge(self, action):
        if any("migrations/" in path for path in action.paths):
            return Verdict(Level.REVIEW, "it changes a database migration")
        return None


class App:
    def __init__(self, model, env=None, options=None, workspace=None, **hooks):
        environ = {**os.environ, **_ENVIRONMENT, **(env or {})}
        environ = {name: value for name, value in environ.items() if value is not None}
        plugins = {"scripted": plugin(providers=[model]), "throwaway": plugin(**hooks)}
        runtime = Runtime(Settings(environ), plugins=plugins)
        self.runtime = runtime.derive(command="app", workspace=workspace)
        ready, self._stopping = Future(), threading.Event()

        async def serve():
            listener = _web.bind("127.0.0.1", 0)
            async with self.runtime, running(self.runtime, options or Options(), listener) as link:
                ready.set_result((link, asyncio.get_running_loop()))
                await asyncio.to_thread(self._stopping.wait)

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self._thread.start()
        self.link, self._loop = ready.result(PATIENCE)
        self.address, _, ticket = self.link().partition("/#ticket=")
        self.http = httpx.Client(base_url=self.address, timeout=PATIENCE, verify=False)
        self.http.headers["Authorization"] = f"Bearer {self.post('enter', ticket=ticket)['key']}"

    def close(self):
        self._stopping.set()
        self._thread.join(PATIENCE)
        self.http.close()

    def run(self, coroutine):
        return self.begin(coroutine).result(PATIENCE)

    def begin(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def get(self, path, status=200, **query):
        return _body(self.http.get(f"/api/{path}", params=query), status)

    def post(self, path, status=200, thread=None, **data):
        query = {} if thread is None else {"thread": thread}
        return _body(self.http.post(f"/api/{path}", json=data, params=query), status)

    def attach(self, name, content, thread="t", status=200):
        query = {"thread": thread, "name": name}
        return _body(self.http.post("/api/thread/attach", content=content, params=query), status)

    def send(self, text, thread="t", **more):
        self.post("thread/send", thread=thread, text=text, **more)

    def turn(self, text, thread="t", **more):
        self.send(text, thread, **more)
        return self.view(thread, until=lambda view: not view.state["running"])

    def view(self, thread="t", until=lambda view: True):
        with self.watching(thread) as view:
            return view.wait(until)

    def replayed(self, thread="t"):
        """The view that a restarted app would give, without the cost of starting one."""
        session = self.run(Session.open(self.runtime, thread, Options(), lambda: None))
        items = [for_the_page(item, self.runtime.settings) for item in session.items.since(0)]
        frame = {"whole": True, "items": items, "state": session.state(), "activity": {}}
        return View([f"data: {json.dumps(frame)}"]).wait(lambda view: True)

    @contextmanager
    def watching(self, thread="t"):
        with self.http.stream("GET", "/api/thread/events", params={"thread": thread}) as response:
            yield View(response.raise_for_status().iter_lines())

    def spend(self, days_ago=0, **fields):
        when = (datetime.now() - timedelta(days_ago)).astimezone().isoformat("T", "seconds")
        self.runtime.spending.settle(None, Receipt(**{"time": when, "model": "a/b", **fields}))


class View:
    """What the frames so far add up to."""

    def __init__(self, lines):
        self._lines, self.items = lines, {}

    def wait(self, until):
        for line in self._lines:
            if line.startswith("data: "):
                frame = json.loads(line[6:])
                self.state, self.activity = frame["state"], frame["activity"]
                self.items = {} if frame["whole"] else self.items
                self.items |= {item["id"]: item for item in frame["items"]}
                if until(self):
                    return self
        raise AssertionError("the stream ended")

    def of(self, type):
        return [item for item in self.items.values() if item["type"] == type]

    @property
    def types(self):
        return [item["type"] for item in self.items.values() if item["type"] != "gone"]


def idle(view):
    return not view.state["running"]


def asking(view):
    return view.state["question"]


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


async def in_a_terminal(app, text, thread="t", **view):
    """Type a line into a conversation of its own, as `chimera chat` does."""
    await (await Conversation.open(app.runtime.derive(**view), thread)).handle(text)


def open_thread(visit, app, thread="t"):
    page = visit(app.link())
    page.get_by_label("Message").wait_for()
    with page.expect_response(f"**/events?thread={thread}"):
        page.goto(f"{app.address}/#/code/{thread}")
    return page


def say(page, text):
    button(page, "Send").wait_for()
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def write(files):
    for name, text in files.items():
        Path(name).write_text(text)


def _body(response, status):
    assert response.status_code == status, response.text
    return response.json()
