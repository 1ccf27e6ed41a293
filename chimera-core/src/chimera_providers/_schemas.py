"""Tool schemas in the part of JSON Schema that every provider accepts.

What is sent may allow more than the tool's own schema, against which each call is still checked.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from chimera.models import ToolSpec
from chimera_providers._dialect import Dialect
from chimera_providers._history import Item, encode

Schema = dict[str, Any]

_MAX_DEPTH = 12
_MAX_NODES = 2000
_USUAL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
# Providers refuse the formats that they do not know, and each has its own kind of pattern.
_HINTS = ("format", "pattern")

_encoded: dict[tuple[object, ...], tuple[ToolSpec, bytes]] = {}


def encoded(
    tools: Sequence[ToolSpec], dialect: Dialect, render: Callable[[ToolSpec, Schema, Dialect], Item]
) -> list[bytes]:
    """Return the tools in a protocol's form. Each is worked out once, not at every step."""
    items = []
    for tool in tools:
        form = (tool.name in dialect.plain_schemas, tool.name in dialect.worded_schemas)
        key = (tool.name, render, form, dialect.any_argument_names, dialect.eager_arguments)
        known = _encoded.get(key)
        if known is None or known[0] is not tool:
            known = tool, encode(render(*_as_shown(tool, dialect), dialect))
            _encoded[key] = known
        items.append(known[1])
    return items


def _as_shown(tool: ToolSpec, dialect: Dialect) -> tuple[ToolSpec, Schema]:
    """Return the fullest form that the model takes. The last resort is the schema in words."""
    schema = portable(tool.parameters)
    names_fit = dialect.any_argument_names or all(map(_USUAL_NAME.fullmatch, schema["properties"]))
    if tool.name in dialect.worded_schemas or not names_fit:
        words = f"{tool.description}\nCall it with these arguments: {encode(schema).decode()}"
        return replace(tool, description=words), portable({})
    if tool.name in dialect.plain_schemas:
        return tool, plain(schema)
    return tool, schema


def portable(parameters: Mapping[str, Any]) -> Schema:
    """Return one object with properties, with no references and only well-formed keywords."""
    schema = _Walk(parameters).schema(parameters, ())
    choices = _choices(schema)
    properties = schema.get("properties", {})
    for choice in choices:
        for name, offered in choice.get("properties", {}).items():
            properties[name] = _either(properties.get(name, offered), offered)
    required = schema.get("required", [])
    if choices:
        always = set.intersection(*(set(choice.get("required", ())) for choice in choices))
        required = list(dict.fromkeys([*required, *sorted(always)]))
    root: Schema = {"type": "object", "properties": properties}
    if required:
        root["required"] = required
    if "additionalProperties" in schema and not choices:
        root["additionalProperties"] = schema["additionalProperties"]
    return root


def plain(schema: Schema) -> Schema:
    """Reduce a portable schema to the names, types and descriptions of its arguments."""
    properties = {}
    for name, given in schema["properties"].items():
        kinds = [choice.get("type") for choice in given.get("anyOf", [given])]
        kind = next((kind for kind in kinds if kind not in (None, "null")), "string")
        properties[name] = {"type": kind, "description": given.get("description", "")}
        if kind == "array":
            properties[name]["items"] = {"type": "string"}
            if given.get("items", {}).get("type") in ("number", "integer", "boolean", "object"):
                properties[name]["items"] = {"type": given["items"]["type"]}
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}


