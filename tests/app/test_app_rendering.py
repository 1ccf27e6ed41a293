"""Markdown and diffs, as the server prepares them."""

import difflib
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chimera_server._app.diffs import files_of
from chimera_server._app.markdown import _LANGUAGES, to_html

TAGS = {"p", "a", "span", "pre", "code", "em", "strong", "s", "ul", "ol", "li", "blockquote", "hr"}
TAGS |= {"br", *(f"h{n}" for n in range(1, 7)), "table", "thead", "tbody", "tr", "th", "td"}
PIECES = [
    *("<script>alert(1)</script>", "<img src=x onerror=alert(1)>", "<", ">", '"', "&#106;"),
    *("[a](", "![<b>", "](", ")", "javascript:alert(1)", "data:text/html,a", "//other.test"),
    *("https://other.test/a", ' "onclick="a', "\n", "\n\n", "```", "html", "|a|b|\n|-:|:-|\n"),
    *("[a]: ", "[a]", "*", "1. ", "> ", "\ud800"),
]


def elements(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_markdown_gives_an_element_that_runs_or_loads(text):
    for tag, attributes in elements(to_html(text)):
        assert tag in TAGS
        assert set(attributes) <= {"class", "href", "title", "target", "rel", "start"}
        assert attributes.get("href", "https://").startswith(("https://", "http://", "mailto:"))


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("![chart](https://other.test/a.png)", "Picture not loaded: chart"),
        ("[a](https://other.test)", 'rel="noopener noreferrer"'),
        ("[a](src/a.py)", '<a title="src/a.py">'),
        ("|a|\n|-:|\n|1|", '<td class="right">'),
        ("```python\nimport a\n```", '<span class="kn">import</span>'),
        ("```nosuch\n<b>\n```", "&lt;b&gt;"),
        ("<b>" * 70_000, "<pre>&lt;b&gt;"),
    ],
    ids=["picture", "link", "relative", "table", "code", "language", "huge"],
)
def test_what_markdown_becomes(text, part):
    assert part in to_html(text)


def test_every_listed_language_has_a_lexer_that_escapes():
    for language in _LANGUAGES:
        assert "<b>" not in to_html(f"```{language.upper()}\n<b>\n```")


LINES = st.lists(st.sampled_from(["a", "b", "", "-- a/x", "++ b/x", "@@ -1 +1 @@"]), max_size=20)


@given(LINES, LINES)
def test_every_line_of_a_diff_has_its_number_even_if_it_looks_like_a_header(before, after):
    one = "".join(f"{x}\n" for x in difflib.unified_diff(before, after, "a/f", "b/f", lineterm=""))
    files = files_of(one * 2)
    assert [file["path"] for file in files] == ["f", "f"] * (before != after)
    for file in files:
        kinds = [kind for kind, *_ in file["lines"]]
        assert kinds.count("added") - kinds.count("removed") == len(after) - len(before)
        for _, old, new, text in file["lines"]:
            assert old is None or before[old - 1] == text
            assert new is None or after[new - 1] == text


def test_remarks_new_files_and_a_cut_are_kept():
    diff = (
        "Binary or large file a.png added\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
        "\\ No newline at end of file\n--- /dev/null\n+++ b/new\n@@ -0,0 +1,9 @@\n+a\u202eb\n"
        "[diff cut; 1 file(s) not shown in full]\n"
    )
    files = files_of(diff)
    assert [file["change"] for file in files] == ["remark", "deleted", "added", "remark"]
    assert files[2]["lines"] == [["added", None, 1, "a\\u202eb"]]


def test_a_cut_file_has_its_true_counts_and_the_next_file_follows():
    big, small = files_of(
        "--- /dev/null\n+++ b/big\n@@ -0,0 +1,60000 @@\n+1\n[big added: +60000 -0 lines in all]\n"
        "--- /dev/null\n+++ b/small\n@@ -0,0 +1 @@\n+one\n"
    )
    assert big["totals"] == {"added": 60000, "removed": 0}
    assert (small["path"], small["lines"]) == ("small", [["added", None, 1, "one"]])
