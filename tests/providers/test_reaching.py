"""Proxies, keep-alives and local servers."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest
import pytest_asyncio

from chimera.errors import UsageError
from chimera.models import Request, ToolSpec
from chimera.providers import ProviderError

HI = Request.of("hi")
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"


@pytest_asyncio.fixture
async def listen():
    """Serve a handler of raw connections on loopback, and return its port."""
    servers = []

    async def listen(handle):
        async def serve(reader, writer):
            with suppress(ConnectionError, asyncio.CancelledError):
                await handle(reader, writer)
            writer.close()

        servers.append(await asyncio.start_server(serve, "127.0.0.1"))
        return servers[-1].sockets[0].getsockname()[1]

    yield listen
    for running in servers:
        running.close()


async def read_request(reader):
    head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
    length = head.partition("content-length:")[2].split("\r")[0]
    return head.split()[1], json.loads(await reader.readexactly(int(length or 0)) or "{}")


def dripping(lines):
    async def handle(reader, writer):
        await read_request(reader)
        writer.write(STREAM)
        for line in lines:
            writer.write(f"{line}\n\n".encode())
            await writer.drain()
            await asyncio.sleep(0.05)

    return handle


@pytest.mark.parametrize(
    ("model", "keep_alive"),
    [
        ("openrouter/a/b", ": OPENROUTER PROCESSING"),
        ("openai/other", 'data: {"choices": [{"delta": {"content": ""}}]}'),
        ("openai/gpt-6-luna", 'data: {"type": "keepalive"}'),
        ("anthropic/claude-haiku-5-5", 'event: ping\ndata: {"type": "ping"}'),
        ("deepseek/deepseek-flash", ": keep-alive"),
    ],
)
async def test_keep_alives_are_no_progress(reach, listen, model, keep_alive):
    port = await listen(dripping([keep_alive] * 2000))
    runtime = reach(model, CHIMERA_API_BASE=f"http://127.0.0.1:{port}", CHIMERA_TIMEOUT="0.3")
    with pytest.raises(ProviderError, match="silent for too long"):
        await runtime.complete(HI)


async def test_a_slow_call_is_progress(reach, listen):
    piece = {"tool_calls": [{"index": 0, "function": {"arguments": " "}}]}
    lines = [f"data: {json.dumps({'choices': [{'delta': piece}]})}"] * 30
    port = await listen(dripping([*lines, "data: [DONE]"]))
    runtime = reach("openai/m", CHIMERA_API_BASE=f"http://127.0.0.1:{port}", CHIMERA_TIMEOUT="1")
    assert (await runtime.complete(HI)).message.tool_calls


@pytest.mark.parametrize(("trained", "window"), [(262_144, 65_536), (32_768, 32_768)])
async def test_ollama_gets_an_agents_window_and_time(reach, listen, monkeypatch, trained, window):
    import chimera_providers._adapting as adapting

    asked, timeouts, read = {}, [], adapting._read
    monkeypatch.setattr(adapting, "_read", lambda *a: timeouts.append(a[-1]) or read(*a))

    async def ollama(reader, writer):
        path, asked[len(asked)] = await read_request(reader)
        reply = {"model_info": {"general.architecture": "q", "q.context_length": trained}}
        if path == "/api/chat":
            reply = {"model": "q", "message": {"role": "assistant", "content": "ok"}, "done": True}
        writer.write(STREAM + json.dumps(reply).encode() + b"\n")

    runtime = reach("ollama_chat/q", CHIMERA_API_BASE=f"http://127.0.0.1:{await listen(ollama)}")
    assert (await runtime.complete(Request.of("hi", tools=[ToolSpec("t", "", {})]))).text == "ok"
    assert [body["options"]["num_ctx"] for body in asked.values() if "options" in body] == [window]
    assert ((await runtime.model_info()).context_window, timeouts) == (window, [900])


def socks(port, asked):
    """A SOCKS5 proxy that takes every name to one port on loopback."""

    async def relay(reader, writer):
        while data := await reader.read(65_536):
            writer.write(data)
        writer.close()

    async def handle(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\x05\x00")
        asked.append((await reader.readexactly((await reader.readexactly(5))[4] + 2))[:-2].decode())
        writer.write(b"\x05\x00\x00\x01\x7f\x00\x00\x01\x00\x00")
        far = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(relay(reader, far[1]), relay(far[0], writer))

    return handle


# If the proxy were passed over, the name would go to no real resolver.
NO_RESOLVER = """
import asyncio, socket
from chimera.models import Request
from chimera.runtime import Runtime
resolve = socket.getaddrinfo
def only_loopback(host, *rest, **more):
    assert host in ("127.0.0.1", b"127.0.0.1"), host
    return resolve(host, *rest, **more)
socket.getaddrinfo = only_loopback
async def main():
    async with Runtime() as runtime:
        for model in ("anthropic/claude-haiku-5-5", "deepseek/deepseek-flash", "groq/local"):
            print((await runtime.complete(Request.of("hi", model=model))).text)
asyncio.run(main())
"""


async def test_both_paths_use_a_socks_proxy_except_for_this_machine(server, listen):
    server.otherwise, asked = "ok", []
    port = await listen(socks(int(server.url.split(":")[2].removesuffix("/v1")), asked))
    env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    env |= {"ALL_PROXY": f"socks5h://127.0.0.1:{port}", "GROQ_API_BASE": server.url}
    for name in ("anthropic", "deepseek", "groq"):
        env.setdefault(f"{name.upper()}_API_BASE", f"http://{name}.invalid/v1")
        env[f"{name.upper()}_API_KEY"] = "sk-0000"
    command = [sys.executable, "-c", NO_RESOLVER]
    done = await asyncio.to_thread(subprocess.run, command, env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["ok"] * 3, done.stderr
    assert asked == ["anthropic.invalid", "deepseek.invalid"]


async def test_a_proxy_of_an_unknown_kind_is_named_without_its_password(reach, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://ann:hunter2@127.0.0.1:1")
    with pytest.raises(UsageError, match="socks5://") as caught:
        await reach("openai/m", CHIMERA_API_BASE="http://model.invalid").complete(HI)
    assert "hunter2" not in str(caught.value)
