"""`agent` as a program calls it: JSON lines, threads, schemas and exit codes."""

import json
import os
import sys

import pytest

from chimera import cli
from chimera.testing import call

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_stream_json_is_events_and_then_the_reply(chimera, server):
    server.add(call("write_file", path="a.txt", content="1\n"), "done")
    result = chimera("agent", "go", "--stream-json")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    wanted = ["tool_started", "tool_finished", "text_delta", "turn_finished", "reply"]
    assert [line["kind"] for line in lines if line["kind"] in wanted] == wanted
    assert lines[-1]["reply"] == "done" and lines[-1]["changed"] == ["a.txt"]

    failed = chimera("agent", "go", "--stream-json", "--schema", "absent.json")
    assert failed.exit_code == 2 and json.loads(failed.stdout)["kind"] == "error"


def test_a_session_is_begun_continued_and_shared_with_chat(chimera, server):
    server.add("one", "two")
    assert chimera("agent", "first", "--session", "job").stdout == "one\n"
    second = chimera("agent", "second", "--session", "job")
    assert second.stdout == "two\n" and second.stderr.count("cost:") == 1
    sent = [message["content"] for message in server.requests[1].body["messages"][1:]]
    assert sent == ["first", "one", "second"]
    assert "job" in chimera("chat", "--new", input="/threads second\n").stdout
    assert "replaying 2 turns" in chimera("chat", "--new", input="/threads job\n").stdout


def test_an_answer_is_mended_until_it_fits_or_is_withheld(chimera, server, workspace):
    (workspace / "s.json").write_text(json.dumps(SCHEMA), encoding="utf-16")
    server.add('Here:\n```json\n{"n": 1}\n```')
    assert chimera("agent", "count", "--schema", "s.json").stdout == '{"n": 1}\n'
    server.add("Seven.", '{"n": "7"}', '{"n": 7}')
    assert chimera("agent", "count", "--schema", "s.json").stdout == '{"n": 7}\n'
    assert "$.n" in server.requests[-1].text and "response_format" in server.requests[-1].body
    server.add("no", "no", '{"n": NaN}')
    result = chimera("agent", "count", "--schema", "s.json")
    assert (result.exit_code, result.stdout) == (1, "") and "does not fit" in result.stderr


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        ([], "must hold a JSON Schema"),
        ({"type": "objekt"}, "$.type"),
        ({"name": "Ada"}, "any answer"),
        ({"items": {"$ref": "#/$defs/gone"}}, "/$defs/gone is not in the file"),
        ({"$ref": "other.json"}, "other.json is not in the file"),
    ],
)
def test_a_bad_schema_costs_nothing(chimera, server, workspace, schema, said):
    (workspace / "s.json").write_text(json.dumps(schema))
    result = chimera("agent", "count", "--schema", "s.json")
    assert result.exit_code == 2 and said in result.stderr and not server.requests


@pytest.mark.parametrize(
    ("command", "flags", "code"),
    [("git push -f", [], 0), ("git push -f", ["--strict"], 1), ("exit 3", ["--strict"], 0)],
)
def test_strict_fails_on_a_refusal_alone(chimera, server, command, flags, code):
    server.add(call("run_shell", command=command), "All done!")
    assert chimera("agent", "go", *flags).exit_code == code


def test_a_pipe_shows_a_failures_tail_and_a_sub_agents_steps(chimera, server):
    server.add(call("run_shell", command="seq 1000; exit 3"))
    server.add(call("delegate", task="Look", agent="explore"), call("list_dir", path="."), "a", "b")
    result = chimera("agent", "go")
    assert "│ 1000\n" in result.stderr and "│ 900\n" not in result.stderr
    assert "↳ Look: list_dir ." in result.stderr and result.stdout == "b\n"


def test_an_idle_pipe_is_pointed_out_and_still_read(monkeypatch):
    reading, writing = os.pipe()
    said = []

    class Errors:
        def write(self, text):
            said.append(text)

        def flush(self):
            os.write(writing, b"late")
            os.close(writing)

    monkeypatch.setattr(cli, "_IDLE_SECONDS", 0.01)
    with open(reading) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", pipe)
        patch.setattr(sys, "stderr", Errors())
        assert cli.piped_input() == "late"
    assert "Waiting for standard input" in said[0]


@pytest.mark.parametrize(
    ("path", "delegated", "code"), [("../x", False, 1), ("../x", True, 1), ("absent", False, 0)]
)
def test_strict_counts_a_path_that_a_tool_keeps_from(chimera, server, path, delegated, code):
    if delegated:
        server.add(call("delegate", task="Look", agent="explore"))
    server.add(call("read_file", path=path), "Read it.", "Read it.")
    assert chimera("agent", "go", "--strict").exit_code == code


def test_an_empty_task_is_an_error_in_the_stream(chimera):
    result = chimera("agent", " ", "--stream-json")
    assert (result.exit_code, json.loads(result.stdout)["kind"]) == (2, "error")


def test_a_sub_agents_failures_and_merged_changes_are_shown_as_calls(chimera, server):
    server.add(call("delegate", task="Write"), call("read_file", path="absent"))
    server.add(call("write_file", path="long.txt", content="line\n" * 500), "Written.", "Done.")
    result = chimera("chat", input="go\n")
    assert "↳ Write: ✗ read_file: absent does not exist" in result.stderr
    assert "→ write_file long.txt" in result.stderr and "more lines" in result.stderr
    assert result.stdout == "Done.\n"


def test_a_sub_agents_failing_command_shows_its_tail(chimera, server, monkeypatch):
    monkeypatch.setenv("CHIMERA_HOST_EXEC", "allow")
    server.add(call("delegate", task="Build"), call("run_shell", command="seq 101 130; exit 3"))
    server.add("It failed.", "Done.")
    shown = chimera("chat", input="go\n").stderr
    assert "↳ Build: │ 129\n" in shown and "↳ Build: │ 130\n" in shown and "│ 105" not in shown
