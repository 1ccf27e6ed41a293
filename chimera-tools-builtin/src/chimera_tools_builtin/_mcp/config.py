"""The files that list MCP servers: the home's `mcp.json`, and the project's."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import files, formats, trust
from chimera.errors import UsageError, did_you_mean
from chimera_tools_builtin._mcp.entries import URL_KEYS, Entry

if TYPE_CHECKING:
    from chimera.runtime import Runtime

MAX_SERVERS = 100
_HOLDERS = ("mcpServers", "servers", "mcp_servers", "mcp.servers")


class File:
    """One file, kept in its own shape when an entry is added or removed."""

    def __init__(self, path: Path, *, in_project: bool = False, foreign: bool = False) -> None:
        """A `foreign` file holds another program's settings, and need have no servers."""
        self.path = path
        self._text = formats.read_text(path) if os.path.isfile(path) else ""
        self._in_project = in_project
        self._document = formats.parse_json(self._text.strip() or "{}", path, comments=True)
        self._holder = self._find_holder(foreign)
        if not isinstance(self._holder, dict | list):
            raise UsageError(f'{path} must hold {{"mcpServers": {{…}}}} or a list of servers.')
        if len(self._holder) > MAX_SERVERS:
            raise UsageError(f"{path} has more than the limit of {MAX_SERVERS} servers.")

    def entries(self) -> dict[str, Entry]:
        text = self._text if self._in_project else None
        inputs = self._inputs()
        return {n: Entry(n, given, self.path, text, inputs) for n, given in self._named().items()}

    def entries_for(self, project: Path) -> dict[str, Entry]:
        """Return also what Claude Code keeps for one project, as `claude mcp add` does unasked."""
        found = self.entries()
        match self._document:
            case {"projects": dict(projects)} if not self._in_project:
                match projects.get(str(project)):
                    case {"mcpServers": dict(servers)}:
                        found |= {name: Entry(name, s, self.path) for name, s in servers.items()}
        return found

    def save(self, changes: dict[str, dict[str, Any] | None]) -> list[str]:
        """Set entries, or with None remove them, under the file's lock. Return what to tell."""
        for name, given in changes.items():
            if isinstance(self._holder, list):
                self._holder[:] = [entry for entry in self._holder if str(entry["name"]) != name]
                if given:
                    self._holder.append({**given, "name": name})
            elif given:
                self._holder[name] = given
            else:
                del self._holder[name]
        said = self._keep_comments()
        text = json.dumps(self._document, ensure_ascii=False, indent=2)
        files.write_atomic(self.path.resolve(), f"{text}\n")
        return said

    def _keep_comments(self) -> list[str]:
        try:
            json.loads(self._text.strip() or "{}")
        except ValueError:
            copy = self.path.with_suffix(".json.bak")
            while copy.exists():
                copy = copy.with_name(f"{copy.name}~")
            files.write_atomic(copy, self._text)
            return [f"{self.path.name} is now plain JSON. Its comments are in {copy}."]
        return []

    def _find_holder(self, foreign: bool) -> Any:
        document = self._settings()
        if not isinstance(document, dict):
            return document
        key = next((key for key in _HOLDERS if key in document), "")
        if not key and any(map(_is_entry, document.values())):
            return document  # Claude Code's plugins put the servers at the top.
        others = document.keys() - {"$schema", "inputs"}
        if not key and others and not foreign:
            raise UsageError(f'{self.path}: the servers go under "mcpServers", not {min(others)}.')
        key = key or _HOLDERS[0]
        document[key] = document.get(key) or {}
        return document[key]

    def _settings(self) -> Any:
        """Return the part of the file that is about MCP. VS Code's settings have it under a key."""
        match self._document:
            case {"mcp": {"servers": _} as section}:
                return section
        return self._document

    def _named(self) -> dict[str, Any]:
        if isinstance(self._holder, dict):
            return {name: given for name, given in self._holder.items() if name != "$schema"}
        found: dict[str, Any] = {}
        for number, given in enumerate(self._holder, 1):
            name = str(given.get("name") or "") if isinstance(given, dict) else ""
            if not name or name in found:
                raise UsageError(f"{self.path}: entry {number} needs a `name` of its own.")
            found[name] = given
        return found

    def _inputs(self) -> dict[str, str]:
        match self._settings():
            case {"inputs": list(inputs)}:
                usable = [i for i in inputs if isinstance(i, dict) and "default" in i]
                return {str(item.get("id")): str(item["default"]) for item in usable}
        return {}


def _is_entry(value: Any) -> bool:
    return isinstance(value, dict) and any(
        isinstance(value.get(key), str | list) for key in ("command", *URL_KEYS)
    )


class Configured:
    """Every server of the home and the project. Of two with one name, the first counts."""

    def __init__(self, runtime: Runtime) -> None:
        self.entries: dict[str, Entry] = {}
        self.shadowed: list[Entry] = []
        self.problems: list[str] = []
        """Why a file could not be read. It spoils no other."""
        self._read(runtime.settings.home / "mcp.json", in_project=False)
        for name in trust.SERVER_FILES:
            self._read(runtime.project / name, in_project=True)

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            hint = "".join(f" {problem}" for problem in self.problems)
            hint = hint or did_you_mean(name, self.entries) or " `chimera mcp list` shows them."
            raise UsageError(f"There is no MCP server named {name}.{hint}")
        return self.entries[name]

    def _read(self, path: Path, *, in_project: bool) -> None:
        if not os.path.isfile(path):
            return
        try:
            entries = File(path, in_project=in_project).entries()
        except UsageError as error:
            self.problems.append(str(error))
            return
        for name, entry in entries.items():
            if self.entries.setdefault(name, entry) is not entry:
                self.shadowed.append(entry)
