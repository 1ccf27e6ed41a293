"""`chimera serve` as a process: its flags, SIGTERM, and `kill -9`."""

import asyncio
import itertools
import json
import random
import re
import time

import httpx

from chimera.conversation import Conversation
from chimera.testing import Reply
from chimera_automation import _database, _runs
from mailbox_transport import Mailbox
from server_kit import until


def echo(request, delay=0.0):
    return Reply(f"echo: {request.body['messages'][-1]['content']}", delay=delay)


def client(url):
    return httpx.AsyncClient(base_url=url, timeout=90, trust_env=False, verify=False)


async def test_sigterm_lets_the_running_turn_finish(spawn, server, workspace):
    def after_the_signal(request):
        served.process.terminate()
        while "Stopping" not in served.log and served.process.poll() is None:
            time.sleep(0.01)
        return echo(request)

    server.add(after_the_signal)
    served = spawn("--model", "openai/other", "--no-memory", "-w", "there")
    async with client(await served.address()) as http:
        response = await http.post("/chat", json={"text": "hi"})
    assert response.json()["reply"] == "echo: hi"
    assert await asyncio.to_thread(served.process.wait, 90) == 0
    assert "Traceback" not in served.log and (workspace / "there").is_dir()
    assert server.requests[0].body["model"] == "other"
    assert "remember" not in json.dumps(server.requests[0].body["tools"])


async def test_kill_9_at_random_points_loses_nothing_that_was_acknowledged(
    spawn, server, tmp_path, chimera, make_runtime
):
    """Three kinds of acknowledgement: a `/chat` reply, a webhook's 202 and a platform's."""
    chance, numbers = random.Random(7), itertools.count(100)
    server.otherwise = lambda request: echo(request, chance.uniform(0, 0.03))
    mailbox = Mailbox(tmp_path / "mailbox")
    env = {**mailbox.install(), "CHIMERA_SERVER_LEASE": "1", "CHIMERA_SERVER_RATE": "0"}
    await asyncio.to_thread(chimera, "cron", "add", "note", "in", "Note it.", "--webhook")
    put, replied, stored, kills = {"a": [], "b": []}, [], [], 3

    async def talk(http):
        while True:
            text = f"h{next(numbers)}"
            assert (await http.post("/chat", json={"text": text})).status_code == 200
            replied.append(text)

    async def deliver(http):
        while True:
            text = f"w{next(numbers)}"
            assert (await http.post("/webhook/in", content=text)).status_code == 202
            stored.append(text)
            await asyncio.sleep(0.02)

    for _ in range(kills):
        served = spawn("--transport", "mailbox", "--no-cron", env=env)
        async with client(await served.address()) as http:
            before = len(replied), len(stored)
            load = asyncio.gather(talk(http), deliver(http), return_exceptions=True)
            await until(lambda b=before: len(replied) > b[0] and len(stored) > b[1])
            for chat in "ab" * 4:
                put[chat].append(text := f"p{next(numbers):06}")
                mailbox.put(text, chat, text)
            await until(lambda: len(list((mailbox.folder / "in").iterdir())) < 4)
            await asyncio.sleep(chance.uniform(0, 0.1))
            served.kill()
            assert all(isinstance(error, httpx.TransportError) for error in await load)

    def answered(chat):
        return [re.search(r"p\d+", text)[0] for to, text in mailbox.replies() if to == chat]

    await spawn("--transport", "mailbox", "--no-cron", env=env).address()
    await until(lambda: all(set(answered(chat)) == set(put[chat]) for chat in put))
    for chat, texts in put.items():
        # Only a kill between sending a reply and noting so repeats one.
        assert answered(chat) == sorted(answered(chat))
        assert len(answered(chat)) <= len(texts) + kills
    asked = [request.body["messages"][-1]["content"] for request in server.requests]
    assert len(asked) == len(set(asked))
    runtime = make_runtime()
    thread = await Conversation.open(runtime, "http:default")
    assert {f"echo: {text}" for text in replied} <= {turn.reply for turn in thread.turns}
    runs = _runs.select(_database.of(runtime), "1 = 1")
    assert set(stored) <= {run.spec["data"].split()[-1] for run in runs}
