"""A damaged input gives each parser's result or its refusal, and never another exception."""

import asyncio
import contextlib
from random import Random

import pytest

import damage
from chimera.errors import ChimeraError
from chimera.runtime import Runtime
from chimera_acp._messages import Messages
from parsers import AGENT, LETTER, PARSERS

pytestmark = [pytest.mark.usefixtures("ends_a_runaway"), pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize("parser", PARSERS.values(), ids=PARSERS)
def test_it_reads_a_sound_input_and_survives_damaged_ones(parser):
    runtime = Runtime()
    assert parser.shows in str(parser.run(runtime, parser.sound))
    for seed in range(parser.tries):
        with contextlib.suppress(*parser.refusals):
            parser.run(runtime, damage.anyhow(Random(seed), parser.sound))


def read(name, given):
    return PARSERS[name].run(Runtime(), given)


def changed(name, old, new):
    """Read a parser's sound input, with one piece of its text replaced."""
    assert old in PARSERS[name].sound
    return read(name, PARSERS[name].sound.replace(old, new))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("agent", "plan\n---", "plan", "front matter must end"),
        ("hooks", "mcp__.*", "a{99999999999}", "no regular expression"),
        ("mcp_file", "a.sh", "\\u0000", "NUL"),
        ("mcp_file", '"."', f'"{"x" * 300}"', "not a folder"),
        ("managed", "version: 1", "version: " + "9" * 5000, "Upgrade Chimera"),
        ("answer_schema", "0.5", "NaN", "unusable"),
        ("answer_schema", "^a+$", "(" * 2000, "unusable"),
        ("check_in_notes", "sh ./", "x" * 300 + "/", "not installed"),
        ("check_in_notes", "```sh", "`" * 1_000_000 + "x`", "found no check"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_its_cause(name, old, new, cause):
    with pytest.raises(ChimeraError, match=cause):
        changed(name, old, new)


@pytest.mark.parametrize("items", ["\n- Write", "\n\n  - Write", "\n# Not Read\n- Write"])
def test_an_agent_keeps_its_limits_when_its_front_matter_is_not_quite_yaml(items):
    text = AGENT.replace("Reviews", "Use when: asked for").replace("\n  - Write", items)
    *_, (_, kind, _) = read("agent", text.replace("plan", "Plan").replace("Grep", "Write"))
    assert (kind.has("read_file"), kind.has("write_file"), kind.read_only) == (True, False, True)


def test_a_command_copied_from_a_web_page_has_its_words():
    *_, (_, _, _, server) = changed("mcp_file", "sh -c true", "sh\xa0-c\xa0true")
    assert server.argv == ["sh", "-c", "true"]


def test_a_letter_with_an_endless_header_is_read():
    endless = LETTER.replace("charset=latin-1", "a=b; " * 100_000)
    assert read("mail", endless)[2] == b"a,b"


def test_a_letter_with_an_impossible_date_is_listed():
    assert changed("mail", "2030", "9" * 30)[0]["subject"] == "Café"


def test_a_malformed_form_is_declined():
    form = {"message": "Which?", "requestedSchema": {"properties": {"a": "string"}}}
    assert read("mcp_question", form).action == "decline"


def test_a_report_that_nests_without_end_holds_no_tests():
    assert read("jest", "[" * 100_000) == []


async def test_an_editors_message_is_limited_in_depth_and_size():
    source = asyncio.StreamReader(limit=200_000)
    source.feed_data(b"[" * 100_000 + b'\n{"id": 1}\n' + b" " * 300_000)
    messages = Messages(source)
    assert [await messages.readuntil() for _ in range(2)] == [b"?\n", b'{"id": 1}\n']
    assert (await messages.readuntil(), messages.met_too_long_a_line) == (b"", True)
