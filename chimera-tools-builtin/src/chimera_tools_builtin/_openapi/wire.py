"""Writing an operation's arguments and credentials into a request."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from chimera.errors import UsageError
from chimera_tools_builtin._openapi.operations import Operation

_SEPARATORS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}
_Pairs = list[tuple[str, str]]


@dataclass
class _Parts:
    path: str
    query: _Pairs = field(default_factory=list)
    cookie: _Pairs = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)

    def add(self, place: Mapping[str, Any], value: Any) -> None:
        name, where, style, explode = (place[key] for key in ("name", "in", "style", "explode"))
        if style == "json":
            value = json.dumps(value, separators=(",", ":"))
        if where == "path":
            self.path = self.path.replace(f"{{{name}}}", _segment(name, value, style, explode))
        elif where == "header":
            self.headers[name] = ",".join(_members(value, explode, _text))
        else:
            (self.query if where == "query" else self.cookie).extend(
                _pairs(name, value, style, explode)
            )


def build(
    operation: Operation,
    base: str,
    arguments: Mapping[str, Any],
    credentials: list[tuple[Mapping[str, Any], str]],
) -> httpx.Request:
    """Build the request. `credentials` pairs each security scheme with its secret."""
    parts = _Parts(operation.path.partition("#")[0])
    for argument, place in operation.places.items():
        if arguments.get(argument) is not None or place["in"] == "path":
            parts.add(place, arguments.get(argument))
    for scheme, secret in credentials:
        _authorise(parts, scheme, secret)
    if parts.cookie:
        parts.headers["Cookie"] = _joined(parts.cookie, "; ")
    if not all(text.isascii() and text.isprintable() for text in parts.headers.values()):
        raise UsageError("A header holds one line of ASCII.")
    query = ("&" if "?" in parts.path else "?") + _joined(parts.query, "&") if parts.query else ""
    body: dict[str, Any] = {}
    if operation.media_type and "body" in arguments:
        body = _body(operation.media_type, arguments["body"])
        if "content" in body:  # For multipart, httpx writes the type with its boundary.
            parts.headers["Content-Type"] = operation.media_type
    return httpx.Request(operation.method, base + parts.path + query, headers=parts.headers, **body)


def disguises(secret: str) -> list[str]:
    """Return the spellings of a secret that a request can hold, and so an API can echo."""
    return [_basic(secret), _escaped(secret), secret]


def _authorise(parts: _Parts, scheme: Mapping[str, Any], secret: str) -> None:
    if scheme.get("type") == "apiKey" and scheme.get("in") == "cookie":
        parts.cookie.append((scheme["name"], secret))
    elif scheme.get("type") == "apiKey":
        parts.add({**scheme, "style": "form", "explode": False}, secret)
    elif str(scheme.get("scheme")).lower() == "basic":
        parts.headers["Authorization"] = f"Basic {_basic(secret)}"
    else:
        word = str(scheme.get("scheme") or "bearer").capitalize()
        parts.headers["Authorization"] = f"{word} {secret}"


def _basic(secret: str) -> str:
    return base64.b64encode((secret if ":" in secret else f"{secret}:").encode()).decode()


def _body(media_type: str, value: Any) -> dict[str, Any]:
    if "json" in media_type:
        return {"content": json.dumps(value)}
    if not isinstance(value, dict):
        return {"content": _text(value)}
    if media_type.startswith("multipart/"):
        fields = ((k, m) for k, v in value.items() for m in (v if isinstance(v, list) else [v]))
        return {"files": [(name, (None, _text(member))) for name, member in fields]}
    pairs = [pair for name, member in value.items() for pair in _deep(name, member)]
    return {"content": _joined(pairs, "&")}


def _segment(name: str, value: Any, style: str, explode: bool) -> str:
    if style == "matrix":
        return ";" + _joined(_pairs(name, value, "form", explode), ";")
    text = ("." if style == "label" and explode else ",").join(_members(value, explode, _escaped))
    text = f".{text}" if style == "label" else text
    # Each of these would reach another operation, on a server that decodes before it routes.
    if value is None or not text or {".", ".."} & set(text.replace("%5C", "%2F").split("%2F")):
        raise UsageError(f"{name} cannot be empty, or hold . or .. as a part of a path.")
    return text


def _pairs(name: str, value: Any, style: str, explode: bool) -> _Pairs:
    if style == "deepObject":
        return list(_deep(name, value))
    if explode and isinstance(value, dict):
        return [(_escaped(key), _escaped(member)) for key, member in value.items()]
    if explode and isinstance(value, list):
        return [(_escaped(name), _escaped(member)) for member in value]
    return [(_escaped(name), _SEPARATORS.get(style, ",").join(_members(value, False, _escaped)))]


def _deep(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _deep(f"{name}[{key}]", member)
    elif isinstance(value, list):
        for at, member in enumerate(value):
            numbered = "[" in name or isinstance(member, dict | list)
            yield from _deep(f"{name}[{at}]" if numbered else name, member)
    else:
        yield _escaped(name), _escaped(value)


def _members(value: Any, explode: bool, spell: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{spell(key)}{'=' if explode else ','}{spell(v)}" for key, v in value.items()]
    return [spell(member) for member in (value if isinstance(value, list) else [value])]


def _joined(pairs: _Pairs, separator: str) -> str:
    return separator.join(f"{name}={value}" for name, value in pairs)


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _escaped(value: Any) -> str:
    return quote(_text(value), safe="")
