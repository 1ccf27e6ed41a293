"""The checks that the protocols share: the official SDKs' request types, and tool schemas."""

from __future__ import annotations

import importlib
import re
import types
import typing
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, Literal, Union

_PLAIN: dict[Any, tuple[type, ...]] = {
    str: (str,),
    int: (int,),
    float: (int, float),
    bool: (bool,),
    type(None): (type(None),),
}
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Refused(Exception):
    """The real service would answer with a 400, in about these words."""


def require(holds: object, words: str) -> None:
    if not holds:
        raise Refused(words)


def sdk_type(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(module), name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"A strict server needs `pip install {error.name}`.") from None


def conform(value: Any, kind: Any, also: Collection[str] = (), place: str = "") -> None:
    """Refuse a value that is not of an SDK's type. `also` names fields that a service adds.

    pydantic would let unknown fields through, and would not look inside an `Iterable`.
    """
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    wrong = f"Invalid value for '{place}'."
    if origin in (Union, types.UnionType):
        _conform_to_one(value, arguments, also, place)
    elif origin is Literal:
        require(value in arguments, f"{wrong} Supported values are: {arguments}.")
    elif kind in _PLAIN:
        require(type(value) in _PLAIN[kind], wrong)
    elif _is_record(kind):
        require(isinstance(value, dict), wrong)
        _conform_to_record(value, kind, also, f"{place}." if place else "")
    elif hasattr(kind, "model_validate"):  # Part of a reply, which may be sent back as it came.
        try:
            kind.model_validate(value)
        except ValueError:
            raise Refused(wrong) from None
    elif origin in (dict, Mapping):
        require(isinstance(value, dict), wrong)
    elif origin is not None:
        require(isinstance(value, list), wrong)
        for index, item in enumerate(value):
            conform(item, arguments[0], also, f"{place}.{index}")


def _conform_to_one(value: Any, kinds: tuple[Any, ...], also: Collection[str], place: str) -> None:
    objections = []
    for kind in kinds:
        if isinstance(value, dict) and _is_record(kind) and _is_another_kind(value, kind):
            continue
        try:
            return conform(value, kind, also, place)
        except Refused as objection:
            objections.append(str(objection))
    raise Refused(max(objections, key=len, default=f"Invalid value for '{place}'."))


def _is_another_kind(value: dict[str, Any], kind: Any) -> bool:
    fields, required = _fields(kind)
    if "stream" in fields:
        return bool(value.get("stream")) != ("stream" in required)
    for tag in ("type", "role"):
        if tag in value and typing.get_origin(fields.get(tag)) is Literal:
            return value[tag] not in typing.get_args(fields[tag])
    return False


def _conform_to_record(value: dict[str, Any], kind: Any, also: Collection[str], at: str) -> None:
    fields, required = _fields(kind)
    for name in required:
        require(name in value, f"Missing required parameter: '{at}{name}'.")
    for name, inner in value.items():
        if name not in also:
            require(name in fields, f"Unknown parameter: '{at}{name}'.")
            conform(inner, fields[name], also, at + name)


def _is_record(kind: Any) -> bool:
    return hasattr(kind, "__required_keys__")


@cache
def _fields(record: Any) -> tuple[dict[str, Any], list[str]]:
    """Return a TypedDict's fields, and the names of those that it requires."""
    marked = typing.get_type_hints(record, include_extras=True)
    required = [name for name, kind in marked.items() if typing.get_origin(kind) is typing.Required]
    return typing.get_type_hints(record), required


def check_tool(name: str, schema: Mapping[str, Any]) -> None:
    require(_TOOL_NAME.fullmatch(name), f"Invalid name for a tool: '{name}'.")
    invalid = f"Invalid schema for function '{name}':"
    combined = schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}
    require(not combined, f"{invalid} {combined} is not allowed at the top level.")
    require(schema.get("type") == "object", f"{invalid} its type must be 'object'.")
    _check_schema(schema, invalid)


def _check_schema(schema: Any, invalid: str) -> None:
    require(isinstance(schema, dict), f"{invalid} {schema!r} is not of type 'object'.")
    kinds = schema.get("type", [])
    kinds = kinds if isinstance(kinds, list) else [kinds]
    known = ("object", "array", "string", "number", "integer", "boolean", "null")
    require(all(kind in known for kind in kinds), f"{invalid} {kinds} is not a valid type.")
    require("array" not in kinds or "items" in schema, f"{invalid} array schema missing items.")
    require(isinstance(schema.get("required", []), list), f"{invalid} required is not an array.")
    require(schema.get("$ref", "#").startswith("#"), f"{invalid} a reference leads outside.")
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for part in [*inner, *([schema["items"]] if "items" in schema else [])]:
        _check_schema(part, invalid)


def is_reasoning_gpt(model: str) -> bool:
    return model.startswith(("gpt-5", "gpt-6", "o3", "o4"))
