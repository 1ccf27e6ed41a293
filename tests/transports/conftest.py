import asyncio
import os
import socket
from contextlib import AsyncExitStack

import aiohttp
import pytest

from chat_platforms import loopback
from chimera.testing.conformance import RecordingInbox, until
from chimera.transports import Transport


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(socket, "getaddrinfo", loopback.getaddrinfo)
    # With aiodns installed, aiohttp would not ask the function above.
    monkeypatch.setattr("aiohttp.connector.DefaultResolver", aiohttp.ThreadedResolver)
    loopback.refused.clear()
    yield
    assert not loopback.refused


@pytest.fixture
async def open_transport(make_runtime):
    """`await open_transport(stand_in, SETTING=…)` starts the stand-in and gives its transport."""
    async with AsyncExitStack() as stack:

        async def start(platform, **env):
            await stack.enter_async_context(platform)
            transport = make_runtime(platform.env | env).one(Transport, platform.name)
            stack.push_async_callback(transport.close)
            return transport

        yield start


@pytest.fixture
async def listen(open_transport):
    """`await listen(stand_in)` gives the inbox of its connected transport."""
    tasks = []

    async def start(platform):
        inbox = RecordingInbox()
        inbox.transport = await open_transport(platform)
        platform.webhook = lambda request: inbox.transport.webhook(request, inbox)
        inbox.listening = asyncio.create_task(inbox.transport.listen(inbox))
        tasks.append(inbox.listening)
        await until(lambda: inbox.identities)
        return inbox

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
