"""`chimera serve`, with `pair` and `unpair`."""

from __future__ import annotations

import asyncio
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from chimera import blocking, cli, posix
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera.transports import access_settings, me_setting
from chimera_server import _access
from chimera_server._store import Store

app = typer.Typer()


def _flag(name: str, help: str) -> Any:
    return typer.Option(f"--{name}", help=help)


@app.callback(invoke_without_command=True)
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="Off loopback, a token is required.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    discord: Annotated[bool, _flag("discord", "Answer on Discord.")] = False,
    telegram: Annotated[bool, _flag("telegram", "Answer on Telegram.")] = False,
    slack: Annotated[bool, _flag("slack", "Answer on Slack.")] = False,
    signal: Annotated[bool, _flag("signal", "Answer on Signal.")] = False,
    transport: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Start this transport. Repeatable.")
    ] = None,
    mcp: Annotated[bool, _flag("mcp", "Be an MCP server on standard I/O instead.")] = False,
    cron: Annotated[bool, typer.Option(help="Run scheduled and webhook jobs here.")] = True,
    model: cli.Model = "",
    workspace: cli.Workspace = Path(),
    max_steps: cli.MaxSteps = None,
    no_memory: Annotated[bool, _flag("no-memory", "Recall and remember nothing.")] = False,
    cascade: Annotated[bool, _flag("cascade", "Try cheap models first, before --fuse.")] = False,
    fuse: Annotated[bool, _flag("fuse", "Let the panel decide side effects and answers.")] = False,
    write_region: cli.WriteRegion = "",
    compact: Annotated[bool, typer.Option(help="Fold the earlier turns of long threads.")] = True,
    max_usd: cli.MaxUsd = None,
    guard: cli.Guard = False,
    taint: cli.Taint = False,
) -> None:
    """Serve the agent over HTTP, chat platforms and MCP. --max-usd applies to each thread."""
    if context.invoked_subcommand:
        return
    from chimera.conversation import Options

    flags = {"discord": discord, "telegram": telegram, "slack": slack, "signal": signal}
    wanted = [*(name for name, on in flags.items() if on), *(transport or ())]
    if mcp and wanted:
        raise UsageError("--mcp serves one client on standard I/O. Run chat platforms apart.")
    router = None
    if cascade:
        router = "cascade"
    elif fuse:
        router = "fusion"
    options = Options(
        model=model, router=router, max_steps=max_steps, max_usd=max_usd, compact=compact
    )

    async def main(root: Runtime) -> Outcome:
        runtime = root.derive(memory=not no_memory)
        if mcp:
            from chimera_server import _mcp

            await _mcp.serve(runtime, options)
        else:
            from chimera_server._gateway import gateway

            terminated = _on_sigterm()
            async with gateway(
                runtime, options, host=host, port=port, transports=wanted, cron=cron
            ):
                await terminated.wait()
        return Outcome(True)

    cli.execute(main, workspace=workspace, write_region=write_region)


def _on_sigterm() -> asyncio.Event:
    """For a service SIGTERM is the ordinary end, and no interruption."""
    event = asyncio.Event()
    posix.on_signal("SIGTERM", event.set)
    return event


@app.command()
def pair(
    code: Annotated[str, typer.Argument(help="The code that the bot gave them.")] = "",
    me: Annotated[
        bool | None,
        typer.Option(
            "--me/--not-me", help="This is me: my direct chat gets my memory. A terminal asks."
        ),
    ] = None,
    as_json: cli.Json = False,
) -> None:
    """Let a person talk to the bot. With no code, list who is paired and who is waiting."""

    async def main(runtime: Runtime) -> Outcome:
        store = Store.of(runtime)
        if not code:
            people = await _access.people(store)
            rows = [(p.platform, p.id, p.name, _state(p)) for p in people]
            listed = cli.table(rows) if rows else "Nobody is paired or waiting."
            return Outcome(True, listed, data={"people": [asdict(person) for person in people]})
        is_me = bool(me)
        if me is None and not as_json and cli.someone_there():
            is_me = await _ask_if_me(await _access.waiting(store, code))
        person = await _access.pair(store, code, me=is_me)
        owners = access_settings(person.platform)[1]
        who = f"{person.name} ({person.id})".strip()
        text = f"{who} may now talk on {person.platform}."
        if person.me:
            text += (
                " This is you, so your direct chat has your profile, memory, history and skills."
            )
            return Outcome(True, text, data=asdict(person))
        if not runtime.settings[owners]:
            text += f" They can answer approvals too, unless you set {owners.name}."
        if me is None:
            setting = f"{me_setting(person.platform).name}={person.id}"
            text += f"\nIf this is you, {setting} shares your memory. So does pairing with --me."
        return Outcome(True, text, data=asdict(person))

    cli.execute(main, as_json=as_json)


async def _ask_if_me(person: _access.Person) -> bool:
    typer.echo(
        f"{person.name} ({cli.one_line(person.id, 80)}) asks to talk on {person.platform}.\n"
        "If this is you, your direct chat gets your profile, memory, history and skills.\n"
        "This is me [y/N]: ",
        err=True,
        nl=False,
    )
    answer = await blocking.in_thread(sys.stdin.readline, grace=0)
    return answer.strip().lower() in ("y", "yes")


def _state(person: _access.Person) -> str:
    if person.code:
        return f"code {person.code}"
    return "paired, this is me" if person.me else "paired"


@app.command(context_settings={"ignore_unknown_options": True})
def unpair(platform: str, id: str, as_json: cli.Json = False) -> None:
    """Take a pairing back. It applies from the person's next message."""

    async def main(runtime: Runtime) -> Outcome:
        person = await _access.unpair(Store.of(runtime), platform, id)
        text = f"{person.id} is no longer paired on {person.platform}."
        return Outcome(True, text, data=asdict(person))

    cli.execute(main, as_json=as_json)
