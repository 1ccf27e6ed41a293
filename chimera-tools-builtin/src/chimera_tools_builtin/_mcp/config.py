"""`<home>/mcp.json`, in the shapes that people and other agents write."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from chimera import files, formats
from chimera.errors import MissingError, UsageError, did_you_mean
from chimera.settings import Settings, boolean

_MAX_SERVERS = 100
_HOLDERS = ("mcpServers", "servers", "mcp_servers")
_KEYS = ("name", "command", "args", "env", "cwd", "url", "headers", "type", "transport")
_KEYS_THAT_SWITCH = ("enabled", "disabled")
_REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
# What a program needs to run and to download itself. It gets no key that its entry does not name.
_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|DISPLAY|(LC|XDG|UV|PIP|NPM_CONFIG)_.*"
    r"|\w+_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Server:
    """An entry with its references expanded. It has either `argv` or `url`."""

    argv: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    """One server as it is written. A fault in it is raised on use, and spoils no other."""

    name: str
    given: Any

    @property
    def enabled(self) -> bool:
        if not isinstance(self.given, dict):
            return True
        try:
            on, off = self.given.get("enabled", True), self.given.get("disabled", False)
            return boolean(str(on)) and not boolean(str(off))
        except ValueError:
            raise UsageError("`enabled` and `disabled` are true or false.") from None

    @property
    def ignored(self) -> list[str]:
        """The keys that only other agents read."""
        keys = self.given if isinstance(self.given, dict) else ()
        return [key for key in keys if key not in (*_KEYS, *_KEYS_THAT_SWITCH, "description")]

    def shown(self, settings: Settings) -> str:
        given = self.given if isinstance(self.given, dict) else {}
        arguments = given["args"] if isinstance(given.get("args"), list) else []
        words = [str(given.get("url") or given.get("command") or ""), *map(str, arguments)]
        return settings.redact(" ".join(words))

    def server(self, settings: Settings) -> Server:
        """Raise `UsageError` for a faulty entry, and `MissingError` for an unset variable."""
        if not isinstance(self.given, dict):
            raise UsageError("Its entry must be keys with values.")
        for key in self.ignored:
            hint = did_you_mean(key, (*_KEYS, *_KEYS_THAT_SWITCH))
            if hint and abs(len(hint.split()[-1]) - 1 - len(key)) <= 2:
                raise UsageError(f"Unknown key {key}.{hint}")
        if str(self.given.get("type") or self.given.get("transport")).lower() == "sse":
            raise UsageError("It uses SSE. Give its streamable HTTP address, often ending in /mcp.")
        given = _Values(self.given, settings)
        if bool(self.given.get("command")) == bool(self.given.get("url")):
            raise UsageError("It needs either a `command` or a `url`.")
        if url := given.text("url").strip():
            if not url.lower().startswith(("http://", "https://")):
                raise UsageError("Its `url` must begin with http:// or https://.")
            return Server(url=url, headers=given.pairs("headers"))
        inherited = {n: v for n, v in settings.environ.items() if _INHERITED.fullmatch(n)}
        env = {n: v for n, v in inherited.items() if not settings.is_secret(n)}
        cwd = settings.cwd / _home_expanded(given.text("cwd"), settings)
        if not cwd.is_dir():
            raise UsageError(f"Its `cwd`, {cwd}, is not a folder.")
        argv = [_home_expanded(word, settings) for word in given.argv()]
        return Server(argv=argv, env=env | given.pairs("env"), cwd=str(cwd))


class _Values:
    def __init__(self, given: Mapping[str, Any], settings: Settings) -> None:
        self._given = given
        self._settings = settings

    def text(self, key: str) -> str:
        return self._expanded(key, self._given.get(key) or "")

    def pairs(self, key: str) -> dict[str, str]:
        if not isinstance(found := self._given.get(key) or {}, dict):
            raise UsageError(f"Its `{key}` must be keys with values.")
        return {n: self._expanded(f"{key}.{n}", v) for n, v in found.items() if v is not None}

    def argv(self) -> list[str]:
        command, arguments = self._given["command"], self._given.get("args") or []
        if not isinstance(arguments, list):
            raise UsageError('Its `args` must be a list, such as ["-y", "a-package"].')
        words = command if isinstance(command, list) else [str(command).strip()]
        is_line = isinstance(command, str) and not arguments
        if is_line and not (self._settings.cwd / self.text("command")).is_file():
            try:
                words = shlex.split(command) or words
            except ValueError as error:
                raise UsageError(f"Its `command` cannot be read: {error}.") from None
        return [self._expanded("command and args", word) for word in [*words, *arguments]]

    def _expanded(self, key: str, value: Any) -> str:
        def look_up(reference: re.Match[str]) -> str:
            found = self._settings.raw(reference[1]) or reference[2]
            if found is None:
                raise MissingError(f"It needs {reference[1]}. Set it in the environment or .env.")
            return found

        if isinstance(value, dict | list) or value is None:
            raise UsageError(f"Its `{key}` must be text.")
        return _REFERENCE.sub(look_up, value if isinstance(value, str) else json.dumps(value))


def _home_expanded(word: str, settings: Settings) -> str:
    home = settings.environ.get("HOME")
    return home + word[1:] if home and word.partition("/")[0] == "~" else word


class Config:
    """The file, kept in its own shape when an entry is added or removed."""

    def __init__(self, settings: Settings) -> None:
        self.path = path = settings.home / "mcp.json"
        text = formats.read_text(path).strip() if path.exists() else ""
        self._document = self._holder = formats.parse_json(text or "{}", path)
        if isinstance(self._document, dict):
            holder = next((key for key in _HOLDERS if key in self._document), _HOLDERS[0])
            others = self._document.keys() - {"$schema", "inputs"}
            if others and holder not in others:
                raise UsageError(f'{path}: the servers go under "mcpServers", not {min(others)}.')
            self._holder = self._document[holder] = self._document.get(holder) or {}
        if not isinstance(self._holder, dict | list):
            raise UsageError(f'{path} must hold {{"mcpServers": {{…}}}} or a list of servers.')
        if len(self._holder) > _MAX_SERVERS:
            raise UsageError(f"{path} has more than the limit of {_MAX_SERVERS} servers.")

    def entries(self) -> dict[str, Entry]:
        if isinstance(self._holder, dict):
            return {name: Entry(name, given) for name, given in self._holder.items()}
        found: dict[str, Entry] = {}
        for number, given in enumerate(self._holder, 1):
            name = str(given.get("name") or "") if isinstance(given, dict) else ""
            if not name or name in found:
                raise UsageError(f"{self.path}: entry {number} needs a `name` of its own.")
            found[name] = Entry(name, given)
        return found

    def entry(self, name: str) -> Entry:
        if name not in (entries := self.entries()):
            hint = did_you_mean(name, entries) or " `chimera mcp list` shows them."
            raise UsageError(f"There is no MCP server named {name}.{hint}")
        return entries[name]

    def save(self, name: str, given: dict[str, Any] | None) -> None:
        """Set an entry, or with None remove it. The caller holds the file's lock."""
        if isinstance(self._holder, list):
            self._holder[:] = [entry for entry in self._holder if str(entry["name"]) != name]
            self._holder += [{"name": name, **given}] if given else []
        elif given:
            self._holder[name] = given
        else:
            del self._holder[name]
        text = json.dumps(self._document, ensure_ascii=False, indent=2)
        files.write_atomic(self.path.resolve(), f"{text}\n")


def require_trust(settings: Settings) -> None:
    if not settings.home_trusted:
        raise UsageError(
            f"{settings.home} came with the repository, so its MCP servers are not started. "
            "Read its mcp.json, then run `chimera trust`."
        )
