"""A tool call as an editor shows it: its kind, its files, its output and its diffs."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from acp import schema

from chimera.display import Item
from chimera.text import head_and_tail
from chimera_acp._markdown import code_block

_SHOWN_OUTPUT = 8000
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_KINDS: dict[str, Any] = {
    **dict.fromkeys(("read_file", "read_document", "list_dir"), "read"),
    **dict.fromkeys(("write_file", "edit_file", "apply_patch"), "edit"),
    **dict.fromkeys(("grep", "glob", "web_search"), "search"),
    **dict.fromkeys(("run_shell", "execute_code"), "execute"),
    "http_get": "fetch",
    "delegate": "think",
}


def call_id(item: Item) -> str:
    """A model's own ids can repeat, and an item's never do."""
    return f"call-{item.id}"


def started(item: Item, workspace: Path) -> schema.ToolCallStart:
    arguments = dict(item.data["arguments"])
    paths = [arguments["path"]] if "path" in arguments else []
    return schema.ToolCallStart(
        tool_call_id=call_id(item),
        title=item.text,
        kind=_KINDS.get(item.data["tool"], "other"),
        status="in_progress",
        locations=[schema.ToolCallLocation(path=str(workspace / path)) for path in paths],
        raw_input=arguments,
    )


def changed(item: Item, workspace: Path) -> schema.ToolCallProgress:
    content: list[Any] = [*diffs(item.data.get("diff", ""), workspace)]
    if output := item.data["output"].strip():
        content.append(text_content(code_block(head_and_tail(output, _SHOWN_OUTPUT))))
    status: Any = {"running": "in_progress", "ok": "completed"}.get(item.status, "failed")
    return schema.ToolCallProgress(tool_call_id=call_id(item), status=status, content=content)


def text_content(markdown: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))


def diffs(unified: str, workspace: Path) -> list[schema.FileEditToolCallContent]:
    """Give each hunk as its old and new text. A thread stores diffs, and not whole files."""
    found, name, created = [], "", False
    lines = unified.split("\n")[::-1]
    while lines:
        line = lines.pop()
        if line.startswith("--- "):
            name, created = line.removeprefix("--- a/"), line == "--- /dev/null"
        elif line.startswith("+++ b/"):
            name = line.removeprefix("+++ b/")
        elif hunk := _HUNK.match(line):
            old, new = _take_hunk(lines, int(hunk[1] or 1), int(hunk[2] or 1))
            edit = schema.FileEditToolCallContent(path=str(workspace / name), new_text=new)
            if not created:
                edit.old_text = old
            found.append(edit)
    return found


def _take_hunk(lines: list[str], old_count: int, new_count: int) -> tuple[str, str]:
    """Pop a hunk's lines, which may have been cut short, off the end of a reversed list."""
    old: list[str] = []
    new: list[str] = []
    while len(old) < old_count or len(new) < new_count:
        if not (lines and lines[-1].startswith((" ", "-", "+"))):
            break
        line, ending = lines.pop(), "\n"
        if lines and lines[-1].startswith("\\"):  # "No newline at end of file"
            lines.pop()
            ending = ""
        if line[0] != "+":
            old.append(line[1:] + ending)
        if line[0] != "-":
            new.append(line[1:] + ending)
    return "".join(old), "".join(new)
