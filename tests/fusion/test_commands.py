"""`fuse` and `run --attach`, over real sockets."""

import json

import pytest

from chimera.testing import Reply

ENV = {
    "CHIMERA_FUSION_PANEL": "openai/a,openai/b,openai/c",
    "CHIMERA_FUSION_JUDGE": "openai/judge",
    "CHIMERA_MAX_RETRIES": "0",
}
LINES = {
    "a": "41",
    "b": "42 \x1b[31m[bold]",
    "c": Reply("overloaded", status=500),
    "judge": '{"contradictions": ["41 or 42"], "blind_spots": ["no working"]}',
    "scripted": "It is 42.",
}


@pytest.fixture
def models(server):
    server.otherwise = lambda request: LINES[request.body["model"]]


def test_fuse_prints_the_answer_alone_and_the_cost_of_each_stage(chimera, models):
    result = chimera("fuse", "6*7?", env=ENV)
    assert (result.exit_code, result.stdout) == (0, "It is 42.\n")
    for line in ("panel:", "judge:", "synthesizer:  tokens: 100 in, 10 out · cost: $0.00012"):
        assert line in result.stderr
    assert "openai/c failed" in result.stderr
    assert "no working" not in result.stderr


def test_show_panel_shows_the_trace_as_text(chimera, models):
    trace = chimera("fuse", "--show-panel", input="6*7?", env=ENV).stderr
    for part in ("member 1: openai/a", "│ 42 \\x1b[31m[bold]", "Blind spots:\n│ - no working"):
        assert part in trace


def test_json_holds_the_trace(chimera, models):
    result = json.loads(chimera("fuse", "6*7?", "--full", "--json", env=ENV).stdout)
    assert (result["output"], result["mode"]) == ("It is 42.", "full")
    assert [member["status"] for member in result["members"]] == ["answered", "answered", "failed"]
    assert result["findings"]["contradictions"] == ["41 or 42"]


def test_a_named_model_takes_every_role(chimera, server):
    server.otherwise = "42"
    result = chimera("fuse", "6*7?", "--full", "-m", "openai/own", env=ENV)
    assert [request.body["model"] for request in server.requests] == ["own"] * 5
    assert "3 samples of openai/own" in result.stderr


def test_exit_codes(chimera, server):
    server.otherwise = Reply("overloaded", status=500)
    assert chimera("fuse", "6*7?", env=ENV).exit_code == 1
    assert chimera("fuse", " ").exit_code == 2
    nothing = dict.fromkeys(server.env, "")
    assert chimera("fuse", "6*7?", env=nothing).exit_code == 3


def test_run_attach_prints_the_answer_once_and_then_its_verdict(chimera, server, workspace):
    (workspace / "lease.md").write_text("# Lease\r\n\r\nThe rent is 950 euros.\r\n", "utf-16")
    server.add("It is 950 euros.")
    result = chimera("run", "What is the rent?", "--attach", "lease.md")
    assert (result.exit_code, result.stdout) == (0, "It is 950 euros.\n")
    assert "✓ supported" in result.stderr
    assert "“The rent is 950 euros.”" in result.stderr


def test_a_batch_written_as_an_array_is_told_how_to_become_lines(chimera):
    result = chimera("decide", "--batch", "-", input='[\n{"question": "Is it?"}\n]')
    assert result.exit_code == 2
    assert "is a JSON array" in result.stderr
