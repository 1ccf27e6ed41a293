"""Shrinking the JSON Schema of a tool's parameters."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

__all__ = ["compact"]

_MAX_PROSE = 80
_ANNOTATIONS = {"$comment", "$schema", "default", "example", "examples", "externalDocs", "title"}
# A word is a keyword only in a schema, so the walk must know which values are schemas.
_NAMED_SCHEMAS = {"$defs", "definitions", "dependentSchemas", "patternProperties", "properties"}
_SCHEMAS = {
    *("additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema"),
    *("else", "if", "items", "not", "oneOf", "prefixItems", "propertyNames", "then"),
    *("unevaluatedItems", "unevaluatedProperties"),
}
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)\s|\n\s*\n")


def compact(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy without examples, titles, defaults and long prose, that accepts the same.

    A description of over 80 characters keeps its first sentence if that fits, and else goes.
    """
    kept: dict[str, Any] = {}
    for key, value in parameters.items():
        if key in _NAMED_SCHEMAS and isinstance(value, Mapping):
            kept[key] = {name: _inner(schema) for name, schema in value.items()}
        elif key in _SCHEMAS:
            kept[key] = list(map(_inner, value)) if isinstance(value, list) else _inner(value)
        elif key == "description":
            if prose := _brief(str(value or "")):
                kept[key] = prose
        elif key not in _ANNOTATIONS and not key.startswith("x-"):
            kept[key] = value
    return kept


def _inner(schema: Any) -> Any:
    return compact(schema) if isinstance(schema, Mapping) else schema


def _brief(prose: str) -> str:
    if len(prose) > _MAX_PROSE:
        prose = " ".join(_SENTENCE_END.split(prose.strip(), maxsplit=1)[0].split())
    return prose if len(prose) <= _MAX_PROSE else ""
