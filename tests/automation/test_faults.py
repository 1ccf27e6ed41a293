"""Workers are killed at random: every job ends, and no finished step runs again."""

import os
import random
import signal
from collections import Counter
from pathlib import Path

import pytest

from automation_kit import ask, questions, queue_workflow, shell, wait_until
from chimera.runtime import Runtime
from chimera.testing import Reply
from chimera_automation import _approvals, _database, _presence, _runs

JOBS = 200

pytestmark = pytest.mark.timeout(900)


class Trial:
    def __init__(self, server):
        self.server, self.runtime = server, Runtime(workspace="work")
        self.db = _database.of(self.runtime)
        self.calls_when_finished = {}
        server.otherwise = Reply("ok", delay=0.02)
        for n in range(JOBS):
            middle = [shell("shell", f"echo {n} >> {n}")] * (n % 5 == 0)
            steps = ask("first", f"{n} first"), *middle, ask("last", f"{n} last")
            queue_workflow(self.runtime, *steps, subject=str(n))

    def count(self, *states):
        rows = self.db.query("SELECT state FROM chimera_runs")
        return sum(row["state"] in states for row in rows)

    def calls(self):
        return Counter(request.text for request in list(self.server.requests))

    def note_finished_steps(self):
        rows = self.db.query(
            "SELECT r.subject, s.name FROM chimera_steps s JOIN chimera_runs r ON r.id = s.run"
            " WHERE s.memo LIKE ?",
            '{"result"%',
        )
        calls = self.calls()
        for step in (f"{row['subject']} {row['name']}" for row in rows):
            self.calls_when_finished.setdefault(step, calls[step])

    def finish(self):
        """Decide each shell step in doubt as its owner would: by looking at what it left."""
        wait_until(lambda: self.count("done", "failed", "parked") == JOBS, 240)
        for question in questions(self.runtime):
            assert question["step"] == "shell"
            left = Path("work", question["job"])
            happened = left.exists() and left.read_text()
            _approvals.answer(self.db, question["id"], "skip" if happened else "approve")
        wait_until(lambda: self.count("done", "failed") == JOBS)

        assert [run.reason for run in _runs.select(self.db, "state <> 'done'")] == []
        calls = self.calls()
        assert all(calls[f"{n} {step}"] for n in range(JOBS) for step in ("first", "last"))
        assert len(self.calls_when_finished) > JOBS
        assert {step: calls[step] for step in self.calls_when_finished} == self.calls_when_finished
        assert all(Path("work", str(n)).read_text() == f"{n}\n" for n in range(0, JOBS, 5))
        assert self.db.query("SELECT 1 FROM chimera_steps WHERE memo NOT LIKE ?", '{"res%') == []


def kill_at_random(trial, launch, workers, kills, midway=lambda: None):
    chance = random.Random(6)
    running = [launch(place) for place in range(workers)]
    # Each kill falls somewhere in its own stretch of the work.
    stretch = 170 // kills
    for number in range(kills):
        goal = number * stretch + chance.randrange(stretch // 2, stretch)
        wait_until(lambda: trial.count("done") >= goal)  # noqa: B023
        place = chance.randrange(workers)
        running[place].kill()
        running[place].wait()
        trial.note_finished_steps()
        running[place] = launch(place)
        if number == kills // 2:
            midway()
    trial.finish()
    return running


def test_one_worker_on_sqlite(server, spawn):
    (worker,) = kill_at_random(Trial(server), lambda _: spawn("worker"), workers=1, kills=3)
    worker.terminate()
    assert worker.wait(60) == 0


def on_its_own_machine(spawn, home):
    """With a home of its own, only a worker's heartbeat tells the others that it lives."""
    env = {**os.environ, "CHIMERA_HOME": str(home), "CHIMERA_WORKER_LEASE": "4"}
    return spawn("worker", env=env)


@pytest.mark.postgres
def test_three_workers_on_postgres_with_a_restart(server, spawn, postgres, tmp_path):
    def launch(_):
        return on_its_own_machine(spawn, tmp_path / os.urandom(4).hex())

    kill_at_random(Trial(server), launch, workers=3, kills=6, midway=postgres.restart)


@pytest.mark.postgres
def test_a_frozen_worker_that_wakes_does_not_go_on(server, spawn, postgres, tmp_path):
    runtime = Runtime()
    db = _database.of(runtime)
    server.add(Reply("from the frozen one", delay=2), "from its heir", "the end")
    run = queue_workflow(runtime, ask("first", "go"), ask("last", "${{ prev.output }}"))
    frozen = on_its_own_machine(spawn, tmp_path / "a")
    wait_until(lambda: server.requests)
    frozen.send_signal(signal.SIGSTOP)
    on_its_own_machine(spawn, tmp_path / "b")
    wait_until(lambda: _runs.get(db, run.id).state == "done")
    frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: len(_presence.workers(runtime)) == 2)
    frozen.terminate()
    assert frozen.wait(90) == 0
    assert [request.text for request in server.requests] == ["go", "go", "from its heir"]
    assert _runs.memo(db, run.id, "first")["result"]["output"] == "from its heir"
