"""The small-model protocol, outbound: tools and past calls as plain text.

Small models garble code inside JSON strings, but write it well in a fence. The rendering of a
message never depends on later ones, so each step's prompt extends the one before.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from chimera.models import Message, Request, ToolCall, ToolSpec
from chimera_provider_local._fences import fenced, labelled_blocks, paths_in

_WRITE = """\
To change or create a file, write FILE: and its path, then the whole new file in a code fence:

FILE: <path>
```
<every line of the file>
```"""
_READ = "To see a file that is not shown, write one line and stop:\nREAD: <path>"
_LIST = "To see which files there are, write one line and stop:\nCALL: list_dir {}"
_RUN = "To run a shell command, write one line and stop:\nRUN: <command>"
_CALL = 'To use one of these tools, write one line and stop:\nCALL: <tool> {"<argument>": <value>}'
_END = "Be brief. When nothing is left to do, answer in plain words."
_WRITTEN = "If that completes the task, say so in one sentence."
_OWN_FORMS = {"write_file": _WRITE, "read_file": _READ, "run_shell": _RUN}
_DESCRIPTION_CHARACTERS = 100
_ORDER_TO_RUN = re.compile(r"\s*(please )?(run|execute) (?!me |through )", re.IGNORECASE)
_TEXT_SUFFIXES = re.compile(
    r"py|[jt]sx?|go|rs|rb|java|kt|swift|php|cs|[ch](pp)?|sh|sql|html|css|xml"
    r"|md|rst|txt|log|csv|json|ya?ml|toml|ini|cfg"
)


@dataclass(frozen=True)
class Shown:
    """The text of a file as the model last saw it. A command may have changed a stale one."""

    text: str
    stale: bool = False


def render(request: Request) -> list[tuple[str, str]]:
    """Return the conversation as (role, text) turns: a system turn, then alternating ones."""
    system = [m.content for m in request.messages if m.role == "system" and m.content]
    if request.tools:
        system.append(_instructions(request.tools))
    turns = [("system", "\n\n".join(system))] if system else []
    calls: dict[str | None, ToolCall] = {}
    for message in request.messages:
        if message.role == "system":
            continue
        calls.update((call.id, call) for call in message.tool_calls)
        role, text = _turn(message, calls.get(message.tool_call_id))
        if turns and turns[-1][0] == role:
            text = f"{turns.pop()[1]}\n\n{text}"
        turns.append((role, text))
    return turns or [("user", "")]


def opening(request: Request) -> str:
    """Return the words that the reply is made to begin with.

    A caller that presents files under `FILE:` wants them rewritten; left to begin for itself, a
    small model first talks itself into a wrong diagnosis. Asked about a file that it has not
    seen, it would invent the contents, and told to run something, say that it cannot.
    """
    last = request.messages[-1] if request.messages else Message("system")
    tools = {tool.name for tool in request.tools}
    if last.role != "user" or request.thinking:
        return ""
    own_words = last.content.partition("<<external-data")[0]
    if "write_file" in tools and any(offered for _, _, offered in labelled_blocks(own_words)):
        return "FILE:"
    if "run_shell" in tools and _ORDER_TO_RUN.match(own_words):
        return "RUN:"
    named = [
        path for path in paths_in(own_words) if _TEXT_SUFFIXES.fullmatch(path.rpartition(".")[2])
    ]
    if "read_file" in tools and named and not files_shown(request).keys() & named:
        return "READ:"
    return ""


def _instructions(tools: Sequence[ToolSpec]) -> str:
    names = {tool.name for tool in tools}
    parts = [form for name, form in _OWN_FORMS.items() if name in names]
    if "list_dir" in names:
        parts.append(_LIST)
    # Offered both, a small model picks edit_file and gets its quoting wrong.
    hidden = {*_OWN_FORMS, "edit_file"} if "write_file" in names else set(_OWN_FORMS)
    if others := sorted(_signature(tool) for tool in tools if tool.name not in hidden):
        parts.append("\n".join([_CALL, *others]))
    return "\n\n".join([*parts, _END])


def _signature(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", ())
    names = [n if n in required else f"{n}?" for n in tool.parameters.get("properties", {})]
    summary = " ".join(tool.description.split()).partition(". ")[0][:_DESCRIPTION_CHARACTERS]
    return f"- {tool.name}({', '.join(names)}): {summary}"


def _turn(message: Message, answered: ToolCall | None) -> tuple[str, str]:
    if message.role == "tool":
        return "user", _result(answered, message.content)
    if not message.tool_calls:
        return message.role, message.content
    parts = [message.content.strip(), *map(_call, message.tool_calls)]
    return message.role, "\n\n".join(part for part in parts if part)


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        value = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _only(call: ToolCall | None, tool: str, *names: str) -> list[str] | None:
    """Return the call's arguments if it is to `tool` with just these, all of them text."""
    given = _arguments(call) if call and call.name == tool else {}
    if set(given) != set(names) or not all(isinstance(v, str) for v in given.values()):
        return None
    return [given[name] for name in names]


def _call(call: ToolCall) -> str:
    if write := _only(call, "write_file", "path", "content"):
        return f"FILE: {write[0]}\n{fenced(write[1])}"
    if read := _only(call, "read_file", "path"):
        return f"READ: {read[0]}"
    if run := _only(call, "run_shell", "command"):
        return f"RUN:\n{fenced(run[0])}" if "\n" in run[0] else f"RUN: {run[0]}"
    return f"CALL: {call.name} {call.arguments}"


def _failed(output: str) -> bool:
    return output.lower().startswith(("error:", "refused", "blocked"))


def _result(call: ToolCall | None, output: str) -> str:
    if _failed(output):
        return output
    if read := _only(call, "read_file", "path"):
        return f"FILE: {read[0]}\n{fenced(output)}"
    if call and call.name in ("write_file", "edit_file"):
        return f"{output}\n{_WRITTEN}"
    return f"Result:\n{fenced(output)}"


def files_shown(request: Request) -> dict[str, Shown]:
    """Return the files whose text is in the conversation, by path."""
    files: dict[str, Shown] = {}
    calls: dict[str | None, ToolCall] = {}
    for message in request.messages if request.tools else ():
        calls.update((call.id, call) for call in message.tool_calls)
        call = calls.get(message.tool_call_id)
        if message.role == "user":
            # Between turns, the person or a revert may have changed anything.
            files = {path: Shown(file.text, stale=True) for path, file in files.items()}
            files.update((path, Shown(text)) for path, text, _ in labelled_blocks(message.content))
        elif read := _only(call, "read_file", "path"):
            # A failed read counts, so that the model may go on to create the file.
            absent = _failed(message.content)
            files[read[0].removeprefix("./")] = Shown("" if absent else message.content, absent)
        elif message.role != "tool" or _failed(message.content):
            continue
        elif write := _only(call, "write_file", "path", "content"):
            files[write[0].removeprefix("./")] = Shown(write[1])
        else:
            files = {path: Shown(file.text, stale=True) for path, file in files.items()}
    return files
