"""Putting servers into the home's `mcp.json`: from other programs' files, and without secrets."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import files, trust
from chimera.errors import ChimeraError, UsageError, did_you_mean
from chimera_tools_builtin import _naming
from chimera_tools_builtin._mcp.config import MAX_SERVERS, File
from chimera_tools_builtin._mcp.entries import Entry, is_secret

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Settings

_ALIASES = {"claude": "claude-desktop", "code": "vscode", "vs-code": "vscode"}


@dataclass
class Report:
    imported: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """What to tell the user."""


def copy_servers(runtime: Runtime, source: str, *, force: bool) -> Report:
    """Copy the servers of a file, of one program, or with no `source`, of all of them."""
    report, settings = Report(), runtime.settings
    entries = _find(runtime, source, report.lines)
    path = runtime.home / "mcp.json"
    with files.locked(path), trust.editing(runtime, path):
        file = File(path)
        taken = set() if force else set(file.entries())
        changes: dict[str, dict[str, Any] | None] = {}
        for entry in entries:
            if reason := _reason_to_skip(runtime, entry, {*taken, *changes}):
                report.skipped.append(entry.name)
                report.lines.append(f"Skipped {entry.name}: {reason}")
                continue
            changes[entry.name] = given = _portable(entry)
            report.imported.append(entry.name)
            moved = move_secrets(settings, entry.name, given)
            report.lines.append(f"Imported {entry.name} from {entry.file}: {entry.shown(settings)}")
            report.lines += [f"  {line}" for line in moved]
            try:
                Entry(entry.name, given, path).server(runtime)
            except ChimeraError as error:
                report.lines.append(f"  {error}")
        if len({*file.entries(), *changes}) > MAX_SERVERS:
            raise UsageError(f"{path} would have more than the limit of {MAX_SERVERS} servers.")
        if changes:
            report.lines += file.save(changes)
    return report


def _reason_to_skip(runtime: Runtime, entry: Entry, taken: set[str]) -> str:
    if not (isinstance(entry.given, dict) and entry.given):
        return "its entry must be keys with values."
    if entry.name in taken:
        return "there is a server of that name. --force replaces it."
    if entry.project_text is not None:  # A copy in the home would start with no approval.
        return entry.distrust(runtime)
    return ""


def _find(runtime: Runtime, source: str, notes: list[str]) -> list[Entry]:
    places = _places(runtime)
    program = _ALIASES.get(source.lower(), source.lower())
    if source and program not in places:
        path = runtime.settings.cwd / Path(source).expanduser()
        if not path.is_file():
            hint = did_you_mean(source, places) or f" Give a file, or one of: {', '.join(places)}."
            raise UsageError(f"There is no file or program named {source}.{hint}")
        return list(File(path, foreign=True).entries_for(runtime.project).values())
    paths = places[program] if source else [path for own in places.values() for path in own]
    in_project = [runtime.project / name for name in trust.SERVER_FILES]
    found: list[Entry] = []
    for path in filter(os.path.isfile, dict.fromkeys(paths)):
        # Run in the user's own folder, .cursor/mcp.json is theirs and no project's.
        is_projects = path in in_project and runtime.project != _user(runtime.settings)
        try:
            file = File(path, in_project=is_projects, foreign=True)
            found += file.entries_for(runtime.project).values()
        except UsageError as error:
            notes.append(str(error))
    return found


def _portable(entry: Entry) -> dict[str, Any]:
    """Return a copy of an entry that needs nothing else of its file."""

    def with_defaults(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: with_defaults(item) for key, item in value.items()}
        if isinstance(value, list):
            return [with_defaults(item) for item in value]
        if isinstance(value, str):
            for name, default in entry.inputs.items():
                reference = f"${{{_naming.variable(name)}:-{default}}}"
                value = value.replace(f"${{input:{name}}}", reference)
        return value

    given: dict[str, Any] = with_defaults(entry.given)
    return given


def move_secrets(settings: Settings, server: str, given: dict[str, Any]) -> list[str]:
    """Put an entry's credentials into the user's own `.env`, and refer to them. Say where."""
    lines = []
    for values in (given.get(key) for key in ("env", "headers", "oauth", "auth")):
        if not isinstance(values, dict):
            continue
        for key, value in values.items():
            is_literal = isinstance(value, str) and value and "${" not in value
            if is_literal and is_secret(settings, key, value):
                scheme = next((w for w in ("Bearer ", "Basic ") if value.startswith(w)), "")
                secret = value.removeprefix(scheme)
                variable = _variable(settings, f"MCP_{server}_{key}", secret)
                values[key] = f"{scheme}${{{variable}}}"
                lines.append(
                    f"Its {key} is kept as {variable} in {settings.save(variable, secret)}."
                )
    return lines


def _variable(settings: Settings, name: str, secret: str) -> str:
    variable = _naming.variable(name)
    if not settings.is_secret(variable):
        variable += "_SECRET"
    while settings.raw(variable) not in (None, secret):  # Another home's server has it.
        variable += "_2"
    return variable


def _user(settings: Settings) -> Path:
    return settings.user_folder.resolve()


def _places(runtime: Runtime) -> dict[str, list[Path]]:
    """Where each program keeps its servers, on Linux, macOS and Windows."""
    settings, project = runtime.settings, runtime.project
    user = _user(settings)
    folders = [settings.config_dir.parent, user / ".config", user / "Library/Application Support"]
    if roaming := settings.environ.get("APPDATA"):
        folders.append(Path(roaming))
    code = [f / "Code/User" / name for f in folders for name in ("mcp.json", "settings.json")]
    return {
        "claude-desktop": [folder / "Claude/claude_desktop_config.json" for folder in folders],
        "claude-code": [user / ".claude.json"],
        "cursor": [user / ".cursor/mcp.json", project / ".cursor/mcp.json"],
        "vscode": [*code, project / ".vscode/mcp.json"],
    }
