"""A worker that is running obeys what another process saves."""

import asyncio
from contextlib import suppress
from pathlib import Path

from automation_kit import queue_workflow, wait_until
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import call
from chimera_automation import _database, _runs, _worker
from server_kit import notices

TASK = {"name": "work", "uses": "agent", "with": {"task": "Write the note."}}


async def test_its_next_run_obeys(server, monkeypatch, events):
    def reply(request):
        if request.body["messages"][-1]["role"] == "tool":
            return "Done."
        return call("write_file", path="note", content="x")

    async def run(**changes):
        for name, value in changes.items():
            Settings().save(name, value)
        Path("note").unlink(missing_ok=True)
        server.requests.clear()
        id, db = queue_workflow(runtime, TASK).id, _database.of(runtime)
        await asyncio.to_thread(wait_until, lambda: _runs.get(db, id).state.ended)
        return _runs.get(db, id)

    server.otherwise = reply
    for name, value in server.env.items():
        monkeypatch.delenv(name)
        Settings().save(name, value)
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    runtime = Runtime().derive(sink=events.append)
    worker = asyncio.create_task(_worker.serve(runtime, 1))
    try:
        assert ((await run()).state, Path("note").exists()) == ("done", True)

        await run(
            CHIMERA_REACH="read_only",
            CHIMERA_DEFAULT_MODEL="openai/other",
            CHIMERA_PRICES="openai/other=1/2",
            CHIMERA_WORKER_LEASE="5",
            OPENAI_API_KEY=None,
        )
        assert not Path("note").exists()
        assert {request.body["model"] for request in server.requests} == {"other"}
        assert not any("sk-scripted" in str(request.headers) for request in server.requests)
        assert "CHIMERA_WORKER_LEASE has changed, but applies only once" in notices(events)

        capped = await run(CHIMERA_DAILY_USD_CAP="0.000001")
        assert (capped.state, server.requests) == ("failed", [])
        assert "CHIMERA_DAILY_USD_CAP" in capped.reason
    finally:
        worker.cancel()
        with suppress(asyncio.CancelledError):
            await worker
        await runtime.__aexit__()
