"""A run's story as one HTML page that needs no script and no other file."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template

from chimera import cli
from chimera_guard import _story_text
from chimera_guard._story import Story

_GOOD = ("verified", "approved", "ok")
_BAD = ("blocked", "refused", "restored", "failed", "suspect", "disputed", "error", "interrupted")
_LINE_KINDS = (("+++", "file"), ("---", "file"), ("@@", "place"), ("+", "add"), ("-", "remove"))


def page(story: Story) -> str:
    frame = Template(Path(__file__).with_name("_story.html").read_text("utf-8"))
    return frame.substitute(title=_text(f"Run {story.run_id}"), body="\n".join(_parts(story)))


def _parts(story: Story) -> Iterator[str]:
    yield f'<p class="verdict">{_badge(story.verdict)}</p><dl>'
    for label, value in _story_text.facts(story):
        yield f"<dt>{label}</dt><dd>{_text(value)}</dd>"
    yield "</dl>"
    for title, text in (("Request", story.request), ("Answer", story.answer)):
        if text:
            yield f'<h2>{title}</h2><p class="words">{_text(text)}</p>'
    yield from _attempts(story)
    for snapshot in story.snapshots:
        lines = "".join(map(_diff_line, snapshot["diff"].splitlines()))
        yield f"<h2>{_text(_story_text.snapshot_title(snapshot))}</h2>"
        yield f'<pre class="diff" tabindex="0"><code>{lines}</code></pre>'
    yield from _decisions(story)
    if story.receipts:
        rows = [[_text(cell) for cell in _story_text.call_row(r)] for r in story.receipts]
        yield _table("Model calls", ["Time", "Model", "Stage", "Tokens", "Cost", "Outcome"], rows)


def _attempts(story: Story) -> Iterator[str]:
    for attempt in story.attempts:
        yield f"<h2>Attempt {_text(attempt['number'])} {_badge(attempt['status'])}</h2><ul>"
        for line in filter(None, [attempt["reason"], *attempt["evidence"]]):
            yield f"<li>{_text(line)}</li>"
        yield "</ul>"
        if attempt["output"]:
            yield _folded("What the check printed", attempt["output"])


def _decisions(story: Story) -> Iterator[str]:
    rows = []
    for entry in story.decisions:
        arguments = json.dumps(entry["arguments"], ensure_ascii=False, indent=2)
        call = _folded(
            cli.one_line(f"{entry['tool']} {' '.join(arguments.split())}", 90), arguments
        )
        remarks = _text(" · ".join(_story_text.remarks(entry)))
        rows.append([_story_text.clock(entry["time"]), _badge(entry["outcome"]), call + remarks])
    if rows:
        yield _table("Tool calls", ["Time", "Decision", "Call"], rows)


def _table(title: str, heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head = "".join(f"<th>{name}</th>" for name in heads)
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    return f'<h2>{title}</h2><div class="wide"><table><tr>{head}</tr>{body}</table></div>'


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{_text(summary)}</summary><pre>{_text(text)}</pre></details>"


def _diff_line(line: str) -> str:
    kind = next((kind for start, kind in _LINE_KINDS if line.startswith(start)), "same")
    return f'<span class="{kind}">{_text(line)}\n</span>'


def _badge(word: str) -> str:
    tone = "plain"
    if word in _GOOD:
        tone = "good"
    elif word in _BAD:
        tone = "bad"
    return f'<span class="badge {tone}">{_text(word)}</span>'


def _text(value: object) -> str:
    return escape(cli.printable(str(value)))
