"""`chimera mcp`."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from chimera import cli, files
from chimera.contracts import Outcome
from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera_tools_builtin import _options
from chimera_tools_builtin._mcp.config import Config, Entry, require_trust
from chimera_tools_builtin._mcp.source import McpTool, Mount, is_secret

app = typer.Typer(help="Add, list, test and remove MCP servers.")

_Name = Annotated[str, typer.Argument(help="The server's name, which its tools' names carry.")]
_AUTOLOAD = "Set CHIMERA_MCP_AUTOLOAD=1 to give the agent the servers' tools."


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
) -> None:
    """Add a server to mcp.json. A credential goes to your own .env, and is referred to."""

    async def main(runtime: Runtime) -> Outcome:
        settings = runtime.settings
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise UsageError("A server's name is up to 64 letters, digits, dots and hyphens.")
        given = _entry(settings, target, _pairs(env, "--env", "="), _pairs(header, "--header", ":"))
        with files.locked(runtime.home / "mcp.json"):
            config = Config(settings)
            if name in config.entries() and not force:
                raise UsageError(f"There is a server named {name}. Add --force to replace it.")
            lines = [f"Added {name} to {config.path}. Try it with `chimera mcp test {name}`."]
            for values in (given.get("env", {}), given.get("headers", {})):
                lines += _move_secrets(settings, name, values)
            config.save(name, given)
        lines += [] if settings[_options.MCP_AUTOLOAD] else [_AUTOLOAD]
        return Outcome(True, "\n".join(lines), data={"name": name, "server": given})

    cli.execute(main, as_json=as_json)


@app.command("list")
def list_servers(as_json: cli.Json = False) -> None:
    """List the servers, without starting any."""

    async def main(runtime: Runtime) -> Outcome:
        settings = runtime.settings
        entries = Config(settings).entries().values()
        if not entries:
            hint = "There are no MCP servers. Add one with `chimera mcp add NAME -- COMMAND`."
            return Outcome(True, hint, data={"servers": []})
        found = [
            {"name": entry.name, "target": entry.shown(settings), "note": _note(entry, settings)}
            for entry in entries
        ]
        if not settings[_options.MCP_AUTOLOAD]:
            runtime.emit(Notice(_AUTOLOAD))
        rows = [(s["name"], cli.one_line(s["target"], 100), s["note"]) for s in found]
        return Outcome(
            True, cli.table([("NAME", "SERVER", "NOTE"), *rows]), data={"servers": found}
        )

    cli.execute(main, as_json=as_json)


@app.command()
def test(
    name: Annotated[str, typer.Argument(help="One server; by default, all that are on.")] = "",
    as_json: cli.Json = False,
) -> None:
    """Start a server, list its tools, and stop it."""

    async def main(runtime: Runtime) -> Outcome:
        settings, config = runtime.settings, Config(runtime.settings)
        entries = [config.entry(name)] if name else [*config.entries().values()]
        if not (entries := [entry for entry in entries if name or entry.enabled]):
            raise UsageError("There is no MCP server to test. Add one with `chimera mcp add`.")
        require_trust(settings)
        found = await asyncio.gather(*(_tried(entry, settings, bool(name)) for entry in entries))
        lines = []
        for server in (server for server in found if not server["problem"]):
            rows = [(f"  {t['name']}", cli.one_line(t["description"], 70)) for t in server["tools"]]
            lines += [
                f"{server['name']}: {len(rows)} tool{'s' * (len(rows) != 1)}",
                cli.table(rows),
            ]
        failed = "\n".join(f"{s['name']}: {s['problem']}" for s in found if s["problem"])
        output = "\n".join(filter(None, lines))
        return Outcome(not failed, output, reason=failed, data={"servers": found})

    cli.execute(main, as_json=as_json)


@app.command()
def remove(name: _Name, as_json: cli.Json = False) -> None:
    """Remove a server from mcp.json."""

    async def main(runtime: Runtime) -> Outcome:
        with files.locked(runtime.home / "mcp.json"):
            config = Config(runtime.settings)
            config.save(config.entry(name).name, None)
        return Outcome(True, f"Removed {name}.", data={"name": name})

    cli.execute(main, as_json=as_json)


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


def _move_secrets(settings: Settings, server: str, values: dict[str, str]) -> Iterable[str]:
    for key, value in values.items():
        if value and "${" not in value and is_secret(settings, key, value):
            scheme = next((word for word in ("Bearer ", "Basic ") if value.startswith(word)), "")
            secret = value.removeprefix(scheme)
            variable = re.sub(r"[^A-Z0-9]+", "_", f"MCP_{server}_{key}".upper())
            variable += "" if settings.is_secret(variable) else "_SECRET"
            while settings.raw(variable) not in (None, secret):  # Another home's server has it.
                variable += "_2"
            values[key] = f"{scheme}${{{variable}}}"
            yield f"Its {key} is kept as {variable} in {settings.save(variable, secret)}."


def _note(entry: Entry, settings: Settings) -> str:
    try:
        if not entry.enabled:
            return "disabled"
        entry.server(settings)
    except ChimeraError as error:
        return str(error)
    if not settings.home_trusted:
        return "waits for `chimera trust`"
    return f"ignores {', '.join(entry.ignored)}" if entry.ignored else ""


async def _tried(entry: Entry, settings: Settings, alone: bool) -> dict[str, Any]:
    try:
        mount = Mount(entry, settings)
    except ChimeraError as error:
        if alone:
            raise type(error)(f"{entry.name}: {error}") from None
        return {"name": entry.name, "problem": str(error), "tools": []}
    try:
        await mount.refresh()
        tools = [McpTool(mount, listed) for listed in mount.listed]
        described = [{"name": t.name, "description": mount.masked(t.description)} for t in tools]
        return {"name": entry.name, "problem": mount.problem, "tools": described}
    finally:
        await mount.close()
