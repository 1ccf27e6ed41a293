"""One id joins what a run stored, and `audit --run` tells its story."""

import json

import pytest

from chimera import files
from chimera.conversation import Conversation
from chimera.snapshots import Snapshots
from chimera.testing import call

SOLVE = ("solve", "Make it <b>42</b>.", "--verify", "grep -q 42 answer.txt", "--no-plan")


def ids(path):
    return {record.get("run_id") for record in files.read_records(path)}


def test_an_agent_run_has_one_id_everywhere(chimera, server, workspace):
    server.add(call("write_file", path="a.txt", content="one\n"), "Written.")
    run = json.loads(chimera("agent", "Write a.", "--session", "t", "--json").stdout)["run_id"]
    home = workspace / ".chimera"
    assert ids(home / "usage.jsonl") == ids(home / "audit.jsonl") == {run}
    assert ids(home / "sessions/t.jsonl") - {None} == {run}
    assert len(Snapshots(workspace, home).of_run(run)) == 1
    story = json.loads(chimera("audit", "--run", run[:6], "--json").stdout)
    assert (story["request"], story["answer"], story["thread"]) == ("Write a.", "Written.", "t")
    assert "+one" in story["snapshots"][0]["diff"]
    assert story["usd"] == pytest.approx(sum(receipt["usd"] for receipt in story["receipts"]))
    assert "Write a." not in (home / "audit.jsonl").read_text()


async def test_each_turn_of_a_thread_is_a_run(make_runtime, model):
    model.add("one", "two")
    runtime = make_runtime()
    conversation = await Conversation.open(runtime)
    await conversation.send("1")
    await conversation.send("2")
    assert len({runtime.run_id, *ids(runtime.home / "usage.jsonl")}) == 3


def test_the_page_of_a_solve_has_diffs_verdict_and_cost(chimera, server, workspace, monkeypatch):
    (workspace / "answer.txt").write_text("41\n")
    monkeypatch.setenv("SHOP_TOKEN", "t0ken-1234567")
    server.add(call("write_file", path="answer.txt", content="<script>43\n"), "Done.")
    server.add(call("write_file", path="answer.txt", content="42 later-s3cret\n"), "Fixed.")
    assert chimera(*SOLVE, "--no-manager", "--diff-feedback").exit_code == 0
    monkeypatch.setenv("OTHER_TOKEN", "later-s3cret")
    told = chimera("audit", "--run", "last").stdout
    assert "Verdict  verified" in told
    assert told.index("taken back") < told.index("+<script>43") < told.index("+42")
    chimera("audit", "--run", "last", "--html", "run.html")
    page = (workspace / "run.html").read_text()
    assert page.strip() == chimera("audit", "--run", "last", "--html").stdout.strip()
    assert all(part in page for part in ("+&lt;script&gt;43", ">verified<", "cost: $"))
    assert not any(part in page for part in ("<script", "<b>", "later-s3cret"))


def test_a_job_is_one_run_under_its_own_id(chimera, server, workspace):
    steps = [{"name": name, "uses": "run", "with": {"prompt": "hi"}} for name in "ab"]
    (workspace / "w.yaml").write_text(json.dumps({"name": "w", "steps": steps}))
    server.add("one", "two")
    result = json.loads(chimera("workflow", "w.yaml", "--json").stdout)
    (run,) = json.loads(chimera("audit", "--runs", "--json").stdout)["runs"]
    story = json.loads(chimera("audit", "--run", run["run_id"], "--json").stdout)
    assert (len(story["receipts"]), result["run_id"]) == (2, run["run_id"])


def test_lines_without_an_id_are_still_read(chimera, server, workspace):
    server.add(call("write_file", path="a", content=""), "Done.")
    chimera("agent", "Write.")
    for path in (workspace / ".chimera").glob("*.jsonl"):
        old = [{k: v for k, v in r.items() if k != "run_id"} for r in files.read_records(path)]
        path.unlink()
        files.append_record(path, *old)
    assert "write_file" in chimera("audit").stdout
    assert "No such runs" in chimera("audit", "--runs").stdout


@pytest.mark.parametrize("words", [("--run", "nope"), ("--run", ""), ("--html",), ("abc",)])
def test_bad_use_is_explained(chimera, words):
    result = chimera("audit", *words)
    assert (result.exit_code, "run" in result.stderr) == (2, True)
