"""`chimera mcp`."""

from __future__ import annotations

import asyncio
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from chimera import cli, files, trust
from chimera.contracts import Outcome
from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera_tools_builtin import _options
from chimera_tools_builtin._mcp import importing
from chimera_tools_builtin._mcp.config import Configured, File
from chimera_tools_builtin._mcp.entries import Entry
from chimera_tools_builtin._mcp.logins import Login
from chimera_tools_builtin._mcp.mount import Mount
from chimera_tools_builtin._mcp.prompts import prompts_of
from chimera_tools_builtin._mcp.source import AUTOLOAD, lacks_autoload
from chimera_tools_builtin._mcp.tools import tools_of

app = typer.Typer(help="Add, import, list, test and log in to MCP servers.")

_Name = Annotated[str, typer.Argument(help="The server's name, which its tools' names carry.")]


class _Transport(StrEnum):
    STDIO = "stdio"
    HTTP = "http"
    SSE = "sse"


@app.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_servers()


@app.command()
def add(
    name: _Name,
    target: Annotated[
        list[str], typer.Argument(help="A URL, or after `--`, a command and its arguments.")
    ],
    env: Annotated[
        list[str] | None, typer.Option("--env", "-e", help="NAME=VALUE for the command.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option("--header", "-H", help="'Name: value' for the URL.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a server of this name.")] = False,
    as_json: cli.Json = False,
    transport: Annotated[
        _Transport | None, typer.Option(help="Without it, a URL is tried as http, then as sse.")
    ] = None,
) -> None:
    """Add a server to mcp.json. A credential goes to your own .env, and is referred to."""

    async def main(runtime: Runtime) -> Outcome:
        settings = runtime.settings
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise UsageError("A server's name is up to 64 letters, digits, dots and hyphens.")
        given = _entry(settings, target, _pairs(env, "--env", "="), _pairs(header, "--header", ":"))
        if transport:
            given["type"] = transport.value
        path = runtime.home / "mcp.json"
        with files.locked(path), trust.editing(runtime, path):
            file = File(path)
            if name in file.entries() and not force:
                raise UsageError(f"There is a server named {name}. Add --force to replace it.")
            lines = [f"Added {name} to {path}. Try it with `chimera mcp test {name}`."]
            lines += importing.move_secrets(settings, name, given)
            lines += file.save({name: given})
        if not settings[_options.MCP_AUTOLOAD]:
            lines.append(AUTOLOAD)
        return Outcome(True, "\n".join(lines), data={"name": name, "server": given})

    cli.execute(main, as_json=as_json)


@app.command("list")
def list_servers(workspace: cli.Workspace = Path(), as_json: cli.Json = False) -> None:
    """List the servers of the home and the project, without starting any."""

    async def main(runtime: Runtime) -> Outcome:
        configured = Configured(runtime)
        found = [_described(e, runtime, _note(e, runtime)) for e in configured.entries.values()]
        for entry in configured.shadowed:
            found.append(_described(entry, runtime, "unused: an earlier file has this name"))
        if not found:
            if configured.problems:
                raise UsageError("\n".join(configured.problems))
            hint = "There are no MCP servers. See `chimera mcp add` and `chimera mcp import`."
            return Outcome(True, hint, data={"servers": [], "problems": []})
        for problem in configured.problems:
            runtime.emit(Notice(problem, "warning"))
        if lacks_autoload(runtime.settings, configured.entries.values()):
            runtime.emit(Notice(AUTOLOAD))
        rows = [(s["name"], cli.one_line(s["target"], 100), s["file"], s["note"]) for s in found]
        table = cli.table([("NAME", "SERVER", "FROM", "NOTE"), *rows])
        return Outcome(True, table, data={"servers": found, "problems": configured.problems})

    cli.execute(main, workspace=workspace, as_json=as_json)


@app.command("import")
def import_servers(
    source: Annotated[
        str,
        typer.Argument(
            help="claude-desktop, claude-code, cursor, vscode or a file; by default, all."
        ),
    ] = "",
    force: Annotated[bool, typer.Option("--force", help="Replace servers of one name.")] = False,
    workspace: cli.Workspace = Path(),
    as_json: cli.Json = False,
) -> None:
    """Copy other programs' servers into mcp.json. Their files are left as they are."""

    async def main(runtime: Runtime) -> Outcome:
        report = importing.copy_servers(runtime, source, force=force)
        if report.imported and not runtime.settings[_options.MCP_AUTOLOAD]:
            report.lines.append(AUTOLOAD)
        output = "\n".join(report.lines) or "Found no MCP servers to import."
        return Outcome(True, output, data={"imported": report.imported, "skipped": report.skipped})

    cli.execute(main, workspace=workspace, as_json=as_json)


@app.command()
def test(
    name: Annotated[str, typer.Argument(help="One server; by default, all that are on.")] = "",
    workspace: cli.Workspace = Path(),
    as_json: cli.Json = False,
) -> None:
    """Start a server, list its tools and prompts, and stop it."""

    async def main(runtime: Runtime) -> Outcome:
        configured = Configured(runtime)
        if name:
            entries, problems = [configured.entry(name)], []
        else:
            entries = [entry for entry in configured.entries.values() if entry.enabled]
            problems = configured.problems
        if not entries:
            nothing = "There is no MCP server to test. Add one with `chimera mcp add`."
            raise UsageError("\n".join(problems) or nothing)
        distrusts = [entry.distrust(runtime) for entry in entries]
        if all(distrusts):
            raise UsageError(distrusts[0])
        found = await asyncio.gather(*(_tried(entry, runtime, bool(name)) for entry in entries))
        lines = []
        for server in found:
            if server["problem"]:
                problems.append(f"{server['name']}: {server['problem']}")
                continue
            offered = [*server["tools"], *server["prompts"]]
            rows = [(f"  {t['name']}", cli.one_line(t["description"], 70)) for t in offered]
            count = len(server["tools"])
            lines += [f"{server['name']}: {count} tool{'s' * (count != 1)}", cli.table(rows)]
        output = "\n".join(filter(None, lines))
        return Outcome(not problems, output, reason="\n".join(problems), data={"servers": found})

    cli.execute(main, workspace=workspace, as_json=as_json)


@app.command()
def remove(name: _Name, as_json: cli.Json = False) -> None:
    """Remove a server from mcp.json."""

    async def main(runtime: Runtime) -> Outcome:
        path = runtime.home / "mcp.json"
        with files.locked(path), trust.editing(runtime, path):
            entry = Configured(runtime).entry(name)
            if entry.project_text is not None:
                raise UsageError(f"{name} is the project's. Remove it from {entry.file}.")
            lines = File(path).save({name: None})
        return Outcome(True, "\n".join([f"Removed {name}.", *lines]), data={"name": name})

    cli.execute(main, as_json=as_json)


@app.command()
def login(
    name: _Name,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The loopback port for the browser's redirect.")
    ] = 0,
    workspace: cli.Workspace = Path(),
    as_json: cli.Json = False,
) -> None:
    """Log in to a server with OAuth. The tokens are kept where tools cannot read them."""

    async def main(runtime: Runtime) -> Outcome:
        from chimera_tools_builtin._mcp.login import log_in

        mount = _mount(Configured(runtime).entry(name), runtime)
        said = await log_in(runtime, mount, port)
        if lacks_autoload(runtime.settings, [mount.entry]):
            runtime.emit(Notice(AUTOLOAD))
        return Outcome(True, said, data={"name": name})

    cli.execute(main, workspace=workspace, as_json=as_json)


@app.command()
def logout(name: _Name, workspace: cli.Workspace = Path(), as_json: cli.Json = False) -> None:
    """Forget a server's login on this machine."""

    async def main(runtime: Runtime) -> Outcome:
        path = Login(runtime.settings, Configured(runtime).entry(name).server(runtime).url).path
        if not path.exists():
            return Outcome(True, f"You were not logged in to {name}.", data={"name": name})
        path.unlink()
        return Outcome(True, f"Logged out of {name}.", data={"name": name})

    cli.execute(main, workspace=workspace, as_json=as_json)


def _entry(
    settings: Settings, target: list[str], env: dict[str, str], headers: dict[str, str]
) -> dict[str, Any]:
    command, *arguments = target
    if command.lower().startswith(("http://", "https://")):
        if arguments or env:
            raise UsageError("A URL takes --header, and no arguments or --env.")
        given: dict[str, Any] = {"url": command, "headers": headers}
    elif headers or not command.strip():
        raise UsageError("Give a command, with --env if it needs any, or a URL, with --header.")
    else:
        given = {"command": command, "args": arguments, "env": env}
        # A home that serves other folders too must still find a script that lies in this one.
        here = {path.name for path in settings.cwd.iterdir()}
        is_local = any(word.removeprefix("./").partition("/")[0] in here for word in target)
        given["cwd"] = (
            str(settings.cwd) if is_local and settings.home.parent != settings.cwd else ""
        )
    return {key: value for key, value in given.items() if value}


def _pairs(words: list[str] | None, flag: str, separator: str) -> dict[str, str]:
    parts = [word.partition(separator) for word in words or ()]
    if not all(found and re.fullmatch(r"[\w-]+", key.strip()) for key, found, _ in parts):
        raise UsageError(f"Write {flag} as NAME{separator}VALUE.")
    return {key.strip(): value.strip() for key, _, value in parts}


def _note(entry: Entry, runtime: Runtime) -> str:
    notes = []
    try:
        if not entry.enabled:
            return "disabled"
        server = entry.server(runtime)
    except ChimeraError as error:
        notes.append(str(error))
    else:
        if server.url and Login(runtime.settings, server.url).read():
            notes.append("logged in")
    if entry.distrust(runtime):
        notes.insert(0, "waits for `chimera trust`")
    if entry.ignored:
        notes.append(f"ignores {', '.join(entry.ignored)}")
    return "; ".join(notes)


def _described(entry: Entry, runtime: Runtime, note: str) -> dict[str, str]:
    file = str(entry.file).removeprefix(f"{runtime.project}/")
    return {"name": entry.name, "target": entry.shown(runtime.settings), "file": file, "note": note}


def _mount(entry: Entry, runtime: Runtime) -> Mount:
    if distrust := entry.distrust(runtime):
        raise UsageError(distrust)
    return Mount(runtime, entry, entry.server(runtime))


async def _tried(entry: Entry, runtime: Runtime, alone: bool) -> dict[str, Any]:
    try:
        mount = _mount(entry, runtime)
    except ChimeraError as error:
        if alone:
            raise type(error)(f"{entry.name}: {error}") from None
        return {"name": entry.name, "problem": str(error), "tools": [], "prompts": []}
    try:
        mount.listing = None
        await mount.ensure_listed()
        tools = [{"name": t.name, "description": t.description} for t in tools_of(runtime, mount)]
        prompts = [{"name": f"/{p.name}", "description": p.help} for p in prompts_of(mount)]
        return {"name": entry.name, "problem": mount.problem, "tools": tools, "prompts": prompts}
    finally:
        await mount.close()
