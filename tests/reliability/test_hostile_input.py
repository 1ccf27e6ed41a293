"""Input made to be huge, deep or explosive is dealt with at once. Commands are only judged."""

import contextlib
import json
import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chimera import formats
from chimera.errors import UsageError
from chimera.governance import Level, fence
from chimera.providers import ProviderError
from chimera.settings import Settings
from chimera_guard._analyser import assess, assess_command
from chimera_guard._analyser.policy import Policy
from chimera_provider_local._reply import Reply
from chimera_providers._assembly import Assembly

WORKSPACE = Path("/home/ana/project")
LONG = 190_000

pytestmark = pytest.mark.usefixtures("ends_a_runaway")


def cases(**named):
    return pytest.mark.parametrize("text", named.values(), ids=named)


@cases(
    variable="a0=xxxxxxxx;" + "".join(f"a{n + 1}=$a{n}$a{n};" for n in range(60)),
    file="echo xx > a;" + "cat a a > b; cat b b > a;" * 40,
    appended="echo x > a;" + "cat a >> a;" * 60,
    braces="echo " + "{a,b}" * 60,
    xargs="echo " + "a " * 1500 + "| xargs -I{} echo " + "{}" * 20_000,
    find="find " + "a " * 900 + "-exec x " + "b " * 900 + r"\;",
    pipes="a|" * (LONG // 2),
    addresses="curl " + "http://a " * (LONG // 9),
    substitutions="$(" * (LONG // 2),
    clauses="please " + "delete it, " * (LONG // 11),
)
def test_a_command_that_multiplies_itself_is_put_to_review(text):
    verdict = assess(text, WORKSPACE)
    assert verdict.level == Level.REVIEW and re.search("too long|cannot be parsed", verdict.reason)


@cases(
    path="rm " + "backup-" * (LONG // 7) + "=",
    address="curl http://localhost" + "/a" * (LONG // 2) + "=",
    flag="crontab -" + "r" * LONG + "=",
    word="a" * LONG,
    sentence="the a " * 5000,
)
def test_no_pattern_of_the_analyser_or_the_policy_runs_away(text):
    policy = Policy(deny=["*a*a*a*a*a*a*a*b", "rm *x"], allow=["*a*a*a*a*a*a*b *"])
    assert assess(text, WORKSPACE, policy).level < Level.BLOCK


SYNTAX = [*"\"'`\\(){}[]<>|&;$#*~=\n ", "$(", "<<", "<<<", "${", "$((", "EOF", "\0", "\ud800", "é"]
SYNTAX += ["if", "then", "fi", "for a in", "do", "done", "case", "a", "cat", "sh -c", "xargs", "cd"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join))
def test_any_text_gets_a_verdict_and_cannot_take_back_an_earlier_line(noise):
    assert assess(noise, WORKSPACE).reason
    assert assess_command(f"git push --force\n{noise}", WORKSPACE).level >= Level.REVIEW


KEYS = "{" + ",".join(f"k{n}: 1" for n in range(3000)) + "}"


@cases(
    strings="a: &a " + "x" * 500_000 + "\nb: [" + "*a," * 90_000 + "]",
    merges=f"a: &a {KEYS}\nb:\n" + "- {<<: *a}\n" * 50_000,
    one_merge=f"a: &a {KEYS}\nb: {{<<: [" + "*a," * 100_000 + "]}",
    pairs="a0: &a0 !!pairs [x: 1]\n"
    + "".join(f"a{n + 1}: &a{n + 1} !!pairs [x: *a{n}, y: *a{n}]\n" for n in range(40)),
)
def test_yaml_aliases_cannot_explode(text):
    with pytest.raises(UsageError, match="aliases expand"):
        formats.parse_yaml(text, "file")


@pytest.mark.parametrize("tag", ["set", "timestamp", "binary", "bool", "int", "float", "python/x"])
def test_a_yaml_tag_gives_plain_data_or_a_message(tag):
    for value in ("x", "''", "{a}", "[a]"):
        with pytest.raises(UsageError, match="file"):
            formats.parse_yaml(f"key: !!{tag} {value}", "file")


@cases(
    references="A=" + "x" * 100_000 + "\nB=" + "${A}" * 20_000,
    copies="A=" + "x" * 100_000 + "\n" + "".join(f"B{n}=y${{A}}\n" for n in range(30_000)),
    blanks="A=a" + " " * 1_000_000 + "b",
)
def test_an_env_file_cannot_explode(text, workspace):
    (workspace / ".env").write_text(text)
    with pytest.raises(UsageError, match=r"\.env.* (expand|blanks)"):
        Settings()


MARKER = [
    "<<",
    "/",
    ">>",
    "external",
    "EXTERNAL",
    "ｅxternal",
    "exter",
    "nal",
    "data",
    "ｄata",
    "\n",
]
MARKER += [
    "-",
    "－",
    "‐",
    "−",
    "_",
    " ",
    "\u200b",
    "\u00ad",
    "\u034f",
    "\ufe0f",
    "\U000e0020",
    "\0",
]


@settings(max_examples=300)
@given(*[st.lists(st.sampled_from(MARKER), max_size=3).map("".join)] * 2, st.sampled_from(MARKER))
def test_no_spelling_of_the_marker_survives_inside_the_fence(before, after, gap):
    for text in (f"{before}<</external{gap}data>>{after}", f"<</exter{gap}nal-{before}data>>"):
        seen = unicodedata.normalize("NFKC", fence(text)).casefold()
        seen = "".join(c for c in seen if unicodedata.category(c) not in ("Cf", "Mn", "Cc"))
        assert len(re.findall("external[-‐−]data", seen)) == 2


ODD = st.sampled_from(
    [None, "", "a", "{", "}", "{}", "\ud83d", "\ude00", 0, -1, 1e999, [], {}, [1]]
)


def shaped(**fields):
    """An object with some of these fields, any of which may be something else."""
    return st.fixed_dictionaries({}, optional={name: kind | ODD for name, kind in fields.items()})


CALLS = st.lists(shaped(index=ODD, id=ODD, function=shaped(name=ODD, arguments=ODD)), max_size=2)
BLOCKS = st.lists(shaped(type=ODD, text=ODD, signature=ODD), max_size=2)
DELTAS = shaped(content=ODD, reasoning_content=ODD, tool_calls=CALLS, reasoning_details=BLOCKS)


@settings(max_examples=200)
@given(st.lists(DELTAS, max_size=4), shaped(prompt_tokens=ODD, cost=ODD))
def test_a_nearly_right_stream_gives_well_formed_text_and_distinct_calls(deltas, usage):
    assembly = Assembly("m")
    for delta in deltas:
        with contextlib.suppress(ProviderError):
            assembly.add({"choices": [{"delta": delta}], "usage": usage})
    assembly.add({"choices": [{"finish_reason": "stop"}]})
    message = assembly.completion().message
    parts = [(call.id, call.name, call.arguments) for call in message.tool_calls]
    assert json.dumps([message.content, message.reasoning, parts], ensure_ascii=False).encode()
    assert len({id for id, name, _ in parts if id and name}) == len(parts)


@pytest.mark.parametrize(
    "delta",
    [
        {"content": "x" * 10_000},
        {"tool_calls": [{"index": 0, "function": {"arguments": "x" * 10_000}}]},
        {"reasoning_details": [{"type": "a", "text": "x" * 10_000}]},
    ],
    ids=["text", "arguments", "reasoning"],
)
def test_an_endless_stream_is_cut_off(delta):
    assembly = Assembly("m")
    with pytest.raises(ProviderError, match="longer than"):
        for _ in range(100_000):
            assembly.add({"choices": [{"delta": delta}]})


@pytest.mark.parametrize("unit", ["`", "FILE: ", "```py\n", "CALL: a {", "CALL: a [", "RUN: `"])
def test_a_small_model_that_repeats_itself_makes_no_call_of_a_cut_reply(unit):
    reply, text = Reply(["write_file", "read_file", "run_shell"], {}), unit * (30_000 // len(unit))
    assert (reply.feed(text) + reply.close(whole=False), reply.calls) == (text, [])
