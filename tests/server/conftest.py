"""Gateways on real sockets: in this process with `serve`, and in their own with `spawn`."""

from contextlib import AsyncExitStack

import httpx
import pytest

from chimera.conversation import Options
from chimera_server import _platforms
from chimera_server._gateway import gateway
from mailbox_transport import Served
from server_kit import AskFirst, Echo, Launch, Platform


class Running:
    def __init__(self, runtime, url, client, stack):
        self.runtime, self.url, self.http, self.stop = runtime, url, client, stack.aclose

    def post(self, text, chat_id="a", **more):
        return self.http.post("/chat", json={"text": text, "chat_id": chat_id, **more})

    async def say(self, text, chat_id="a", **more):
        response = await self.post(text, chat_id, **more)
        assert response.status_code == 200, response.text
        return response.json()["reply"]


@pytest.fixture
def model():
    return Echo()


@pytest.fixture
def launch():
    return Launch()


@pytest.fixture
def platform():
    return Platform()


@pytest.fixture
async def serve(make_runtime, launch, monkeypatch):
    """`await serve(platform, …, env={…})`. Each has a runtime of its own, as after a restart."""
    monkeypatch.setattr(_platforms, "TENDING_SECONDS", 0.05)
    monkeypatch.setattr(_platforms, "FIRST_WAIT", 0.02)

    async def start(*platforms, env=None, options=None, cron=False, wanted=None, **given):
        env = {"CHIMERA_FAKE_ALLOW": "ann", "CHIMERA_SERVER_DRAIN": "0", **(env or {})}
        given = {"tools": [launch], "governance_checks": [AskFirst()], **given}
        runtime = make_runtime(env, transports=platforms, **given)
        names = [each.name for each in platforms] if wanted is None else wanted
        place = {"host": "127.0.0.1", "port": 0, "transports": names, "cron": cron}
        own = AsyncExitStack()
        url = await own.enter_async_context(gateway(runtime, options or Options(), **place))
        client = httpx.AsyncClient(base_url=url, timeout=90, trust_env=False, verify=False)
        await stack.enter_async_context(client)
        stack.push_async_exit(own)
        return Running(runtime, url, client, own)

    async with AsyncExitStack() as stack:
        yield start


@pytest.fixture
def spawn(tmp_path, server):
    started = []

    def start(*flags, env=None):
        started.append(Served(tmp_path / f"log{len(started)}", *flags, env=env))
        return started[-1]

    yield start
    for each in started:
        each.kill()
