"""Each parser of ours, with a sound input for it.

A parser here takes a runtime and the input, and returns what it made of that.
"""

import asyncio
import json
import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import pydantic
from acp import schema
from mcp import types

from chimera import _secrets, prompts, thoughts, trust
from chimera.errors import ChimeraError
from chimera.models import Message, ToolSpec
from chimera_acp._prompt import Prompt
from chimera_automation import _moments
from chimera_commands._answer_schema import AnswerSchema, Misfit
from chimera_fusion._verified import tables
from chimera_guard import _managed_file
from chimera_guard._analyser import policy
from chimera_providers import _catalogue, _errors, _messages, _responses, _text_calls
from chimera_skills import _folders
from chimera_solve import _finding_check
from chimera_solve._evidence import assertions, cases, reports
from chimera_solve._review import findings
from chimera_tools_builtin._custom import agents, commands, hook_files
from chimera_tools_builtin._documents import readers
from chimera_tools_builtin._mcp import config, content, elicitation
from chimera_tools_builtin._optional import letters
from chimera_tools_builtin._workspace import notebook

DATA = Path(__file__).parents[1] / "tools_builtin/data"


class Parser(NamedTuple):
    read: Callable
    sound: Any
    shows: str
    """A piece of what it makes of the sound input."""
    file: str = ""
    """Where it looks for the input. `read` then gets that path."""
    refusals: tuple = (ChimeraError,)
    tries: int = 40
    """How many damaged inputs each run of the tests gives it."""

    def run(self, runtime, given):
        if not self.file:
            return self.read(runtime, given)
        path = runtime.workspace / self.file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(given if isinstance(given, bytes) else given.encode())
        return self.read(runtime, path)


PARSERS: dict[str, Parser] = {}


def parser(sound, shows, file="", **more):
    def register(read):
        given = json.dumps(sound, indent=2) if file and isinstance(sound, dict) else sound
        PARSERS[read.__name__] = Parser(read, given, shows, file, **more)
        return read

    return register


def loaded(load, runtime):
    """Call a loader that lists its refusals instead of raising them."""
    problems = []
    found = load(runtime, problems)
    if not isinstance(found, dict):
        found = list(found)
    if problems:
        raise ChimeraError(problems[0])
    return found


HOOK = {"type": "command", "command": "echo café", "args": ["a"], "timeout": 5, "if": "Bash(git:*)"}


@parser(
    {"hooks": {"PreToolUse": [{"matcher": "Bash|mcp__.*", "hooks": [HOOK]}]}},
    "café",
    ".claude/settings.json",
)
def hooks(runtime, path):
    trust.accept(runtime)
    found = loaded(hook_files.load, runtime)
    call = "run_shell", {"command": "git log"}
    return [(h.event, h.command, h.seconds, h.matches(call[0]), h.admits(*call)) for h in found]


COMMAND = "---\ndescription: Fix a café bug\nargument-hint: [file]\n---\nFix $1 in @a.py, fast.\n"


@parser(COMMAND, "[file]", ".claude/commands/fix.md")
def command(runtime, path):
    found = loaded(commands.load, runtime).values()
    return [(each.line(), each.document.text(runtime)) for each in found]


AGENT = """\
---
name: critic
description: Reviews a café's code
tools: Read, Grep, Bash(git:*)
disallowedTools:
  - Write
permissionMode: plan
---
You review.
"""


@parser(AGENT, "read_only=True", ".claude/agents/reviewer.md")
def agent(runtime, path):
    return [(name, kind, kind.has("grep")) for name, kind in loaded(agents.load, runtime).items()]


SKILL = """\
---
name: menu
description: >
  Prices a café's menu
disable-model-invocation: true
metadata: {version: "1.10"}
---
Add the tax.
"""


@parser(SKILL, "1.10", ".claude/skills/prices/SKILL.md")
def skill(runtime, path):
    found = loaded(_folders.find, runtime)
    return [(each.name, each.description, each.version, each.offered) for each in found]


SERVERS = {
    "near": {"command": "sh", "args": ["~/a.sh", "${X:-1}"], "env": {"A": "café"}, "cwd": "."},
    "far": {"type": "http", "url": "https://mcp.example/a", "headers": {"A": "${input:key}"}},
    "off": {"command": "sh -c true", "disabled": True, "envFile": "", "oauth": {"clientId": "c"}},
}


