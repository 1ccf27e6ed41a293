"""Each platform's markup, judged by a reader that shares no code with it."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from chat_platforms import readers
from chimera.markup import Dialect, utf16_length
from chimera_transport_discord._markup import Markdown
from chimera_transport_signal._markup import Styled
from chimera_transport_slack._markup import RichText
from chimera_transport_telegram._markup import Html
from chimera_transport_whatsapp._markup import Markup


def slack(part):
    return readers.slack(json.loads(part)["blocks"])


PLATFORMS = {
    "discord": (Markdown, readers.discord, utf16_length),
    "signal": (Styled, readers.signal, lambda part: len(part.encode())),
    "slack": (RichText, slack, lambda part: utf16_length(json.loads(part)["text"])),
    "telegram": (
        Html,
        readers.telegram,
        lambda p: utf16_length(readers.visible(readers.telegram(p))),
    ),
    "whatsapp": (Markup, readers.whatsapp, utf16_length),
}
everywhere = pytest.mark.parametrize("platform", PLATFORMS)


def shown(platform, markdown, limit=2000):
    """Return each message's runs. The readers refuse markup that is not balanced."""
    dialect, read, size = PLATFORMS[platform]
    parts = dialect(limit).parts(markdown)
    assert all(size(part) <= limit and readers.visible(read(part)).strip() for part in parts)
    return [read(part) for part in parts]


def characters(runs):
    return [(c, styles) for text, styles in runs for c in text if not c.isspace() and c != "\u200b"]


def plain(markdown, limit=2000):
    return Dialect(limit).parts(markdown)


limits = st.integers(30, 160)
words = st.text("ab1é日🙂*_~`|\\<>&[]()#@-.!", min_size=1, max_size=8) | st.just("w" * 170)
phrases = st.lists(words, min_size=1, max_size=6).map(" ".join)


@st.composite
def styled_phrases(draw):
    """Markdown, the text that it stands for, and that text's styles."""
    kind, text = draw(st.sampled_from(["", "**", "*", "***", "~~", "code", "block"])), draw(phrases)
    text = f"x{text}x"
    if kind == "code":
        return f"{'`' * 9}{text}{'`' * 9}", text, {"code"}
    if kind == "block":
        text = "\n".join([text, *draw(st.lists(phrases, max_size=4))])
        return f"\n{'~' * 9}py\n{text}\n{'~' * 9}\n", text, {"code"}
    styles = {"**": {"bold"}, "*": {"italic"}, "***": {"bold", "italic"}, "~~": {"strike"}}
    escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)
    return f"{kind}{escaped}{kind}", text, styles.get(kind, set())


@everywhere
@settings(max_examples=60)
@given(
    st.lists(styled_phrases(), min_size=1, max_size=6), st.sampled_from([" ", "\n", "\n\n"]), limits
)
def test_every_character_arrives_once_and_in_its_style(platform, pieces, gap, limit):
    messages = shown(platform, gap.join(markdown for markdown, _, _ in pieces), limit)
    got = characters(run for runs in messages for run in runs)
    wanted = characters((text, styles) for _, text, styles in pieces)
    assert [c for c, _ in got] == [c for c, _ in wanted]
    # These two have no escape for some characters, and show them as code.
    allowed = [{"code"}] if platform in ("telegram", "whatsapp") else []
    assert all(have in [want, *allowed] for (_, have), (_, want) in zip(got, wanted, strict=True))


MARKS = [*"*_~`|\\<>&[]()#@!- \n", "**", "```", "\n\n", "\n> ", "\n- ", "\n|-|-|\n", "](", "    "]
soup = st.lists(
    st.sampled_from([*MARKS, "a", "bc", "é", "🙂", "http://e.co/", "\ud83d"]), max_size=50
)


@everywhere
@settings(max_examples=100)
@given(soup.map("".join), limits)
def test_any_text_at_all_is_balanced_within_the_limit_and_keeps_its_letters(platform, text, limit):
    # WhatsApp may take a mark for part of an address when only a bracket lies between them.
    assume(platform != "whatsapp" or not re.search(r"e\.co/\S*[(\[][*_~]", text))
    messages = shown(platform, text, limit)
    got = "".join(readers.visible(runs) for runs in messages)
    if "](" not in text:  # An address can hide behind its label.
        if not re.search("```|~~~", text):  # And a block's language is not shown.
            assert re.findall("[a-zé🙂]", got) == re.findall("[a-zé🙂]", text)
        assert "".join(got.split()) == "".join("".join(plain(text, 10_000)).split())


