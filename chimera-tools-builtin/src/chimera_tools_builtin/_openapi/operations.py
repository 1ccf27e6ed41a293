"""The operations of a description, as plain data."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chimera.errors import UsageError
from chimera_tools_builtin import _naming
from chimera_tools_builtin._openapi import shapes
from chimera_tools_builtin._openapi.document import Document

_METHODS = ("get", "head", "options", "post", "put", "patch", "delete")
_STYLES = {"path": "simple", "query": "form", "header": "simple", "cookie": "form"}
_OWN_HEADERS = ("accept", "authorization", "content-length", "content-type", "cookie", "host")
_MAX_OPERATIONS = 20_000
_MAX_DESCRIPTION = 1000
# What a value of the wrong kind raises, anywhere in a stranger's description.
_MALFORMED = (AttributeError, LookupError, RecursionError, TypeError)


@dataclass(frozen=True)
class Operation:
    id: str
    method: str
    path: str
    description: str
    parameters: dict[str, Any]
    """The JSON Schema of the arguments."""
    places: dict[str, dict[str, Any]]
    """For each argument but the body: its `name`, `in`, `style` and `explode`."""
    media_type: str
    """Of the argument `body`; empty if there is no body."""
    server: str
    security: list[dict[str, dict[str, Any]]]
    """The alternatives, each a set of schemes by name."""


@dataclass
class Api:
    operations: list[Operation] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Each operation that could not be read, with the reason."""
    files: list[str] = field(default_factory=list)


def read(path: Path) -> Api:
    """Read a description, or raise `UsageError`. One faulty operation does not spoil the rest."""
    document, api = Document(path), Api()
    paths = document.root.get("paths")
    routes = [str(key) for key in paths if str(key)[:1] == "/"] if isinstance(paths, dict) else []
    if len(routes) > _MAX_OPERATIONS:
        raise UsageError(f"{path} has more than the limit of {_MAX_OPERATIONS:,} paths.")
    taken: set[str] = set()
    for route in routes:
        try:
            item = document.follow(document.root["paths"][route])
        except UsageError as error:
            api.skipped.append(f"{route}: {error}")
            continue
        for method in (m for m in _METHODS if m in item):
            try:
                api.operations.append(_operation(document, route, item, method, taken))
            except (UsageError, *_MALFORMED) as error:
                why = error if isinstance(error, UsageError) else f"it is malformed ({error!r})"
                api.skipped.append(f"{method.upper()} {route}: {why}")
    if not api.operations:
        why = api.skipped[0] if api.skipped else "it has none under `paths`"
        raise UsageError(f"{path} gives no operation: {why}.")
    api.files = list(map(str, document.files))
    return api


def _operation(
    document: Document, route: str, item: dict[str, Any], method: str, taken: set[str]
) -> Operation:
    given = document.follow(item[method])
    security = _security(document, given)
    media_type, body, body_needed = _body(document, given)
    properties, places, required = {}, dict[str, dict[str, Any]](), []
    for parameter in _parameters(document, route, item, given, security):
        name, where = str(parameter["name"]), parameter["in"]
        argument = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_")[:48] or where
        while argument in places or (argument == "body" and media_type):
            argument = f"{where}_{argument}"
        content = next(iter((parameter.get("content") or {}).values()), None)
        style = "json" if content else parameter.get("style", _STYLES[where])
        explode = parameter.get("explode", style == "form")
        places[argument] = {"name": name, "in": where, "style": style, "explode": explode}
        properties[argument] = _described((content or parameter).get("schema"), parameter)
        if where == "path" or parameter.get("required") is True:
            required.append(argument)
    if media_type:
        properties["body"] = body
        required += ["body"] * body_needed
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    schema |= {"required": required} if required else {}
    prose = [" ".join(str(given.get(key) or "").split()) for key in ("summary", "description")]
    sentences = [f"{text.rstrip('.')}." for text in dict.fromkeys(prose) if text]
    return Operation(
        id=_unique([str(given.get("operationId") or ""), f"{method} {route}"], taken),
        method=method.upper(),
        path=route,
        description=f"{' '.join(sentences)[:_MAX_DESCRIPTION]} {method.upper()} {route}".strip(),
        parameters=shapes.standalone(document, schema),
        places=places,
        media_type=media_type,
        server=_server(given, item, document.root),
        security=security,
    )


def _parameters(
    document: Document,
    route: str,
    item: dict[str, Any],
    given: dict[str, Any],
    security: list[dict[str, dict[str, Any]]],
) -> list[dict[str, Any]]:
    """An operation's own replace its path's. The model sets no credential and no framing."""
    in_route = re.findall(r"\{([^}]+)\}", route)
    listed = [{"name": name, "in": "path", "schema": {"type": "string"}} for name in in_route]
    listed += [*(item.get("parameters") or ()), *(given.get("parameters") or ())]
    ours: set[tuple[Any, str]] = {("header", name) for name in _OWN_HEADERS}
    ours |= {(s.get("in"), str(s.get("name")).lower()) for way in security for s in way.values()}
    found = {(p["in"], str(p["name"])): p for p in map(document.follow, listed)}
    return [
        parameter
        for (where, name), parameter in found.items()
        if (where, name.lower()) not in ours and (where != "path" or name in in_route)
    ]


def _body(document: Document, given: dict[str, Any]) -> tuple[str, dict[str, Any], bool]:
    body = document.follow(given.get("requestBody") or {})
    if not (content := body.get("content")):
        return "", {}, False
    kind = min(content, key=lambda name: ("json" not in name, "form" not in name, "*" in name))
    schema = _described((content[kind] or {}).get("schema"), body)
    if "*" in kind:
        kind = "application/json"
    elif "json" not in kind and "form" not in kind:
        schema = _described({"type": "string", "description": f"As {kind}."}, body)
    return kind, schema, body.get("required") is True


def _described(schema: Any, owner: dict[str, Any]) -> dict[str, Any]:
    notes = {key: owner[key] for key in ("description", "example") if owner.get(key)}
    return (schema if isinstance(schema, dict) else {}) | notes


def _security(document: Document, given: dict[str, Any]) -> list[dict[str, dict[str, Any]]]:
    schemes = (document.root.get("components") or {}).get("securitySchemes") or {}
    ways = given.get("security", document.root.get("security"))
    if ways is None:  # Many descriptions say nothing, though the API takes a token.
        schemes = schemes or {"bearer": {"type": "http", "scheme": "bearer"}}
        ways = [*([name] for name in schemes), []]
    keys = ("type", "scheme", "in", "name")
    return [
        {n: {k: v for k, v in document.follow(schemes[n]).items() if k in keys} for n in way}
        for way in ways
        if all(name in schemes for name in way)
    ]


def _server(*levels: dict[str, Any]) -> str:
    server: Any = next((level["servers"][0] for level in levels if level.get("servers")), {})
    address = str(server.get("url", ""))
    for name, variable in (server.get("variables") or {}).items():
        address = address.replace(f"{{{name}}}", str(variable.get("default", "")))
    return address.rstrip("/")


def _unique(choices: list[str], taken: set[str]) -> str:
    name = stem = next(filter(None, (_naming.plain(text).strip("_") for text in choices)))
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    taken.add(name)
    return name
