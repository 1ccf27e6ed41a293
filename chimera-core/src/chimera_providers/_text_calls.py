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
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "params", "action_input")
# The words that can stand between a tool's name and its first argument.
_LINKS = "|".join([*_ARGUMENT_KEYS, "Action", "Input", "json", "with"])
_CODE = re.compile(r"```(\w*).*?```|`[^`\n]+`", re.DOTALL)
_LANGUAGES_OF_CALLS = ("", "json", "xml", "yaml", "text", "tool", "tool_call", "tool_code")
# Fences and tags, before a call that is all that the reply says.
_WRAPPING = re.compile(r"(?:\s|```\w*|<[^<>]*>|\w{0,20}\[)*(?=\{)")
_XML_CALL = re.compile(r'<(?:function=|invoke name=")([\w.-]+)"?>')
_XML_ARGUMENT = re.compile(r'<parameter(?:=| name=")([\w.-]+)"?>\n?')


def recovered(message: Message, offered: Sequence[ToolSpec], asked: bool = False) -> Message:
    """Return the message with the calls that its text holds, or as it is.

    A call amid prose may be an example, so it is never run. If a repair has just been `asked`
    for and the prose again goes on after it, it is taken for one.
    """
    tools, text = {tool.name: tool for tool in offered}, message.content.strip()
    prose, rest = _split_at_mark(text)
    if rest:
        written = _from_xml(rest, tools) or _from_json(rest)
    elif not _holds_a_call(text, tools):
        return message
    elif _WRAPPING.match(text):
        prose, rest, written = "", text, _from_json(text)
    elif asked and not text.endswith(("}", "]", ")", ">", "```")):
        return message
    else:
        rest, written = text, []
    calls = [ToolCall(new_call_id(), name, json.dumps(arguments)) for name, arguments in written]
    if not calls or len(calls) > MAX_CALLS:
        name = min(tools, key=lambda name: (name not in rest, rest.find(name), -len(name)))
        calls = [unread(name, rest)]
    return replace(message, content=prose.strip(), tool_calls=tuple(calls))


def unread(name: str, text: str) -> ToolCall:
    """Return a call that asks for a repair. Its arguments are no JSON, so it cannot run."""
    return ToolCall(new_call_id(UNREAD), name, f"(written as text) {text[:2000]}")


def _split_at_mark(text: str) -> tuple[str, str]:
    """Split before the first mark that is not quoted as code."""
    unquoted = _CODE.sub(lambda code: " " * len(code[0]), text)
    place = min((unquoted.find(mark) for mark in _MARKS if mark in unquoted), default=len(text))
    return text[:place], text[place:]


def _holds_a_call(text: str, tools: Tools) -> bool:
    """Say whether a tool is called in any syntax, outside a program and outside inline code."""
    text = _CODE.sub(lambda code: code[0] if code[1] in _LANGUAGES_OF_CALLS else "", text)
    for name, tool in tools.items():
        if name in text and (_names_an_argument(text, tool) or _has_the_form_of_a_call(text, name)):
            return True
    return False


def _names_an_argument(text: str, tool: ToolSpec) -> bool:
    """Find the tool's name, then little but punctuation, then one of its arguments being set."""
    properties = tool.parameters.get("properties")
    if not (properties and isinstance(properties, Mapping)):
        return False
    arguments = "|".join(re.escape(str(name)) for name in properties)
    gap = rf"(?:\W{{1,40}}(?:{_LINKS})){{0,3}}\W{{1,40}}"
    call = rf"<?(?<!def )\b{re.escape(tool.name)}{gap}(?:{arguments})[\"']?\s?[:=>]"
    # Without a bracket it is a sentence, such as "I ran grep with pattern: x".
    return any(set(found) & set("({<") for found in re.findall(call, text))


def _has_the_form_of_a_call(text: str, name: str) -> bool:
    """Recognise `name(...)` and `{"name": ...}` with no arguments, or with wrong ones."""
    dense = "".join(text.split()).replace("'", '"').replace('"functions.', '"').strip("`[]")
    if dense.startswith(f"{name}(") and dense.endswith(")"):
        return True
    if '"parameters":{"type":"object"' in dense:  # That is a tool's definition.
        return False
    namings = [f'"{key}":"{name}"' for key in _NAME_KEYS]
    has_arguments = any(f'"{key}":' in dense for key in _ARGUMENT_KEYS)
    return any(dense == f"{{{it}}}" or (has_arguments and it in dense) for it in namings)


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
        name = next((found[key] for key in _NAME_KEYS if key in found), None)
        arguments = next((decoded(found[key]) for key in _ARGUMENT_KEYS if key in found), None)
        if not (isinstance(name, str) and name.isascii() and isinstance(arguments, dict)):
            return []
        written.append((name.removeprefix("functions."), arguments))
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
