import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chimera.models import Message, Request, ToolCall, ToolSpec
from chimera.thoughts import Sorter
from chimera_provider_local._protocol import Shown, files_shown, opening, render
from chimera_provider_local._reply import Reply

NAMES = ("write_file", "edit_file", "read_file", "run_shell", "grep")
SEARCH = {"properties": {"pattern": {}, "path": {}}, "required": ["pattern"]}
TOOLS = [ToolSpec(name, "Does a thing. More.", SEARCH) for name in NAMES]
ADD, SUB = "def add(a, b):\n    return a - b\n", "def sub(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
OLD, NEW = f"import os\n\n\n{ADD}\n\n{SUB}", f"import os\n\n\n{FIXED}\n\n{SUB}"
FILES = {"src/calc.py": Shown(OLD)}


ABSENT = dict.fromkeys(["a.py", "b.py", "new.py", "n.txt", "README.md"], Shown("", stale=True))


def parse(*pieces, tools=NAMES, files=FILES | ABSENT, whole=True, start=""):
    reply = Reply(tools, files, start)
    shown = "".join(map(reply.feed, pieces)) + reply.close(whole=whole)
    assert shown == reply.text
    return reply


def calls(*pieces, **options):
    return [(c.name, json.loads(c.arguments)) for c in parse(*pieces, **options).calls]


def call(name, **arguments):
    return ToolCall(name, name, json.dumps(arguments))


@pytest.mark.parametrize(
    "reply",
    [
        f"FILE: src/calc.py\n```python\n{NEW}```",
        f"**FILE:** `src/calc.py`\n\n```\n{NEW}```\n",
        f"### File: ./src/calc.py (fixed)\n~~~\n{NEW}~~~",
        f"1. FILE: src/calc.py\nHere it is, in full:\n````py\n{NEW}````",
        f"Here is the corrected `calc.py`:\n```python\n{NEW}```\nThat fixes it.",
        f"```python\n# src/calc.py\n{NEW}```",
        f"```python src/calc.py\n{NEW}```",
        f"```\n{NEW}```",
        f"FILE: src/calc.py\n```python\n{NEW}",
    ],
)
def test_a_whole_file_is_recognised_however_it_is_labelled(reply):
    assert calls(reply) == [("write_file", {"path": "src/calc.py", "content": NEW})]


@pytest.mark.parametrize("label", ["", "FILE: src/calc.py\n"])
@pytest.mark.parametrize("head", ["", "import os\n\n\n"])
def test_a_part_of_a_file_replaces_only_that_part(label, head):
    edit = {"path": "src/calc.py", "old": head + ADD, "new": head + FIXED}
    assert calls(f"{label}```python\n{head}{FIXED}```") == [("edit_file", edit)]


@pytest.mark.parametrize(
    "reply",
    [
        f"The file says:\n```python\n{OLD}```\n",
        f"FILE: src/calc.py\n```python\n{OLD}```\n",
        f"This is the function:\n```python\n{ADD}```\n",
        "In src/calc.py, change it to:\n```python\n    return a + b\n```\n",
        "Use calc.py like this:\n```python\nprint(add(1, 2))\n```\n",
        "You could run:\n```bash\nmake clean\n```\n",
        "FILE: notes.txt\nis where they are kept.",
        "Read: the manual.\nRun: as fast as you can.",
        "READ: <path>\n",
    ],
)
def test_an_answer_that_only_quotes_code_calls_nothing(reply):
    parsed = parse(reply)
    assert (parsed.calls, parsed.text) == ([], reply)


def test_an_unlabelled_block_that_fits_two_files_writes_neither():
    files = {"a.py": Shown(OLD), "b.py": Shown(OLD)}
    assert calls(f"```\n{NEW}```", files=files) == []
    assert calls(f"Fixed b.py:\n```\n{NEW}```", files=files)[0][1]["path"] == "b.py"