def closed(schema: Any) -> Any:
    """Forbid unnamed properties at every level, as structured output needs."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, Mapping):
        return schema
    result = {key: closed(value) for key, value in schema.items()}
    if schema.get("type") == "object":
        result.setdefault("additionalProperties", False)
    return result


def _choices(schema: Schema) -> list[Schema]:
    """Return the alternatives of a union, with those of the unions inside it."""
    found = []
    for choice in schema.get("anyOf", ()):
        found += [choice, *_choices(choice)]
    return found


def _either(first: Schema, second: Schema) -> Schema:
    choices = first.get("anyOf", [first])
    if second == first or second in choices:
        return first
    return {"anyOf": [*choices, second]}


class _Walk:
    """Copies one schema. References can loop or multiply, so depth and size are bounded."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self._nodes = 0

    def schema(self, given: Any, above: tuple[int, ...]) -> Schema:
        self._nodes += 1
        too_much = len(above) > _MAX_DEPTH or self._nodes > _MAX_NODES
        if not isinstance(given, Mapping) or too_much:
            return {}
        if id(given) in above:
            return {"type": "object"}
        above = (*above, id(given))
        schema = _own_keywords(given)
        if isinstance(given.get("properties"), Mapping):
            named = given["properties"].items()
            schema["properties"] = {str(name): self.schema(inner, above) for name, inner in named}
        if isinstance(given.get("additionalProperties"), Mapping):
            schema["additionalProperties"] = self.schema(given["additionalProperties"], above)
        if items := given.get("prefixItems") or given.get("items"):
            schema["items"] = self._any_of(items if isinstance(items, list) else [items], above)
        choices = _listed(given.get("anyOf")) + _listed(given.get("oneOf"))
        if choices:
            _merge(schema, self._any_of(choices, above))
        for part in [*_listed(given.get("allOf")), *self._referred(given.get("$ref"))]:
            _merge(schema, self.schema(part, above))
        return _completed(schema, _listed(given.get("required")))

    def _any_of(self, choices: list[Any], above: tuple[int, ...]) -> Schema:
        schemas = [self.schema(choice, above) for choice in choices]
        # At the top, a choice that allows anything must not hide the others' properties.
        if {} in schemas and len(above) > 1:
            return {}
        return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}

    def _referred(self, reference: Any) -> list[Any]:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return []
        found: Any = self._root
        for step in reference.split("/")[1:]:
            if isinstance(found, list):
                found = {str(place): item for place, item in enumerate(found)}
            if not isinstance(found, Mapping):
                return []
            found = found.get(step.replace("~1", "/").replace("~0", "~"))
        return [found]


def _own_keywords(given: Mapping[str, Any]) -> Schema:
    """Copy the keywords that hold no schema, where their values are of the right kind."""
    schema: Schema = {}
    kinds = given.get("type")
    if kinds in _TYPES:
        schema["type"] = kinds
    elif known := [kind for kind in _TYPES if kind in _listed(kinds)]:
        schema["type"] = known
    prose = [given["description"]] if isinstance(given.get("description"), str) else []
    prose += [f"({key}: {given[key]})" for key in _HINTS if isinstance(given.get(key), str)]
    if prose:
        schema["description"] = " ".join(prose)
    values = [given["const"]] if "const" in given else _listed(given.get("enum"))
    if values and all(value is None or _is_scalar(value) for value in values):
        schema["enum"] = values
    if _is_scalar(given.get("default")):
        schema["default"] = given["default"]
    for key in _NUMBERS:
        if type(given.get(key)) in (int, float) and _is_scalar(given[key]):
            schema[key] = given[key]
    for key in _COUNTS:
        if type(given.get(key)) is int and given[key] >= 0:
            schema[key] = given[key]
    if isinstance(given.get("additionalProperties"), bool):
        schema["additionalProperties"] = given["additionalProperties"]
    return schema


def _merge(schema: Schema, part: Schema) -> None:
    """Add what a part demands. Where both have a keyword, the schema's own stands."""
    for key, value in part.items():
        if key == "properties":
            schema[key] = value | schema.get(key, {})
        elif key == "required":
            schema[key] = [*schema.get(key, []), *value]
        else:
            schema.setdefault(key, value)


def _completed(schema: Schema, required: list[Any]) -> Schema:
    """Give an object and an array their types, and an array its items."""
    if "properties" in schema:
        schema.setdefault("type", "object")
    if "items" in schema:
        schema.setdefault("type", "array")
    wanted = [*schema.pop("required", []), *required]
    if names := [name for name in schema.get("properties", ()) if name in wanted]:
        schema["required"] = names
    if "array" in _listed(schema.get("type")) or schema.get("type") == "array":
        schema.setdefault("items", {})
    if isinstance(schema.get("type"), list):
        kinds, about = schema.pop("type"), schema.pop("description", "")
        choices = [{"type": k} if k == "null" else {**schema, "type": k} for k in kinds]
        return {"anyOf": choices, "description": about}
    return schema


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
