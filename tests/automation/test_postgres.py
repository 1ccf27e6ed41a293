import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from automation_kit import ask, queue_workflow, work
from chimera.errors import ChimeraError
from chimera.models import Receipt, Usage
from chimera.runtime import Runtime
from chimera.testing import Reply
from chimera.threads import thread_store
from chimera_automation import _cron, _database, _runs

pytestmark = [pytest.mark.postgres, pytest.mark.usefixtures("postgres")]

DAY = "2026-01-01"


def test_holds_from_many_machines_never_pass_the_cap():
    stores = [Runtime().spending for _ in range(4)]
    with ThreadPoolExecutor(16) as pool:
        given = pool.map(lambda n: stores[n % 4].reserve(str(n), DAY, 10, 1, 1), range(40))
        held = [str(n) for n, amount in enumerate(given) if amount]
    assert len(held) == 10
    receipt = Receipt(time=f"{DAY}T10:00:00", model="model", usd=0.25)
    stores[0].settle(held[0], receipt)
    assert stores[1].reserve("next", DAY, 10, 0.5, 1) == 0.75
    assert (stores[2].spent(DAY), list(stores[3].receipts())) == (0.25, [receipt])


def test_the_daily_cap_binds_workers_that_share_no_home(server, spawn, monkeypatch, tmp_path):
    monkeypatch.setenv("CHIMERA_DAILY_USD_CAP", "0.002")
    server.otherwise = lambda request: Reply(
        "ok", delay=0.05, usage=Usage(input_tokens=1, output_tokens=min(100, _limit(request)))
    )
    runtime = Runtime()
    for n in range(30):
        queue_workflow(runtime, ask("ask", "hi"), subject=str(n))
    workers = []
    for home in "ab":
        monkeypatch.setenv("CHIMERA_HOME", str(tmp_path / home))
        workers.append(spawn("worker", "--until-idle"))
    assert [worker.wait(200) for worker in workers] == [0, 0]
    assert 0.0015 < sum(receipt.usd for receipt in runtime.spending.receipts()) <= 0.002
    assert (
        "CHIMERA_DAILY_USD_CAP" in _runs.select(_database.of(runtime), "state = 'failed'")[0].reason
    )
    assert not list(tmp_path.rglob("usage.jsonl"))


def _limit(request):
    return request.body.get("max_tokens") or request.body["max_completion_tokens"]


async def test_a_slot_runs_once_however_many_fire_it(make_runtime, model):
    runtime = make_runtime()
    await runtime.invoke("cron_add", {"name": "a", "schedule": "@yearly", "action": "report"})
    _database.of(runtime).query("UPDATE chimera_cron SET due = 1000")
    databases = [_database.of(make_runtime()) for _ in range(6)]
    await asyncio.gather(*(asyncio.to_thread(_cron.fire, db, db.now()) for db in databases))
    model.add("A NUL: \0")
    assert [(run.state, run.output) for run in await work(runtime)] == [("done", "A NUL: \ufffd")]


async def test_gateways_share_threads_and_take_turns(make_runtime, postgres):
    one, two = thread_store(make_runtime()), thread_store(make_runtime())

    async def second():
        async with two.hold("chat"):
            await two.append("chat", [{"n": 3}])

    async with one.hold("chat"):
        cursor = await one.append("chat", [{"n": 1, "text": "\0 é"}])
        await asyncio.to_thread(postgres.restart)
        await one.append("chat", [{"n": 2}])
        waiting = asyncio.create_task(second())
        assert not (await asyncio.wait([waiting], timeout=0.3))[0]
    await waiting
    records, end = await one.read("chat", cursor)
    assert (records, await two.read("chat", end)) == ([{"n": 2}, {"n": 3}], ([], end))
    assert [(t.id, t.first) async for t in two.threads()] == [("chat", {"n": 1, "text": "\0 é"})]
    await one.delete("chat")
    assert await two.read("chat", end) == ((), 0)


async def test_a_hold_lost_in_an_outage_cannot_append(make_runtime, postgres):
    one, two = thread_store(make_runtime()), thread_store(make_runtime())
    async with one.hold("chat"):
        await asyncio.to_thread(postgres.restart)
        async with two.hold("chat"):
            with pytest.raises(ChimeraError, match="Another process took chat"):
                await one.append("chat", [{}])


async def test_a_chats_first_hold_waits_out_an_outage_too(make_runtime, postgres):
    """Holds have a connection of their own, which is opened after the thread was read."""
    store = thread_store(make_runtime())

    async def first_turn():
        async with store.hold("chat"):
            await store.append("chat", [{"n": 1}])

    await store.read("chat")
    postgres.stop()
    turn = asyncio.create_task(first_turn())
    await asyncio.wait([turn], timeout=0.3)
    await asyncio.to_thread(postgres.start)
    await turn
    assert (await store.read("chat"))[0] == [{"n": 1}]


def test_a_chat_continues_on_another_machine(chimera, server, tmp_path):
    server.otherwise = "Noted."
    for home, line in (("a", "my word is plum"), ("b", "and the word?")):
        env = {"CHIMERA_HOME": str(tmp_path / home)}
        result = chimera("chat", "-s", "shared", input=f"{line}\n", env=env)
        assert result.exit_code == 0, result.stderr
    assert "my word is plum" in server.requests[-1].text


def test_a_database_that_is_down_or_newer_is_named(chimera, postgres):
    chimera("kanban", "add", "a")
    assert not Path(".chimera/automation.db").exists()
    postgres.stop()
    try:
        assert "Cannot reach the database" in chimera("kanban", "board").stderr
    finally:
        postgres.start()
    _database.of(Runtime()).query("INSERT INTO chimera_format VALUES (99)")
    assert "Upgrade Chimera" in chimera("kanban", "board").stderr