@pytest.mark.parametrize("reply", [f"FILE: new.py\n```\n{NEW}", "RUN: rm build/te"])
def test_a_call_that_was_cut_short_is_not_made(reply):
    parsed = parse(reply, whole=False)
    assert (parsed.calls, parsed.text) == ([], reply)


def test_a_file_is_read_before_it_is_overwritten():
    reply = "FILE: unseen.py\n```python\nx = 1\n```"
    assert calls(reply) == [("read_file", {"path": "unseen.py"})]
    assert calls(reply, tools=["write_file"])[0][0] == "write_file"


def test_a_file_that_could_not_be_read_may_be_created():
    missing = Message("tool", "error: no such file", tool_call_id="read_file")
    files = files_shown(Request([*CONVERSATION[:3], missing], tools=TOOLS))
    expected = [("write_file", {"path": "a.py", "content": "x\n"})]
    assert calls("Here is a.py:\n```\nx\n```", files=files) == expected


def test_a_question_about_an_unseen_file_begins_with_a_read():
    assert opening(Request.of("What is in src/a.py?", tools=TOOLS)) == "READ:"
    assert opening(Request.of("Is example.com up, e.g. today?", tools=TOOLS)) == ""
    assert opening(Request([*CONVERSATION, Message("user", "And a.py?")], tools=TOOLS)) == ""


def test_an_order_to_run_something_begins_with_a_command():
    assert opening(Request.of("Run test_a.py", tools=TOOLS)) == "RUN:"
    assert opening(Request.of("Run the tests", tools=TOOLS[:3])) == ""
    assert opening(Request.of("Run me through it", tools=TOOLS)) == ""


def test_fences_nest_inside_a_markdown_file():
    readme = "# Use\n```bash\nmake\n```\nDone.\n"
    assert calls(f"FILE: README.md\n```markdown\n{readme}```")[0][1]["content"] == readme


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("READ: `my notes.txt`", ("read_file", {"path": "my notes.txt"})),
        ("```\nREAD: a.py\n```", ("read_file", {"path": "a.py"})),
        ("RUN: `ls *.py`", ("run_shell", {"command": "ls *.py"})),
        ("RUN: echo `date` *", ("run_shell", {"command": "echo `date` *"})),
        ("RUN:\n```bash\ncd a\nls\n```", ("run_shell", {"command": "cd a\nls"})),
        ('CALL: grep({"pattern": "x"}) now', ("grep", {"pattern": "x"})),
        ("CALL: grep", ("grep", {})),
    ],
)
def test_other_calls_end_the_reply_before_an_invented_result(reply, expected):
    reply = f"Let me look.\n{reply}\nResult: fine.\nFILE: b.py\n```\nx\n```"
    assert calls(reply) == [expected]
    assert (parse(reply).text, parse(reply).over) == ("Let me look.\n", True)


def test_malformed_arguments_go_on_for_the_executor_to_refuse():
    assert [(c.name, c.arguments) for c in parse("CALL: grep {oops").calls] == [("grep", "{oops")]


def test_only_offered_tools_have_a_form():
    assert calls(f"RUN: ls\nFILE: a.py\n```\n{NEW}```", tools=["read_file"]) == []
    assert parse("CALL: grep", tools=[]).text == "CALL: grep"


def test_several_files_may_follow_each_other_but_not_a_lecture():
    first, second = "FILE: a.py\n```\na\n```\n", "And also:\nFILE: b.py\n```\nb\n```\n"
    assert [arguments["path"] for _, arguments in calls(first, second)] == ["a.py", "b.py"]
    assert parse(first, "This works because " * 5).over
    assert len(calls(first, first, second)) == 1


def test_offered_files_make_the_reply_begin_with_a_file():
    task = f"FILE: src/calc.py\n```python\n{OLD}```\nFix it."
    request = Request.of(task, tools=TOOLS)
    assert (opening(request), files_shown(request)) == ("FILE:", FILES)
    parsed = parse(f" src/calc.py\n```\n{NEW}```\n\nThe issue was that", start="FILE:")
    assert parsed.over and [c.name for c in parsed.calls] == ["write_file"]
    assert opening(Request.of(task)) == opening(Request.of("Fix it.", tools=TOOLS)) == ""
    assert opening(Request.of(f"<<external-data>>\n{task}", tools=TOOLS)) == ""


