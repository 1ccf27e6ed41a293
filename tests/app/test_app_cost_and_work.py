"""The routes of Cost and of Work."""

import json
from datetime import date

import pytest

from chimera.conversation import Options
from chimera_automation import _approvals, _cron, _database, _runs


def test_receipts_add_up_four_ways_with_the_unpriced_apart(start, model):
    app = start({"CHIMERA_DAILY_USD_CAP": "5"}, Options(max_usd=9))
    model.add("Hi.")
    app.turn("Hello there")
    app.spend(6, usd=1.0, command="solve", thread="t")
    app.spend(7, usd=2.0, command="solve", thread="t")
    app.spend(0, model="own/server", command="run")
    app.spend(0, model="a/verdict", usd=0.0, outcome="note")
    found = app.get("cost", days=7)
    total = found["total"]
    assert (total["usd"], total["calls"], total["unpriced_calls"]) == (1.00012, 3, 1)
    assert [day["calls"] for day in found["day"]] == [1, 0, 0, 0, 0, 0, 2]
    assert found["day"][-1]["name"] == str(date.today())
    assert [row["name"] for row in found["model"]] == ["a/b", "scripted/model", "own/server"]
    assert [row["unpriced_calls"] for row in found["command"]] == [0, 0, 1]
    thread = found["thread"][0]
    assert (thread["title"], thread["lifetime_usd"]) == ("Hello there", 3.00012)
    assert (found["daily_cap"], found["thread_cap"]) == (5, 9)
    app.get("cost", 400, days="-1")


def test_a_long_tail_is_one_row_and_nothing_is_lost(app):
    for number in range(30):
        app.spend(model=f"m/{number}", usd=number / 10)
    found = app.get("cost")
    assert found["model"][-1]["title"] == "19 others"
    assert sum(row["usd"] for row in found["model"]) == pytest.approx(found["total"]["usd"])


def test_the_board_is_that_of_the_kanban_command(app, chimera):
    card = app.post("work/add", title="Fix it", verify="true")["card"]
    app.post("work/move", id=card["id"], column="review")
    assert "no column" in app.post("work/move", 400, id=card["id"], column="later")["error"]
    cards = json.loads(chimera("kanban", "board", "--json").stdout)["cards"]
    assert [(c["title"], c["column"]) for c in cards] == [("Fix it", "review")]
    assert app.get("work")["cards"] == cards


def test_a_parked_job_is_listed_and_answered_once(app):
    db = _database.of(app.runtime)
    job, _ = _cron.add(app.runtime, _cron.CronJob(name="brief", schedule="@daily", action="Go."))
    run = _cron.new_run(db, job, "by hand", _runs.State.PAUSED)
    _approvals.park(db, run, _approvals.Approval("q", "send", "action", "send_message", "why"))
    found = app.get("work")
    assert (found["jobs"][0]["last"]["state"], found["approvals"][0]["id"]) == ("parked", "q")
    app.post("work/answer", id="q", answer="deny")
    app.post("work/answer", 400, id="q", answer="approve")
    assert (_approvals.decision(db, "q"), app.get("work")["approvals"]) == ("deny", [])
