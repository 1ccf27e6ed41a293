"""`chimera serve` under load, beside chimera-agent's, against a stand-in model that takes 1 s.

    python benchmarks/gateway_load.py --peers /tmp/peers

The peer is installed in that folder by name if it is not there. Linux only.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import re
import resource
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from chimera.testing import ScriptedServer
from harness import cpu_seconds, environment
from peers import chimera_agent_settings, peer

PATIENCE = 600


class Gate:
    """Opens once so many tickets have come. A call that is tried again counts once."""

    def __init__(self, tickets: int) -> None:
        self._wanted, self._come, self._open = tickets, set[str](), asyncio.Event()

    async def wait(self, ticket: str) -> None:
        self._come.add(ticket)
        if len(self._come) >= self._wanted:
            self._open.set()
        await self._open.wait()


class Model(ScriptedServer):
    """Answers with the newest ticket in the request, so that a reply to another chat is noticed.

    It runs on one event loop, since a thread for each of thousands of calls would take both cores.
    """

    delay = 1.0
    gate: Gate | None = None

    def __enter__(self) -> Self:
        self._listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=asyncio.run, args=(self._listen(),), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """It ends with the process."""

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"

    async def _listen(self) -> None:
        server = await asyncio.start_server(self._converse, sock=self._listener, backlog=4096)
        await server.serve_forever()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                kind, body = "application/json", "{}"
                if size := re.search(rb"(?i)content-length: *(\d+)", head):
                    kind, body = await self._reply(await reader.readexactly(int(size[1])))
                fields = f"Content-Type: {kind}\r\nContent-Length: {len(body)}"
                writer.write(f"HTTP/1.1 200 OK\r\n{fields}\r\n\r\n{body}".encode())

    async def _reply(self, request: bytes) -> tuple[str, str]:
        ticket = ["nothing", *re.findall(r"ticket-[\w-]+", request.decode())][-1]
        if self.gate:
            await self.gate.wait(ticket)
        await asyncio.sleep(self.delay)
        message = {"role": "assistant", "content": f"Noted {ticket}."}
        choice = {"index": 0, "finish_reason": "stop", "message": message, "delta": message}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        reply = json.dumps({"id": "r", "model": "scripted", "choices": [choice], "usage": usage})
        if json.loads(request).get("stream"):
            return "text/event-stream", f"data: {reply}\n\ndata: [DONE]\n\n"
        return "application/json", reply


@dataclass
class Wave:
    turns: int
    errors: int
    seconds: float
    cpu: float

    @property
    def milliseconds(self) -> float:
        """CPU time for each turn that was answered."""
        return 1000 * self.cpu / max(1, self.turns - self.errors)


@dataclass
class Gateway:
    pid: int
    port: int

    def megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024

    def wave(self, name: str, chats: int, width: int, turn: int = 1) -> Wave:
        """Give each of `chats` chats one message, `width` of them at a time."""

        async def run() -> list[bool]:
            room = asyncio.Semaphore(width)

            async def one(chat: str) -> bool:
                async with room:
                    return await self._say(chat, f"ticket-{chat}-{turn}")

            return await asyncio.gather(*(one(f"{name}{number}") for number in range(chats)))

        started, cpu = time.monotonic(), cpu_seconds(self.pid)
        errors = asyncio.run(run()).count(False)
        return Wave(chats, errors, time.monotonic() - started, cpu_seconds(self.pid) - cpu)

    async def _say(self, chat: str, ticket: str) -> bool:
        # On a bare socket: an HTTP client's pool at this width would cost more than the gateway.
        body = json.dumps({"text": f"Please take note of {ticket}.", "chat_id": chat})
        head = (
            f"POST /chat HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\nConnection: close\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        try:
            async with asyncio.timeout(PATIENCE):
                reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
                try:
                    writer.write((head + body).encode())
                    answer = await reader.read()
                finally:
                    writer.close()
        except OSError:
            return False
        return answer[9:12] == b"200" and f"Noted {ticket}.".encode() in answer


@contextmanager
def serving(command: Sequence[object], server: ScriptedServer, **more: str) -> Iterator[Gateway]:
    """Run a gateway in an empty folder, and warm it up."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        workspace = Path(folder, "workspace")
        workspace.mkdir()
        process = subprocess.Popen(
            [*map(str, command), "--port", str(port)],
            env=environment(server, Path(folder, "home")) | more,
            cwd=workspace,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            gateway, deadline = Gateway(process.pid, port), time.monotonic() + PATIENCE
            while gateway.wave("first", 1, 1).errors:
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise SystemExit(f"{command} does not answer:\n{log.read()[-2000:].decode()}")
                time.sleep(0.5)
            gateway.wave("warm", 20, 4)
            yield gateway
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()
            process.wait()


def row(what: str, figure: str, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else f"{target}, {'met' if met else 'missed'}"
    print(f"| {what} | {figure} | {verdict} |", flush=True)


def wide(gateway: Gateway, model: Model, chats: int) -> float:
    """Take two turns in every chat at once, and return the CPU milliseconds of a turn."""
    # The model's second starts only when every chat has called it, so that none ends early.
    waves = []
    for turn in (1, 2):
        model.gate = Gate(chats)
        waves.append(gateway.wave("wide", chats, chats, turn))
    model.gate = None
    errors, peak = sum(wave.errors for wave in waves), gateway.megabytes("VmHWM")
    limit = 250 if chats <= 1000 else 600
    row(f"Errors in {chats:,} chats at once, two turns each", str(errors), "0", not errors)
    row("Peak memory", f"{peak:.0f} MB", f"{limit} MB", peak <= limit)
    row("Until the last of them is answered", f"{max(wave.seconds for wave in waves):.1f} s")
    milliseconds = sum(wave.milliseconds for wave in waves) / 2
    row("CPU a turn", f"{milliseconds:.2f} ms")
    return milliseconds


def against(gateway: Gateway, ours: float) -> None:
    """The peer drops connections at width, so its figure is its better one of two widths."""
    narrow = [gateway.wave("narrow", 40, 4, turn) for turn in (1, 2)]
    burst = gateway.wave("burst", 200, 200)
    theirs = min(sum(wave.milliseconds for wave in narrow) / 2, burst.milliseconds)
    row("chimera-agent: errors in 200 chats at once", str(burst.errors))
    row("chimera-agent: peak memory", f"{gateway.megabytes('VmHWM'):.0f} MB")
    row("chimera-agent: CPU a turn", f"{theirs:.2f} ms")
    row("CPU a turn, to chimera-agent's", f"{ours / theirs:.2f}×", "0.25×", ours <= theirs / 4)


def many(gateway: Gateway, model: Model, chats: int) -> None:
    """Flat means within a tenth of the size after the first fifth, when the caches are full."""
    model.delay, sizes, errors = 0.0, [], 0
    for part in range(5):
        errors += gateway.wave(f"many{part}-", chats // 5, 100).errors
        sizes.append(gateway.megabytes())
    figures = f"{', '.join(f'{size:.0f}' for size in sizes)} MB, with {errors} errors"
    flat = not errors and max(sizes) <= sizes[0] * 1.1
    row(f"Memory after each fifth of {chats:,} chats", figures, "flat", flat)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="the peers' environments; without, no peer runs")
    parser.add_argument("--chimera", type=Path, default=Path(sys.executable).with_name("chimera"))
    parser.add_argument("--at-once", type=int, default=5000)
    parser.add_argument("--in-all", type=int, default=10_000, help="0 leaves that part out")
    options = parser.parse_args()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    ours = [options.chimera, "serve"]
    with Model() as model:
        print("| Measure | Figure | Target |\n|---|---|---|")
        with serving(ours, model) as gateway:
            milliseconds = wide(gateway, model, options.at_once)
        if options.peers:
            other = peer(options.peers.resolve(), "chimera-agent")
            with serving([other, "serve"], model, **chimera_agent_settings(model.url)) as gateway:
                against(gateway, milliseconds)
        if options.in_all:
            with serving(ours, model) as gateway:
                many(gateway, model, options.in_all)


if __name__ == "__main__":
    main()
