"""MCP servers, with every inline credential turned into a reference to a variable."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from chimera_memory import _safety
from chimera_memory._migration.source import REFERENCE, Source, is_off, list_of, mapping_of, text_of

_CARRIED = ("command", "args", "env", "url", "headers", "transport", "type", "enabled")
_SECRET_WORD = r"key|token|secret|passw|auth|credential"
_PLAIN = r"[\d.]{1,8}|[A-Za-z-]{1,12}|[~./][\w./ -]*|https?://[\w.:-]+(/[a-z\d./-]{0,20})?|"


def read(source: Source, servers: Any) -> None:
    for name, given in mapping_of(servers).items():
        entry = mapping_of(given)
        if is_off(entry.get("enabled")):
            source.skip("mcp", name, "it is disabled there")
        elif not (text_of(entry.get("command")) or text_of(entry.get("url"))):
            source.skip("mcp", name, "it has neither a command nor a url")
        else:
            source.servers[str(name)] = _Server(source, str(name)).convert(entry)
            options = [f"{name}.{key}" for key in entry if key not in _CARRIED]
            why = "options that are not carried over; CHIMERA_TOOLS_DENY can hide tools"
            source.skip_others("mcp", options, (), why)


class _Server:
    def __init__(self, source: Source, name: str) -> None:
        self._source = source
        self._name = name

    def convert(self, entry: Mapping[str, Any]) -> dict[str, Any]:
        if command := text_of(entry.get("command")):
            arguments = list(map(text_of, list_of(entry.get("args"))))
            server = {
                "command": self._word("command", "", command),
                "args": [
                    self._word(f"arg{at}", arguments[at - 1] if at else "", argument)
                    for at, argument in enumerate(arguments)
                ],
                "env": self._values(entry.get("env")),
            }
        else:
            url = self._word("url", "", text_of(entry["url"]))
            server = {"url": url, "headers": self._values(entry.get("headers"))}
            if text_of(entry.get("transport") or entry.get("type")).lower() == "sse":
                server["type"] = "sse"
        return {key: value for key, value in server.items() if value}

    def _values(self, given: Any) -> dict[str, str]:
        """Of variables and headers, keep inline only what is plainly no credential."""
        kept = {}
        for key, value in mapping_of(given).items():
            if isinstance(value, Mapping):
                if found := reference(self._source, f"{self._name}.{key}", value):
                    kept[str(key)] = found
                continue
            text = text_of(value)
            plain = re.fullmatch(_PLAIN, text) and not re.search(_SECRET_WORD, str(key), re.I)
            refers = re.fullmatch(r"(Bearer |Basic )?", REFERENCE.sub("", text))
            kept[str(key)] = (
                REFERENCE.sub(r"${\1}", text) if plain or refers else self._hide(key, text)
            )
        return kept

    def _word(self, label: str, before: str, text: str) -> str:
        literal = REFERENCE.sub("", text)
        after_flag = re.fullmatch(rf"--?[\w-]*({_SECRET_WORD})\w*", before, re.I)
        secret = (
            (after_flag and literal and not literal.startswith("-"))
            or re.search(rf"({_SECRET_WORD})\w*(=|: )(?!Bearer *$)[^&\s]", literal, re.I)
            or re.search(r"^https?://.*/[\w-]{32,}", literal)
            or _safety.redact(self._source.settings, literal) != literal
        )
        return self._hide(label, text) if secret else REFERENCE.sub(r"${\1}", text)

    def _hide(self, label: str, text: str) -> str:
        name = re.sub(r"[^A-Z0-9]+", "_", f"MCP_{self._name}_{label}".upper())
        name += "" if self._source.settings.is_secret(name) else "_SECRET"
        scheme = re.match(r"(Bearer |Basic )?", text)
        prefix = scheme[0] if scheme else ""
        value = self._source.expand(text.removeprefix(prefix))
        while self._source.secrets.setdefault(name, value) != value:
            name += "_2"
        return f"{prefix}${{{name}}}"


def reference(source: Source, name: str, value: Mapping[str, Any]) -> str:
    """Turn OpenClaw's `{source, id}` into `${ID}`. One that names a file or a command is left."""
    if value.get("source") == "env" and text_of(value.get("id")).isidentifier():
        return f"${{{value['id']}}}"
    kind = text_of(value.get("source")) or "unknown"
    source.skip("secret", name, f"a reference of the kind {kind} is never followed")
    return ""