@parser({"mcpServers": SERVERS, "inputs": [{"id": "key", "default": "k"}]}, "café", ".mcp.json")
def mcp_file(runtime, path):
    trust.accept(runtime)
    entries = config.File(path, in_project=True).entries().values()
    return [(e.name, e.enabled, e.shown(runtime.settings), e.server(runtime)) for e in entries]


MANAGED = """\
version: 1
models:
  allow: [anthropic/*, local]
plugins:
  require: chimera-otel
reach: workspace
sandbox:
  required: true
  network: false
  hide:
    - ~/café
policy:
  deny:
    - git push *
ceilings:
  daily_usd: 1250.5
  steps: 40
settings:
  CHIMERA_CACHE: off
"""


@parser(MANAGED, "daily_usd: 1250.5", "managed.yaml")
def managed(runtime, path):
    rules = _managed_file.read(path, _secrets.is_secret)
    return rules.summary, rules.fixed


RULES = "version: 1\nallow:\n  - make test\nask:\n  - git push *\ndeny:\n  - serve café\n"


@parser(RULES, "BLOCK", ".chimera/policy.yaml")
def policy_file(runtime, path):
    rules = policy.load(runtime.settings)
    return rules.ask, list(rules.objections(["serve", "café"])), rules.waives(["make", "test"])


NOTES = "# Café\n\nRun `ruff check` first.\n\n```sh\n$ sh ./run-tests.sh -q  # all\n```\n"


@parser(NOTES, "Café", "AGENTS.md")
def instructions(runtime, path):
    return prompts.system_prompt(runtime)


def found_check(runtime, path):
    return _finding_check.find_check(runtime.workspace, os.environ["PATH"]).command


CI = "on: push\njobs:\n  test:\n    steps:\n      - run: |\n          ls\n          pytest -x\n"
PACKAGE = json.dumps({"name": "a", "scripts": {"test": "node --test"}}, indent=2)
PARSERS["check_in_notes"] = Parser(found_check, NOTES, "run-tests.sh -q", "AGENTS.md")
PARSERS["check_in_ci"] = Parser(found_check, CI, "pytest -x", ".github/workflows/ci.yml")


@parser(PACKAGE, "npm test", "package.json")
def check_in_package(runtime, path):
    return list(_finding_check._from_package(runtime.workspace))


SHAPE = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "properties": {"id": {"$ref": "#/$defs/id"}, "sum": {"multipleOf": 0.5, "maximum": 9}},
    "required": ["id"],
    "$defs": {"id": {"type": "string", "pattern": "^a+$"}},
}


@parser(SHAPE, "'aa'", "schema.json", refusals=(ChimeraError, Misfit))
def answer_schema(runtime, path):
    return AnswerSchema(path)._parse('{"id": "aa", "sum": 1.5}')


def report(runtime, path):
    return shown_tests(reports.read(path.parent, "", runtime.workspace))


def listing(runtime, text):
    reports.without_noise(text)
    return shown_tests(reports.read(runtime.workspace / "none", text, runtime.workspace))


def shown_tests(found):
    return [" ".join([t.name, t.state, t.title, t.trace]) for each in found for t in each]


JUNIT = """<?xml version="1.0" encoding="utf-8"?><testsuite><testcase classname="a" name="b[1]">
<failure message="no">#x1B[31m1 != 2</failure></testcase><testcase name="c"><skipped/></testcase>
</testsuite>"""
UNITTEST = json.dumps({"a.T.test_b": ["failed", "1 != 2"], "a.T.test_c": ["passed", ""]}, indent=1)
RESULT = {"ancestorTitles": ["a"], "title": "b", "status": "failed", "failureMessages": ["1 != 2"]}
FILES = [
    {"name": "a.js", "status": "failed", "message": "", "assertionResults": [RESULT]},
    {"name": "b.js", "status": "failed", "message": "no module", "assertionResults": []},
]
JEST = json.dumps({"testResults": FILES}, indent=1)
TAP = "    not ok 1 - b\n      error: 1 != 2\nnot ok 1 - a\nok 2 - c # SKIP\n✔ d (1.5ms) # TODO\n"
GO = "=== RUN   TestB\n    1 != 2\n--- FAIL: TestB (0.00s)\nFAIL\tshop/a\t0.1s\n"
CARGO = "  Running unittests src/a.rs (a)\ntest a::b ... FAILED\n---- a::b stdout ----\n1 != 2\n"
PARSERS |= {
    "junit": Parser(report, JUNIT, "1 != 2", "reports/pytest-1.xml"),
    "unittest": Parser(report, UNITTEST, "1 != 2", "reports/unittest-1.json"),
    "jest": Parser(report, JEST, "1 != 2", "reports/jest-1.json"),
    "tap": Parser(listing, TAP, "1 != 2"),
    "go": Parser(listing, GO, "1 != 2"),
    "cargo": Parser(listing, CARGO, "1 != 2"),
}
TESTS = """\
ROWS = [("one", 1, 0x2), ("two", 2.5e1, True)]
def test_a():
    got = f(1, "\\x41")
    assert (got == [2])
    self.assertEqual(f(2), 3); expect(f(3)).toBe(4)
    if got := f(4); got != 5 { /* no */ }
[ "$(square 12)" = 144 ]
"""


