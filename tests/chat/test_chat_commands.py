"""`chat`, `assist` and `sessions` in a pipe."""

import json

from chimera.errors import ChimeraError
from chimera.runtime import Runtime
from chimera.testing import Reply, call
from chimera.threads import thread_store


def test_replies_go_to_stdout_and_the_newest_thread_resumes(chimera, server):
    server.add("**one**", "two", "three")
    first = chimera("chat", input="\ufeffhello\r\n\n/nope\n/exit\nnever sent\n")
    assert (first.exit_code, first.stdout) == (0, "**one**\n")
    receipt = "tokens: 100 in, 10 out · cost: $0.00012"
    receipts = [line for line in first.stderr.splitlines() if "cost" in line]
    assert receipts == [receipt, f"This run in all: {receipt}"]
    assert "no command /nope" in first.stderr
    second = chimera("chat", "--no-stream", input="again")
    assert second.stdout == "two\n" and "replaying 1 turn." in second.stderr
    assert "hello\n**one**\nagain" in server.requests[1].text
    chimera("chat", "--new", input="fresh\n")
    assert "hello" not in server.requests[2].text


def test_a_question_in_a_pipe_is_a_recorded_refusal(chimera, server):
    server.add(call("run_shell", command="git push -f"), "Pushed!", "It was a yes.")
    result = chimera("chat", input="push\ny\n")
    assert "nobody is there" in result.stderr and "governance: 1 refused" in result.stderr
    assert "refused" in chimera("audit").stdout


def test_a_piped_message_that_could_not_be_stored_fails_the_run(chimera, server, monkeypatch):
    def hold(store, thread):
        raise ChimeraError("The store is away.")

    monkeypatch.setattr(type(thread_store(Runtime())), "hold", hold)
    result = chimera("chat", input="hello\n")
    assert (result.exit_code, server.requests) == (1, [])
    assert "The store is away." in result.stderr


def test_the_flags_reach_the_turn(chimera, server, workspace):
    inside, outside = (call("write_file", path=path, content="x") for path in ("src/a", "b"))
    server.add(Reply(calls=[inside, outside]))
    flags = "-w project -m openai/other --max-steps 1 --write-region src/** --no-compact -s work"
    result = chimera("chat", *flags.split(), input="write\n")
    assert result.exit_code == 1 and "limit of 1 steps" in result.stderr
    assert (workspace / "project/src/a").exists() and not (workspace / "project/b").exists()
    assert server.requests[0].body["model"] == "other"
    assert chimera("chat", "--new", "-s", "work").exit_code == 2


def test_the_cascade_wins_over_fuse(chimera, server, workspace):
    server.otherwise = "four"
    chimera("chat", "--cascade", "--fuse", input="two and two?\n")
    lines = (workspace / ".chimera" / "usage.jsonl").read_text().splitlines()
    assert {json.loads(line)["stage"] for line in lines} == {"mid"}


def test_what_is_missing_exits_3(chimera):
    assert chimera("chat", input="/help\n").exit_code == 0
    assert chimera("chat", input="hello\n").exit_code == 3
    denied = chimera("chat", "--fuse", env={"CHIMERA_PLUGINS_DENY": "chimera-fusion"})
    assert denied.exit_code == 3 and "chimera-fusion" in denied.stderr


def test_no_memory_keeps_the_profile_out(chimera, server):
    server.otherwise = "ok"
    chimera("chat", input="/profile preference: answers in haiku\nhello\n")
    chimera("chat", "--new", "--no-memory", input="hello\n")
    assert ["haiku" in request.text for request in server.requests] == [True, False]


def test_assist_suggests_gives_a_receipt_and_keeps_no_thread(chimera, server):
    server.otherwise = "ok"
    result = chimera("assist", input="I prefer tabs over spaces.\n/remember\n")
    assert "Worth remembering?" in result.stderr
    assert "Receipt by tier:\n  mid" in result.stderr
    assert "tabs" in chimera("memory", "list").stdout
    assert "no threads" in chimera("sessions").stdout
    plain = chimera("assist", "--no-cascade", "-s", "kept", input="hello\n")
    assert "Receipt by tier:\n  default" in plain.stderr
    assert "kept" in chimera("sessions").stdout


def test_assist_says_what_it_does_without(chimera, server):
    server.add("ok")
    env = {"CHIMERA_PLUGINS_DENY": "chimera-fusion,chimera-memory"}
    result = chimera("assist", input="hello\n", env=env)
    assert (result.exit_code, result.stdout) == (0, "ok\n")
    assert "no cascade" in result.stderr and "no profile or memory" in result.stderr


def test_sessions_lists_and_deletes_with_the_history_rows(chimera, server):
    server.otherwise = "ok"
    chimera("chat", "-s", "older", input="about zebras\nmore\n")
    chimera("chat", "-s", "newer", input="about \x1b[2Jlions\n")
    listed = json.loads(chimera("sessions", "--json").stdout)["threads"]
    assert [(thread["id"], thread["turns"]) for thread in listed] == [("newer", 1), ("older", 2)]
    assert "\x1b" not in chimera("sessions").stdout

    def recalled():
        server.add(call("recall_history", query="zebras"))
        chimera("agent", "search")
        return server.requests[-1].body["messages"][-1]["content"]

    assert "about zebras" in recalled()
    assert chimera("sessions", "--delete", "older").exit_code == 0
    assert "about zebras" not in recalled()
    assert "older" not in chimera("sessions").stdout
    missing = chimera("sessions", "--delete", "newr")
    assert missing.exit_code == 1 and "Did you mean newer?" in missing.stderr


def test_a_piped_line_that_begins_with_a_bang_is_a_message(chimera, server, workspace):
    lines = ["![logo](logo.png)", "!touch made"]
    server.add("one", "two")
    result = chimera("chat", input="\n ".join(lines))
    assert [request.body["messages"][-1]["content"] for request in server.requests] == lines
    assert result.stdout == "one\ntwo\n" and not (workspace / "made").exists()