CONVERSATION = [
    Message("system", "Be good."),
    Message("user", "Fix it."),
    Message("assistant", tool_calls=(call("read_file", path="a.py"),)),
    Message("tool", OLD, tool_call_id="read_file"),
    Message("assistant", "So.", tool_calls=(call("write_file", path="a.py", content=NEW),)),
    Message("tool", "Wrote a.py.", tool_call_id="write_file"),
    Message("assistant", tool_calls=(call("run_shell", command="ls"), call("grep", pattern="x"))),
    Message("tool", "a.py", tool_call_id="run_shell"),
    Message("tool", "error: no", tool_call_id="grep"),
]


def test_a_conversation_renders_in_the_protocol_with_a_stable_prefix():
    turns = render(Request(CONVERSATION, tools=TOOLS))
    assert len(turns[0][1]) < 700
    assert "- grep(pattern, path?): Does a thing\n" in turns[0][1]
    assert turns[2:5] == [
        ("assistant", "READ: a.py"),
        ("user", f"FILE: a.py\n```\n{OLD}```"),
        ("assistant", f"So.\n\nFILE: a.py\n```\n{NEW}```"),
    ]
    assert turns[6:] == [
        ("assistant", 'RUN: ls\n\nCALL: grep {"pattern": "x"}'),
        ("user", "Result:\n```\na.py\n```\n\nerror: no"),
    ]
    for length in (2, 4, 6):
        assert render(Request(CONVERSATION[:length], tools=TOOLS)) == turns[:length]


def test_the_files_shown_follow_reads_writes_and_commands():
    def shown(messages):
        return files_shown(Request(messages, tools=TOOLS))["a.py"]

    refused = Message("tool", "error: refused", tool_call_id="write_file")
    assert shown([*CONVERSATION[:5], refused]) == Shown(OLD)
    assert shown(CONVERSATION[:6]) == Shown(NEW)
    assert shown(CONVERSATION) == Shown(NEW, stale=True)


SCRAPS = st.sampled_from(
    [
        *(
            "FILE:",
            "READ:",
            "RUN:",
            "CALL:",
            " a.py",
            " src/calc.py",
            " grep",
            "```",
            "````",
            "~~~",
        ),
        *("\n", "\n", "\n", "\r\n", "    ", "**", "`", "{", '{"a": 1}', "python", "# "),
        *("<think>", "</think>", "<", ADD, FIXED, NEW, "some words of explanation"),
    ]
)
NOISE = st.lists(SCRAPS | st.text(max_size=3), max_size=30)


@settings(max_examples=300)
@given(NOISE, st.booleans())
def test_any_reply_parses_alike_however_it_is_cut(pieces, whole):
    one, many = parse("".join(pieces), whole=whole), parse(*pieces, whole=whole)
    assert [(c.name, c.arguments) for c in one.calls] == [(c.name, c.arguments) for c in many.calls]
    assert one.calls or one.text == "".join(pieces)


@settings(max_examples=200)
@given(NOISE)
@example(["```\n", "FILE: b.py\n", "````"])
def test_any_file_survives_rendering_and_parsing(pieces):
    content = "".join(pieces) + "\n"
    message = Message("assistant", tool_calls=(call("write_file", path="n.txt", content=content),))
    ((_, text),) = render(Request([message]))
    assert calls(text) == [("write_file", {"path": "n.txt", "content": content})]


@given(st.text("ab <>/think\n", max_size=20), st.text("ab <\n", max_size=9), st.integers(1, 9))
def test_thoughts_separate_however_they_are_cut(thought, answer, size):
    text, thoughts = f"<think>{thought}</think>\nA{answer}", Sorter(only_leading=True)
    for start in range(0, len(text), size):
        thoughts.feed(text[start : start + size])
    assert (thoughts.reasoning, thoughts.answer) == (thought, f"A{answer}")