@parser(TESTS, "answer=(3,)", tries=15)
def cases_of_tests(runtime, text):
    files = [assertions.TestFile(f"a{suffix}", text) for suffix in (".py", ".go", ".sh")]
    return [(cases.cases_in(file), [block.title for block in file.blocks]) for file in files]


FINDING = {"file": "a.py", "line": 3, "severity": "high", "text": "It divides by zero."}


@parser(json.dumps({"findings": [FINDING]}, indent=1), "a.py:3", refusals=(ValueError,))
def review(runtime, text):
    return list(map(str, findings.read(text, runtime.workspace, ["a.py"])))


def streamed(protocol):
    def read(runtime, events):
        reader = protocol.Reader("m")
        for event in events if isinstance(events, list) else [events]:
            assert all(isinstance(delta.text, str) for delta in reader.add(event))
        message = reader.completion().message
        return Message.from_dict(json.loads(json.dumps(message.to_dict())))

    return read


USAGE = {"input_tokens": 5, "output_tokens": 2, "cost": 0.1}
USE = {"type": "tool_use", "id": "c", "name": "ls", "input": {}}
MESSAGES = [
    {"type": "message_start", "message": {"usage": USAGE}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}},
    {"type": "content_block_delta", "index": 0, "delta": {"thinking": "Hm", "signature": "s"}},
    {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": "Hi"}},
    {"type": "content_block_start", "index": 2, "content_block": USE},
    {"type": "content_block_delta", "index": 2, "delta": {"partial_json": "{}"}},
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": USAGE},
]
SAID = {"text": "Hi", "logprobs": [{"token": "Hi", "logprob": -0.5}]}
ITEMS = [
    {"type": "reasoning", "id": "r", "summary": [{"text": "Hm"}], "encrypted_content": "e"},
    {"type": "message", "phase": "final", "content": [SAID]},
    {"type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}"},
]
RESPONSES = [
    {"type": "response.output_text.delta", "delta": "Hi"},
    *({"type": "response.output_item.done", "item": item} for item in ITEMS),
    {"type": "response.completed", "response": {"status": "completed", "usage": USAGE}},
]
PARSERS["messages_stream"] = Parser(streamed(_messages), MESSAGES, "'ls'")
PARSERS["responses_stream"] = Parser(streamed(_responses), RESPONSES, "'ls'")


@parser({"code": 429, "message": "Try again in 1m2s", "metadata": {"raw": "{}"}}, "62")
def provider_error(runtime, error):
    return _errors.failure_in_stream(error).retry_after


PRICING = {"prompt": "0.000001", "completion": "0.000002", "input_cache_read": "0"}
LISTED = {"context_length": 9000, "pricing": PRICING, "supported_parameters": ["reasoning"]}


@parser(LISTED | {"architecture": {"input_modalities": ["image"]}}, "9000")
def catalogue(runtime, entry):
    if not isinstance(entry, dict):
        raise ChimeraError("It is dropped when the list is fetched.")
    return _catalogue.info("openrouter/a/b", entry), _catalogue.abilities(entry)


REPLY = """<think>Hm.</think>
I will `look`. <tool_call>{"name": "ls", "arguments": {"path": "a"}}</tool_call>
<function=ls><parameter=path>b</parameter></function>"""


@parser(REPLY, "ToolCall")
def calls_in_text(runtime, text):
    sorter = thoughts.Sorter()
    sorter.feed(text)
    sorter.close(False)
    tools = [ToolSpec("ls", "List.", {"properties": {"path": {"type": "string"}}})]
    return _text_calls.recovered(Message("assistant", sorter.answer), tools)


def moment(runtime, text):
    return _moments.schedule_at(text, "Europe/Berlin", 1_800_000_000)


