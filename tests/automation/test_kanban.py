import asyncio
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from automation_kit import wait_until, work
from chimera.contracts import Capability, Outcome
from chimera.runtime import Runtime
from chimera.testing import Reply, call
from chimera_automation import _board, _database, _runs, _worker


def maker(request):
    """A model that makes the file which its task names."""
    messages = request.body["messages"]
    if not request.body.get("tools") or messages[-1]["role"] == "tool":
        return "Done."
    return call("write_file", path=re.search(r"make (\w)\b", request.text)[1], content="x\n")


def columns(data):
    return {card["title"]: card["column"] for card in data("kanban", "board")["cards"]}


def test_adding_at_once_loses_nothing(data):
    def add(number):
        _board.add(_database.of(Runtime()), f"card {number}", "", "solve", "")

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(add, range(20)))
    assert len(columns(data)) == 20


def test_adding_and_reading_do_not_load_the_engine():
    script = (
        "import sys\nfrom chimera import cli\n"
        "for line in ('kanban add x', 'kanban board', 'cron add a @daily b', 'approvals'):\n"
        "    try: cli.main(line.split())\n"
        "    except SystemExit as exit: assert not exit.code\n"
        "assert not {'dbos', 'sqlalchemy', 'psycopg'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_mistakes_change_nothing(chimera, data):
    chimera("kanban", "add", "a")
    for arguments, message in [
        (["add", "b", "--lane", "slove"], "Did you mean solve?"),
        (["add", "b", "--lane", "meta"], "There is no lane meta"),
        (["add", "b", "--lane", "lifecycle"], "Give --verify"),
        (["add", " "], "needs a title"),
        (["move", "1", "dnoe"], "Did you mean done?"),
        (["move", "9" * 30, "done"], "There is no card"),
        (["rm", "x"], "There is no card"),
    ]:
        result = chimera("kanban", *arguments)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert chimera("kanban", "run").exit_code == 3
    assert columns(data) == {"a": "backlog"}
    chimera("kanban", "move", "1", "Done")
    assert columns(data) == {"a": "done"}
    chimera("kanban", "rm", "1")
    assert columns(data) == {}


def test_parallel_cards_end_in_done_or_in_review_with_the_reason(chimera, data, server):
    server.otherwise = maker
    chimera("kanban", "add", "good", "-a", "make a", "--verify", "test -e a -a ! -e c")
    chimera("kanban", "add", "make b", "--verify", "test -e b")
    chimera("kanban", "add", "bad", "-a", "make c", "--verify", "test -e never")
    result = chimera("kanban", "run", "-w", "project", "-j", "3")
    assert (result.exit_code, result.stdout) == (1, "2 done, 1 in review.\n")
    assert columns(data) == {"good": "done", "make b": "done", "bad": "review"}
    assert sorted(path.name for path in Path("project").iterdir()) == ["a", "b"]
    shown = chimera("kanban", "board").stdout
    assert "the check exited with 1" in shown and "Verified: `test -e b` passed" in shown
    cards = {card["title"]: card for card in data("kanban", "board")["cards"]}
    assert (cards["make b"]["status"], cards["bad"]["status"]) == ("verified", "failed")
    assert "lines" in cards["good"]["evidence"]


def test_a_killed_card_returns_to_the_backlog(chimera, data, server, spawn):
    server.add(Reply("never", delay=600))
    server.otherwise = maker
    chimera("kanban", "add", "make a", "--verify", "test -e a")
    process = spawn("kanban", "run")
    wait_until(lambda: server.requests)
    assert columns(data) == {"make a": "doing"}
    process.kill()
    process.wait()
    assert columns(data) == {"make a": "backlog"}
    assert chimera("kanban", "run").exit_code == 0
    assert Path("a").exists()


def test_a_card_that_no_worker_has_is_not_shown_as_doing(chimera, data, server):
    server.otherwise = maker
    chimera("kanban", "add", "make a", "--verify", "test -e a")
    assert "No worker is running" in chimera("kanban", "run", "--queue").stderr
    (card,) = data("kanban", "board")["cards"]
    assert (card["column"], card["reason"]) == ("backlog", "waiting for a worker")
    assert chimera("worker", "--until-idle").exit_code == 0
    assert columns(data) == {"make a": "done"}


def test_a_parked_card_shows_in_review_and_goes_on(chimera, data, server):
    def fetcher(request):
        if not request.body.get("tools") or request.body["messages"][-1]["role"] == "tool":
            return "Done."
        return call("run_shell", command="touch a", network=True)

    server.otherwise = fetcher
    chimera("kanban", "add", "fetch", "--verify", "test -e a")
    assert chimera("kanban", "run").exit_code == 1
    assert "waiting for approval" in chimera("kanban", "board").stdout
    assert chimera("approvals", "approve", data("approvals")["approvals"][0]["id"]).exit_code == 0
    assert columns(data) == {"fetch": "done"}
    assert Path("a").exists()


def test_an_agent_that_meta_saved_is_a_lane(chimera, data, server):
    server.add(json.dumps({"name": "maker", "tools": ["write_file"], "role": "You make files."}))
    assert chimera("meta", "make files", "--save").exit_code == 0
    server.otherwise = maker
    chimera("kanban", "add", "make a", "--lane", "maker", "--verify", "test -e a")
    assert chimera("kanban", "run").exit_code == 0
    assert Path("a").exists()
    assert "You make files." in server.requests[-1].text


def test_a_saved_agents_card_needs_work_that_survives_the_merge(chimera, data, server):
    def meanwhile(request):
        Path("b").touch()
        return maker(request)

    server.add(json.dumps({"name": "maker", "tools": ["write_file"], "role": "You make files."}))
    chimera("meta", "make files", "--save")
    server.otherwise = meanwhile
    chimera("kanban", "add", "make a", "--lane", "maker", "--verify", "test -e a -a ! -e b")
    assert chimera("kanban", "run").exit_code == 1
    assert (Path("a").exists(), Path("b").exists()) == (False, True)
    assert "after the merge" in data("kanban", "board")["cards"][0]["reason"]
    server.otherwise = " "
    chimera("kanban", "add", "idle", "--lane", "maker")
    chimera("kanban", "run")
    assert columns(data) == {"make a": "review", "idle": "review"}


class Writer(Capability):
    name = "writer"
    parameters = {"type": "object", "properties": {"task": {"type": "string"}}}

    def __init__(self, together):
        self.barrier = asyncio.Barrier(together)

    async def run(self, runtime, arguments):
        name, text = arguments["task"].split()
        (runtime.workspace / name).write_text(text)
        await self.barrier.wait()
        return Outcome(True)


async def queue(runtime, title, verify=""):
    card = await runtime.invoke("kanban_add", {"title": title, "lane": "writer", "verify": verify})
    db = _database.of(runtime)
    run = _board.run_of(db, card.data["card"]["id"], str(runtime.workspace), {"model": ""})
    _runs.move(db, run, _runs.State.NEW)


async def test_any_lane_is_isolated_and_merged_only_without_conflict(make_runtime):
    runtime = make_runtime(capabilities=[Writer(3)])
    await queue(runtime, "same one")
    await queue(runtime, "same two")
    await queue(runtime, "other three", verify="test -e same")
    await work(runtime)
    *rivals, checked = _board.current(runtime)
    winner, loser = sorted(rivals, key=lambda card: card.state)
    assert (winner.state, loser.state, checked.state) == ("done", "review", "review")
    assert "conflicts" in loser.reason
    assert Path("same").read_text() == winner.title.split()[1]
    assert not Path("other").exists()


async def test_a_worker_without_a_number_of_jobs_keeps_the_one_that_was_set(make_runtime):
    """Five cards that wait for each other end only if five run at once."""
    runtime = make_runtime({"CHIMERA_STEP_TIMEOUT": "60"}, capabilities=[Writer(5)])
    await _worker.serve(runtime, 5, until_idle=True)
    for name in "abcde":
        await queue(runtime, f"{name} text")
    await _worker.serve(runtime, None, until_idle=True)
    assert [card.state for card in _board.current(runtime)] == ["done"] * 5


async def test_moving_a_card_stops_its_work(make_runtime, monkeypatch):
    monkeypatch.setattr("chimera_automation._engine._WATCH_SECONDS", 0.05)
    writer = Writer(2)
    runtime = make_runtime(capabilities=[writer])
    await queue(runtime, "file text")
    worker = asyncio.create_task(runtime.invoke("worker", {}))
    await asyncio.to_thread(wait_until, lambda: writer.barrier.n_waiting)
    await runtime.invoke("kanban_move", {"id": 1, "column": "review"})
    await asyncio.to_thread(wait_until, lambda: not writer.barrier.n_waiting)
    worker.cancel()
    with pytest.raises(asyncio.CancelledError):
        await worker
    assert [card.state for card in _board.current(runtime)] == ["review"]
    assert not Path("file").exists()
