"""The files behind threads, and a plugin's store in their place."""

import asyncio
import json
from collections import defaultdict

import pytest

from chimera.conversation import delete_thread
from chimera.errors import UsageError
from chimera.threads import StoredThread, ThreadStore, thread_store


class Remote(ThreadStore):
    """Like a database, it takes a moment and holds only JSON."""

    name = "remote"

    def __init__(self):
        self.rows, self.locks = defaultdict(list), defaultdict(asyncio.Lock)

    def hold(self, thread):
        return self.locks[thread]

    async def read(self, thread, cursor=0):
        return [json.loads(row) for row in self.rows[thread][cursor:]], len(self.rows[thread])

    async def append(self, thread, records):
        await asyncio.sleep(0.01)
        assert self.locks[thread].locked()
        self.rows[thread] += map(json.dumps, records)
        return len(self.rows[thread])

    async def threads(self):
        for id, rows in self.rows.items():
            yield StoredThread(id, 0, json.loads(rows[0]))

    async def delete(self, thread):
        del self.rows[thread]


async def test_a_plugins_store_replaces_the_files(start, model, workspace):
    model.otherwise, store = "ok", Remote()
    a, b = await start(thread_stores=[store]), await start(thread_stores=[store])
    await asyncio.gather(a.send("one"), b.send("two"), a.send("three"))
    resumed = await start(thread_stores=[store])
    assert [turn.request for turn in resumed.turns] == ["one", "two", "three"]
    assert resumed.turns == a.turns and resumed.cost.calls == 3
    assert not (workspace / ".chimera" / "sessions").exists()


async def test_ids_that_differ_in_case_have_names_that_differ_in_more(start, model, workspace):
    model.otherwise = "ok"
    for id in ("bob", "Bob", "BOB"):
        await (await start(id)).send("hi")
    assert len({path.name.lower() for path in (workspace / ".chimera/sessions").iterdir()}) == 3


@pytest.mark.parametrize("id", ["../../escape", "a/b", ".", "a%2Fb", "a+b c", "Bob", "会" * 200])
async def test_any_id_stays_in_the_folder_and_is_listed(start, model, workspace, id):
    model.add("ok")
    chat = await start(id)
    await chat.send("hi")
    assert len(list((workspace / ".chimera" / "sessions").iterdir())) == 1
    assert [thread.id async for thread in thread_store(chat.runtime).threads()] == [id]


async def test_one_chats_messages_run_in_order_and_other_chats_meanwhile(start, model):
    model.otherwise = "ok"
    chat, other = await start(), await start("other")
    async with thread_store(chat.runtime).hold("t"):
        waiting = asyncio.gather(*(chat.send(str(number)) for number in range(5)))
        await other.send("not held up")
        assert not chat.turns
    await waiting
    assert [turn.request for turn in chat.turns] == list("01234")


async def test_a_thread_deleted_elsewhere_starts_over(start, model, make_runtime):
    model.otherwise = "ok"
    chat = await start()
    await chat.send("forget this")
    await delete_thread(make_runtime(), "t")
    await chat.send("anew")
    assert [turn.request for turn in (await start()).turns] == ["anew"]
    assert len(model.requests[-1].messages) == 2


async def test_the_first_format_opens_and_a_later_one_is_refused(start, workspace):
    records = [
        {"type": "start", "thread": "t", "scope": None, "command": "chat"},
        {"type": "turn", "kind": "chat", "request": "hi", "time": 1.0, "workspace": "/w"},
        {"type": "message", "message": {"role": "user", "content": "hi"}},
        {"type": "receipt", "time": "2026-01-01", "model": "m", "input_tokens": 5, "usd": 0.5},
        {"type": "message", "message": {"role": "assistant", "content": "hello"}},
        {"type": "end", "stop": "done", "note": "", "journal": None},
    ]
    path = workspace / ".chimera" / "sessions" / "t.jsonl"
    path.parent.mkdir(parents=True)
    text = "".join(json.dumps({"version": 1, "ledger": {}, **r}) + "\n" for r in records)
    path.write_text(text)
    chat = await start()
    assert (chat.turns[0].reply, chat.cost.usd) == ("hello", 0.5)
    assert not chat.runtime.ledger.tainted
    path.write_text(text + '{"version": 1, "type": "message", "message": 3}\n')
    assert (await start()).runtime.ledger.tainted
    path.write_text(text + '{"version": 2, "type": "new"}\n')
    with pytest.raises(UsageError, match="Upgrade Chimera"):
        await start()


async def test_a_turn_writes_as_much_late_in_a_thread_as_early(start, model, workspace):
    model.otherwise = "ok"
    chat, sizes = await start(), []
    for _ in range(30):
        await chat.send("the same request")
        sizes.append((workspace / ".chimera" / "sessions" / "t.jsonl").stat().st_size)
    assert sizes[-1] - sizes[-2] < (sizes[2] - sizes[1]) * 1.05
