"""Tool calls that a model wrote into its text, because its server did not recognise them.

One that can be read becomes a real call. Any other becomes a call that cannot run, whose result
asks for a repair. Neither passes for an answer.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from chimera.models import Message, ToolCall, ToolSpec
from chimera_providers._errors import decoded
from chimera_providers._history import UNREAD
from chimera_providers._reader import MAX_CALLS, new_call_id

Tools = Mapping[str, ToolSpec]
Written = tuple[str, Any]
"""A tool's name and the arguments."""

# How each family of models begins a call.
_MARKS = (
    *("<tool_call>", "<tool_calls>", "<function=", "<function_call", "<invoke ", "[TOOL_CALLS]"),
    *("[TOOL_REQUEST]", "<|python_tag|>", "<|tool_call", "<|channel|>commentary to="),
    *("<minimax:tool_call>", "<\uff5ctool\u2581call", "<\uff5cDSML\uff5c"),
)
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_XML_CALL = re.compile(r'<(?:function=|invoke name=")([\w.-]+)"?>')
_XML_ARGUMENT = re.compile(r'<parameter(?:=| name=")([\w.-]+)"?>\n?')


def recovered(message: Message, offered: Sequence[ToolSpec]) -> Message:
    """Return the message with the calls that its text holds, or as it is."""
    tools = {tool.name: tool for tool in offered}
    prose, rest = _split_at_mark(message.content)
    if rest:
        written = _from_xml(rest, tools) or _from_json(rest)
    elif _begins_like_a_call(rest := _unfenced(message.content), tools):
        prose, written = "", _from_json(rest)
    elif _begins_like_a_call(rest := _last_block(message.content), tools):
        prose, written = message.content, []  # It may be an example, so it is never run.
    else:
        return message
    calls = [ToolCall(new_call_id(), name, json.dumps(arguments)) for name, arguments in written]
    if not calls or len(calls) > MAX_CALLS:
        name = min(tools, key=lambda name: (name not in rest, rest.find(name), -len(name)))
        # The arguments are no JSON, so the executor refuses them.
        calls = [ToolCall(new_call_id(UNREAD), name, f"(written as text) {rest[:2000]}")]
    return replace(message, content=prose.strip(), tool_calls=tuple(calls))


def _split_at_mark(text: str) -> tuple[str, str]:
    """Split before the first mark that is not quoted as code."""
    places = sorted(text.find(mark) for mark in _MARKS if mark in text)
    for place in places:
        if text.count("`", 0, place) % 2 == 0:
            return text[:place], text[place:]
    return text, ""


def _unfenced(text: str) -> str:
    text = text.strip()
    if text.startswith("```") and text.endswith("```"):
        return text.removesuffix("```").partition("\n")[2].strip()
    return text


def _last_block(text: str) -> str:
    """Return the code block, or else the paragraph, that ends the text."""
    text = text.strip()
    if not text.endswith("```"):
        return text.rpartition("\n\n")[2]
    block = text[text.rfind("```", 0, -3) :]
    if block.startswith("```python"):
        return ""  # The user's own program may have a function with a tool's name.
    return _unfenced(block)


def _begins_like_a_call(text: str, tools: Tools) -> bool:
    if text.startswith(_MARKS):
        return True
    if text.startswith(("{", "[")):
        head = "".join(text[:400].split())
        names_a_tool = any(
            f'"{key}":"{name}"' in head for name in tools for key in ("name", "tool")
        )
        # A tool's definition has a name and parameters too.
        is_definition = '"parameters":{"type":"object"' in head
        if names_a_tool and any(f'"{key}"' in text for key in _ARGUMENT_KEYS) and not is_definition:
            return True
    name, bracket, _ = text.removeprefix("[").partition("(")
    return bool(bracket) and name in tools and text.endswith((")", ")]"))


def _from_json(text: str) -> list[Written]:
    """Read every JSON object in the text as a call. If one is not, read none."""
    written: list[Written] = []
    decoder = json.JSONDecoder(strict=False)
    place = text.find("{")
    while place >= 0 and len(written) <= MAX_CALLS:
        try:
            found, end = decoder.raw_decode(text, place)
        except (ValueError, RecursionError):
            return []
        if isinstance(found.get("function"), dict):
            found = found["function"]
        name = found.get("name") or found.get("tool")
        arguments = next((decoded(found[key]) for key in _ARGUMENT_KEYS if key in found), None)
        if not (isinstance(name, str) and name.isascii() and isinstance(arguments, dict)):
            return []
        written.append((name, arguments))
        place = text.find("{", end)
    return written


def _from_xml(text: str, tools: Tools) -> list[Written]:
    """Read `<function=NAME><parameter=KEY>VALUE</parameter></function>` and its relatives."""
    pieces = _XML_CALL.split(text)
    written = []
    for name, inside in zip(pieces[1::2], pieces[2::2], strict=True):
        inside, end, _ = inside.replace("</invoke>", "</function>").rpartition("</function>")
        arguments = _xml_arguments(inside.strip(), tools.get(name))
        if not end or not isinstance(arguments, dict):
            return []
        written.append((name, arguments))
    return written


def _xml_arguments(inside: str, tool: ToolSpec | None) -> Any:
    before, *pieces = _XML_ARGUMENT.split(inside)
    if before:
        return decoded(inside)
    properties = tool.parameters.get("properties", {}) if tool else {}
    arguments = {}
    for key, rest in zip(pieces[::2], pieces[1::2], strict=True):
        value, end, _ = rest.rpartition("</parameter>")
        if not end:
            return None
        value = value.removesuffix("\n")
        is_text = isinstance(properties.get(key), dict) and properties[key].get("type") == "string"
        arguments[key] = value if is_text else decoded(value)
    return arguments