def test_a_long_telegram_reply_does_not_cut_a_span():
    """https://github.com/NousResearch/hermes-agent/issues/52093"""
    letters, phrase = "a" * 4080, ("bold words " * 10)[:99] + "."
    assert Html(4096).parts(f"{letters} **{phrase}**") == [letters, f"<b>{phrase}</b>"]


@everywhere
def test_a_block_that_fits_in_a_message_is_not_cut(platform):
    code = "\n".join(f"    line {number}" for number in range(9))
    messages = shown(platform, f"{'Some words. ' * 10}\n```py\n{code}\n```\nAfter.", 160)
    assert [(code, {"code"})] in [[run for run in runs if run[1]] for runs in messages]


@everywhere
def test_a_longer_block_is_cut_between_lines_and_keeps_its_indentation(platform):
    lines = [f"    call({number})" for number in range(40)]
    messages = shown(platform, "```py\n" + "\n".join(lines) + "\n```", 120)
    assert len(messages) > 3
    assert "\n".join(readers.visible(runs) for runs in messages).split("\n") == lines


@pytest.mark.parametrize("glyph", ["👩‍👩‍👧", "e\u0301", "🇧🇷", "👍🏽", "❤️"])
def test_no_cut_goes_through_what_looks_like_one_character(glyph):
    parts = plain(glyph * 40, 31)
    assert "".join(parts) == glyph * 40
    assert not any(part.replace(glyph, "") for part in parts)


def test_a_cut_prefers_a_paragraph_to_a_line_to_a_word():
    assert plain("aaaa bbbb cccc\n\ndd\nee ff gggg", 24) == ["aaaa bbbb cccc", "dd\nee ff gggg"]
    assert plain("aaaa bbbb cccc\ndd ee ff gggg", 24) == ["aaaa bbbb cccc", "dd ee ff gggg"]
    assert plain("aaaa bbbb cccc dd ee ff gggg", 24) == ["aaaa bbbb cccc dd ee ff", "gggg"]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("# Title\n- one\n  - two\n\n3. three", "Title\n\n• one\n   • two\n\n3. three"),
        ("> quoted\n> on\n\n---", "> quoted\n> on\n\n———"),
        ("1. run\n   ```\n   make\n   ```\n2. done", "1. run\nmake\n2. done"),
        ("|a|日本|\n|-|-|\n|**long**|`x`|", "a     日本\n----  ----\nlong  x"),
        ("|a|\n|-|\n|b|surplus|", "|a|\n|-|\n|b|surplus|"),
        ("edit src/__init__.py <now>", "edit src/__init__.py <now>"),
        ("[note]: important", "[note]: important"),
        ("[docs](https://e.co/a) [main](src/a.py)", "docs (https://e.co/a) main (src/a.py)"),
        (">" * 60 + " deep", ">" * 60 + " deep"),
        ("```\n```", "```\n```"),
        ("one\r\ntwo", "one\ntwo"),
    ],
)
def test_what_chats_lack_becomes_plain_characters(markdown, expected):
    assert plain(markdown) == [expected]


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        (Markdown, "[a\\_b](<https://e.co/?x=1&y>) <https://e.co/@me_/x>."),
        (Html, '<a href="https://e.co/?x=1&amp;y">a_b</a> <a href="https://e.co/@me_/x">'),
        (Markup, "a_b (https://e.co/?x=1&y) https://e.co/@me_/x."),
        (RichText, '{"type": "link", "text": "a_b", "url": "https://e.co/?x=1&y"}'),
    ],
)
def test_links_stay_whole(dialect, expected):
    [part] = dialect(2000).parts("[a_b](https://e.co/?x=1&y) https://e.co/@me_/x.")
    assert expected in part


@everywhere
def test_an_address_longer_than_a_message_is_not_lost(platform):
    address = "https://e.co/" + "x" * 40_000
    messages = shown(platform, f"[here]({address})", 4000)
    assert address in "".join(readers.visible(runs) for runs in messages)


def test_nothing_to_say_is_no_message():
    assert plain(" \n") == []


def test_the_example_in_the_manual_holds():
    page = Path(__file__).parents[2] / "docs/guides/transports/writing.md"
    example = re.search(r"(?s)```python\n(.*?)```", page.read_text())[1]
    assert "assert" in example
    exec(example, {})
