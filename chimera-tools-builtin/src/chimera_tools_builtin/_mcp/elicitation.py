"""A server's question to the person: a form, field by field, or an address to open."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import UnknownType
from mcp import types

from chimera.events import Notice
from chimera.settings import boolean, items
from chimera.text import one_line, printable

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_FIELDS = 30
_TRIES = 3
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, UnknownType)
_RULES = ("type", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "format")


async def ask(runtime: Runtime, server: str, params: Any) -> types.ElicitResult:
    """Only what the person types goes back. The model neither sees nor answers the question."""
    opening = f"The MCP server {server} asks: {one_line(params.message, 1000)}"
    if not runtime.approver.takes_inquiries:
        runtime.emit(Notice(f"{opening} Nobody is there to answer, so it is declined.", "warning"))
        return types.ElicitResult(action="decline")
    if isinstance(params, types.ElicitRequestURLParams):
        return await _confirm(runtime, f"{opening}\nOpen {params.url} if you agree.", None)
    try:
        return await _fill_in(runtime, opening, params.requested_schema)
    except _MALFORMED:
        runtime.emit(Notice(f"{opening} Its form is malformed, so it is declined.", "warning"))
        return types.ElicitResult(action="decline")


async def _fill_in(runtime: Runtime, opening: str, form: dict[str, Any]) -> types.ElicitResult:
    fields = form.get("properties") or {}
    required = form.get("required") or ()
    if not fields:
        return await _confirm(runtime, opening, {})
    if len(fields) > _MAX_FIELDS:
        return types.ElicitResult(action="decline")
    answers = {}
    for name, shape in fields.items():
        value = await _field(runtime, opening, name, shape, optional=name not in required)
        if value is not None:
            answers[name] = value
        elif name in required:
            return types.ElicitResult(action="decline")
    if not answers:
        return types.ElicitResult(action="decline")
    defaults = {name: shape["default"] for name, shape in fields.items() if "default" in shape}
    return types.ElicitResult(action="accept", content=defaults | answers)


async def _confirm(
    runtime: Runtime, question: str, content: dict[str, Any] | None
) -> types.ElicitResult:
    answer = await runtime.approver.inquire(printable(question), ["yes", "no"])
    if (answer or "").strip().lower() in ("y", "yes"):
        return types.ElicitResult(action="accept", content=content)
    return types.ElicitResult(action="decline")


async def _field(
    runtime: Runtime, opening: str, name: str, shape: dict[str, Any], *, optional: bool
) -> Any:
    """Return the field's value, or None if the person gives none that fits."""
    label = ": ".join(filter(None, [shape.get("title") or name, shape.get("description")]))
    options = _options(shape.get("items") or shape)
    choices = list(options)
    if shape.get("type") == "boolean":
        choices = ["yes", "no"]
    if shape.get("type") == "array":
        label += " (one or more, with commas)"
    if "default" in shape:
        label += f" (usually {shape['default']})"
    if optional:
        label += " (optional)"
    fault = ""
    for _ in range(_TRIES):
        question = printable(f"{opening}\n{fault}{one_line(label, 500)}")
        answer = await runtime.approver.inquire(question, choices)
        if not answer:
            return None
        try:
            return _value(answer.strip(), shape, options)
        except ValueError as error:
            fault = f"That does not fit: {error}. "
    return None


def _options(shape: dict[str, Any]) -> dict[str, Any]:
    """Map what the person sees of each choice to its value."""
    titled = shape.get("oneOf") or shape.get("anyOf") or ()
    pairs = [
        (item.get("title") or item["const"], item["const"]) for item in titled if "const" in item
    ]
    values = shape.get("enum") or ()
    pairs += zip(shape.get("enumNames") or values, values, strict=False)
    return {printable(str(title)): value for title, value in pairs}


def _value(answer: str, shape: dict[str, Any], options: dict[str, Any]) -> Any:
    kind = shape.get("type")
    if kind == "array":
        value: Any = [_chosen(word, options) for word in items(answer)]
    elif kind == "boolean":
        value = boolean(answer)
    else:
        value = _chosen(answer, options)
    if kind in ("number", "integer"):
        with suppress(ValueError):
            value = json.loads(answer)
    rules = {key: shape[key] for key in _RULES if key in shape}
    checker = Draft202012Validator(rules, format_checker=Draft202012Validator.FORMAT_CHECKER)
    for error in checker.iter_errors(value):
        raise ValueError(error.message)
    return value


def _chosen(answer: str, options: dict[str, Any]) -> Any:
    if not options:
        return answer
    for title, value in options.items():
        if answer.lower() in (title.lower(), str(value).lower()):
            return value
    raise ValueError(f"choose from {', '.join(options)}")
