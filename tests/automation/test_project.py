import json
import os
import re
from pathlib import Path

import pytest

from chimera.testing import call


def write_spec(*requirements):
    Path("spec.yaml").write_text(json.dumps({"name": "demo", "requirements": requirements}))
    return "spec.yaml"


def needs(word, **more):
    return {"id": word, "check": "contains", "target": f"word-{word}", "path": "*.txt", **more}


@pytest.fixture
def writes(server):
    """Have the model meet each requirement, in its own file unless the returned map says else."""
    places = {}

    def reply(request):
        if not request.body.get("tools") or request.body["messages"][-1]["role"] == "tool":
            return "Done."
        # A recalled lesson, which comes first, may quote an earlier card's task.
        word = re.findall(r"expression word-(\w+)", request.text)[-1]
        return call("write_file", path=places.get(word, f"{word}.txt"), content=f"word-{word}\n")

    server.otherwise = reply
    return places


def made():
    return sorted(path.stem for path in Path().glob("*.txt"))


def test_it_pauses_for_the_plan_and_for_risk_and_goes_in_order(chimera, data, writes):
    spec = write_spec(
        needs("roof", depends_on=["walls"], risk="high"),
        needs("walls"),
        needs("pool", required=False),
    )
    started = chimera("project", "start", spec)
    assert re.search(r"1\. walls.*\n2\. roof \[risk: high\]", started.stdout)
    assert "Paused" in chimera("project", "run").stdout
    chimera("project", "approve", "--no-run")
    assert made() == []

    assert chimera("project", "step").exit_code == 0
    assert made() == ["walls"]
    assert "roof is marked risk: high" in chimera("project", "run", "demo").stdout
    assert "parked, 1 of 3 met" in chimera("project", "status").stdout

    finished = chimera("project", "approve")
    assert (finished.exit_code, finished.stdout) == (0, "The spec holds.\n"), finished.stderr
    assert made() == ["roof", "walls"]
    cards = [(card["title"], card["column"]) for card in data("kanban", "board")["cards"]]
    assert cards == [("demo: walls", "done"), ("demo: roof", "done")]


def test_a_card_that_breaks_a_met_requirement_is_undone(chimera, server, writes):
    Path("old.txt").write_text("word-old\n")
    writes["new"] = "old.txt"
    spec = write_spec(needs("old"), needs("new"), needs("later", depends_on=["new"]))
    result = chimera("project", "start", spec, "--yes")
    assert result.exit_code == 1
    assert "new (it broke old, so it was undone); later (it depends on new)" in result.stderr
    assert (made(), Path("old.txt").read_text()) == (["old"], "word-old\n")
    assert "review (1)" in chimera("kanban", "board").stdout


def test_rewriting_the_spec_meets_nothing(chimera, server):
    spec = write_spec(needs("a"))
    before = Path(spec).read_text()
    easy = {"name": "demo", "requirements": [{"id": "a", "check": "command", "target": "true"}]}
    rewrite = call("write_file", path=spec, content=json.dumps(easy))
    server.otherwise = lambda request: (
        rewrite
        if request.body.get("tools") and request.body["messages"][-1]["role"] != "tool"
        else "Done."
    )
    assert chimera("project", "start", spec, "--yes").exit_code == 1
    assert Path(spec).read_text() == before


def test_what_is_denied_is_not_done(chimera, server, writes):
    spec = write_spec(needs("a", risk="high"))
    assert "There is no project" in chimera("project", "status").stderr
    chimera("project", "start", spec)
    assert "is denied" in chimera("project", "deny").stdout
    assert "the plan needs your approval" in chimera("project", "run").stdout
    chimera("project", "approve")
    result = chimera("project", "deny")
    assert (result.exit_code, "a (denied)" in result.stderr) == (1, True)
    assert chimera("project", "approve").exit_code == 2
    assert not server.requests


def test_an_approval_does_not_cover_a_changed_spec(chimera, server, writes):
    chimera("project", "start", write_spec(needs("a")))
    write_spec(needs("b"))
    assert "has changed" in chimera("project", "approve").stderr
    assert not server.requests


def test_a_closed_pipe_leaves_the_project_as_it_was(chimera, data, writes, spawn):
    chimera("project", "start", write_spec(needs("walls")), "--yes", "--no-run")
    reading, writing = os.pipe()
    os.close(reading)
    running = spawn("project", "run", stdout=writing, stderr=writing)
    os.close(writing)
    assert running.wait(120) != 0
    assert (data("project", "status")["state"], made()) == ("paused", [])
    assert (data("project", "run")["state"], made()) == ("done", ["walls"])
