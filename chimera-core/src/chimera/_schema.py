"""Checking arguments against a JSON Schema."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from chimera.errors import did_you_mean

_SPELT_AS_TEXT = ("integer", "number", "boolean", "array", "object")
_SIMPLE_TYPES = {str: "string", int: "integer", bool: "boolean"}
_PLAIN_KEYWORDS = {"type", "description", "properties", "required", "additionalProperties"}


def conform(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """Return arguments that fit, or raise `ValueError` saying what does not.

    Two habits of models are forgiven: null for an optional argument, and a quoted number.
    """
    properties = schema.get("properties", {})
    fitted = {}
    for name, value in arguments.items():
        shape = properties.get(name)
        if shape is None and schema.get("additionalProperties") is False:
            known = did_you_mean(name, properties) or f" Known: {', '.join(properties) or 'none'}."
            raise ValueError(f"unknown argument {name}.{known}")
        kind = shape.get("type") if isinstance(shape, Mapping) else None
        if value is None and isinstance(kind, str) and name not in schema.get("required", ()):
            continue
        quoted = isinstance(value, str) and kind in _SPELT_AS_TEXT
        fitted[name] = _unquote(value) if quoted else value
    if _plainly_fits(fitted, schema):
        return fitted
    from jsonschema.exceptions import best_match

    error = best_match(_validator(json.dumps(schema, default=dict)).iter_errors(fitted))
    if error:
        place = ".".join(map(str, error.absolute_path))
        message = error.message if len(error.message) < 300 else f"…{error.message[-200:]}"
        raise ValueError(f"{place}: {message}" if place else message)
    return fitted


def _plainly_fits(arguments: dict[str, Any], schema: Mapping[str, Any]) -> bool:
    """True if only names and simple types are asked for, and are right. Else jsonschema decides.

    Most calls are of this kind, and importing jsonschema would add a fifth to a short turn.
    """
    if schema.get("type") != "object" or not schema.keys() <= _PLAIN_KEYWORDS:
        return False
    for name, value in arguments.items():
        shape, kind = schema.get("properties", {}).get(name), _SIMPLE_TYPES.get(type(value))
        if not (kind and isinstance(shape, Mapping) and shape.get("type") == kind):
            return False
        if not shape.keys() <= {"type", "description", "default"}:
            return False
    return all(name in arguments for name in schema.get("required", ()))


def _unquote(text: str) -> Any:
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except (ValueError, RecursionError):
        return text


@lru_cache(maxsize=512)
def _validator(schema: str) -> Any:
    import jsonschema
    import referencing

    loaded = json.loads(schema)
    kind = jsonschema.validators.validator_for(loaded, jsonschema.Draft202012Validator)
    # An empty registry, or a `$ref` in a stranger's schema would be fetched.
    return kind(loaded, registry=referencing.Registry())
