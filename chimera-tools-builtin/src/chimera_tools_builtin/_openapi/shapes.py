"""From OpenAPI's schemas to one self-contained JSON Schema."""

from __future__ import annotations

import re
import warnings
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

from chimera_tools_builtin import _naming
from chimera_tools_builtin._openapi.document import Document

_MAX_REFERENCES = 100
_NAMED = ("properties", "patternProperties")
_LISTED = ("allOf", "anyOf", "oneOf", "prefixItems")
_SINGLE = ("items", "additionalProperties", "not", "if", "then", "else", "contains")
_COPIED = {
    *("type", "enum", "const", "format", "title", "description", "default", "examples"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "deprecated"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "pattern", "required"),
    *("minProperties", "maxProperties", "dependentRequired"),
}
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def standalone(document: Document, schema: dict[str, Any]) -> dict[str, Any]:
    """Write each referred schema once: in place if it is used once, and else under `$defs`.

    Recursion so stays finite. Past the nearest hundred references, a value may be anything.
    """
    uses = Counter[str]()
    targets: dict[str, Any] = {}
    waiting = deque([schema])
    while waiting:
        for reference in _references(waiting.popleft()):
            uses[reference] += 1
            if reference not in targets and len(targets) < _MAX_REFERENCES:
                targets[reference] = document.target(reference)
                waiting.append(targets[reference])
    names: dict[str, str] = {}
    for reference in (r for r in targets if uses[r] > 1):
        name = _naming.plain(reference.rpartition("/")[2])
        names[reference] = f"{name}_{len(names)}" if name in names.values() else name
    writer = _Writer(targets, names)
    definitions = {name: writer.write(targets[reference]) for reference, name in names.items()}
    return writer.write(schema) | ({"$defs": definitions} if definitions else {})


def _references(schema: Any) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        yield str(schema["$ref"])
    for key, value in schema.items():
        if key in _NAMED:
            members = value.values()
        elif key in _LISTED:
            members = value
        elif key in _SINGLE:
            members = [value]
        else:
            continue
        for member in members:
            yield from _references(member)


class _Writer:
    def __init__(self, targets: dict[str, Any], names: dict[str, str]) -> None:
        self._targets = targets
        self._names = names

    def write(self, schema: Any) -> dict[str, Any]:
        if not isinstance(schema, dict):
            return {"not": {}} if schema is False else {}
        out = {key: value for key, value in schema.items() if key in _COPIED}
        for key, value in schema.items():
            if key in _NAMED:
                out[key] = {str(name): self.write(member) for name, member in value.items()}
            elif key in _LISTED:
                # Few descriptions keep their alternatives exclusive, and the API is the judge.
                loose = "anyOf" if key == "oneOf" and "anyOf" not in schema else key
                out[loose] = [self.write(member) for member in value]
            elif key in _SINGLE:
                out[key] = value if isinstance(value, bool) else self.write(value)
        _mend(out, schema)
        _without(out, [n for n, s in schema.get("properties", {}).items() if self._read_only(s)])
        if "$ref" in schema:
            out = self._joined(str(schema["$ref"]), out)
        return _or_null(out) if schema.get("nullable") is True else out

    def _joined(self, reference: str, beside: dict[str, Any]) -> dict[str, Any]:
        if reference in self._names:
            return {"$ref": f"#/$defs/{self._names[reference]}", **beside}
        target = self.write(self._targets.get(reference))
        if target.keys() & beside.keys() <= {"description", "title", "default", "examples"}:
            return target | beside
        return {"allOf": [target, beside]}

    def _read_only(self, schema: Any) -> bool:
        if not isinstance(schema, dict):
            return False
        target = self._targets.get(str(schema.get("$ref")))
        return any(isinstance(s, dict) and s.get("readOnly") is True for s in (schema, target))


def _mend(out: dict[str, Any], given: dict[str, Any]) -> None:
    """Translate OpenAPI 3.0's own keywords, and drop what would break validation."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(out.get(exclusive), bool) and out.pop(exclusive) and bound in out:
            out[exclusive] = out.pop(bound)
    for key in [key for key in out if key.startswith(("min", "max", "exclusive", "multiple"))]:
        if re.fullmatch(r"-?\d{1,20}(\.\d+)?", text := str(out[key])):
            out[key] = float(text) if "." in text else int(text)
        elif not isinstance(out[key], float):
            del out[key]
    if "example" in given:
        out["examples"] = [given["example"]]
    for key in ("required", "examples", "enum"):
        if not isinstance(out.get(key), list):
            out.pop(key, None)
    if not isinstance(out.get("type"), list) and out.get("type") not in _TYPES:
        out.pop("type", None)
    if out.get("type") == "array":
        out.setdefault("items", {})  # Providers refuse an array without it.
    if out.get("type") == "string" and "enum" in out:  # YAML reads an unquoted 1 as a number.
        out["enum"] = [str(v) if type(v) in (int, float) else v for v in out["enum"]]
    if "pattern" in out and not _compiles(out["pattern"]):
        del out["pattern"]


def _compiles(pattern: Any) -> bool:
    with warnings.catch_warnings(action="error"):
        try:
            re.compile(pattern)
        except (re.error, TypeError, Warning, OverflowError):
            return False
    return True


def _without(out: dict[str, Any], names: list[Any]) -> None:
    for name in names:
        del out["properties"][str(name)]
    if names and "required" in out:
        out["required"] = [name for name in out["required"] if name not in names]


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(schema.get("type"), str) or schema.keys() & {"$ref", *_LISTED}:
        return {"anyOf": [schema, {"type": "null"}]}
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema | {"type": [schema["type"], "null"]}