PARSERS |= {
    "delay": Parser(moment, "in 1 h, 30.5 min", "10:30"),
    "time_of_day": Parser(moment, "friday at 9:30 pm", "21:30"),
    "iso_time": Parser(moment, "2030-01-31T17:00:00+02:00", "16:00"),
}


@parser((DATA / "costs.xlsx").read_bytes(), "Sheet: ", "a.xlsx", tries=10)
def xlsx(runtime, path):
    return readers.XlsxReader().pages(path)


@parser((DATA / "talk.pptx").read_bytes(), "[notes: ", "a.pptx", tries=15)
def pptx(runtime, path):
    return readers.PptxReader().pages(path)


SALES = 'Item,Price,Share\nCafé,"$1,200.50",5%\nTea,(30),1.5e-03\nTotal,1170.5,\n'


@parser(SALES, "1200.5", refusals=(sqlite3.Error,))
def table(runtime, text):
    found = list(tables.find("a.csv", 1, text))
    return tables.describe(found), found and tables.query(found, "SELECT * FROM t1")


LETTER = """\
From: =?utf-8?q?Zo=C3=AB?= <zoe@shop.example>
To: "Ann" <ann@shop.example>, all: bo@shop.example;
Date: Tue, 1 Jan 2030 10:00:00 +0100
Subject: =?iso-8859-1?b?Q2Fm6Q==?=
Content-Type: multipart/mixed; boundary="b"

--b
Content-Type: text/html; charset=utf-8
Content-Transfer-Encoding: quoted-printable

<ol start=3D"2"><li><a href=3D"a">Hi</a></ol><table><tr><td colspan=3D"2">1</table>
--b
Content-Type: text/csv; charset=latin-1
Content-Disposition: attachment; filename*=utf-8''a.csv
Content-Transfer-Encoding: base64

YSxi
--b--
"""


@parser(LETTER, "Subject: Café", tries=20)
def mail(runtime, text):
    data = text.encode()
    return (
        letters.brief(data),
        letters.whole(data).encode().decode(),
        letters.attachment(data, "a.csv"),
    )


OUTPUT = {"text": ["1\n"], "data": {"image/png": "AA"}, "traceback": ["Error"]}
CELLS = [{"cell_type": "code", "source": ["a = 1\n", "a"], "outputs": [OUTPUT]}]


@parser({"cells": CELLS, "nbformat_minor": 5}, "b = 2", "a.ipynb")
def notebook_file(runtime, path):
    book = notebook.load(path, path.read_text())
    return book and book.with_text(f"{book.as_text()}<<code cell>>\nb = 2")


PNG = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
BLOCKS = [
    {"type": "text", "text": "Hi"},
    PNG,
    {"type": "resource_link", "uri": "file:///a%20b.py", "name": "a"},
    {"type": "resource", "resource": {"uri": "file:///a.py#L1", "text": "a = 1"}},
    {"type": "resource", "resource": {"uri": "a://b", "blob": PNG["data"], "mimeType": "a/b"}},
]
# The protocols' libraries refuse a message of the wrong shape before we see it.
BY_LIBRARY = (ChimeraError, pydantic.ValidationError)


@parser({"sessionId": "s", "prompt": BLOCKS}, "a b.py", refusals=BY_LIBRARY)
def acp_prompt(runtime, message):
    return Prompt.of(schema.PromptRequest.model_validate(message).prompt, runtime.workspace)


@parser({"content": BLOCKS, "structuredContent": {"a": 1}}, "a = 1", refusals=BY_LIBRARY)
def mcp_result(runtime, message):
    return content.of_call(runtime, types.CallToolResult.model_validate(message)).text


FIELDS = {
    "count": {"type": "integer", "title": "Count", "minimum": 0, "default": 2},
    "size": {"type": "string", "maxLength": 9, "oneOf": [{"const": "s", "title": "1"}]},
    "tags": {"type": "array", "minItems": 1, "items": {"enum": ["t"], "enumNames": ["1"]}},
}
FORM = {"type": "object", "properties": FIELDS, "required": ["count"]}


@parser({"message": "Which?", "requestedSchema": FORM}, "'size': 's'", refusals=BY_LIBRARY)
def mcp_question(runtime, message):
    person = mock.Mock(takes_inquiries=True, inquire=mock.AsyncMock(return_value="1"))
    params = types.ElicitRequestFormParams.model_validate(message)
    return asyncio.run(elicitation.ask(runtime.derive(approver=person), "shop", params))
