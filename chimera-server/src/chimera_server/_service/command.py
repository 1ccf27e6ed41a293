"""`chimera service install`, `status` and `uninstall`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from chimera import cli, files
from chimera.contracts import Outcome
from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera_server import _command, _sending
from chimera_server._service import managers

app = typer.Typer(help="Keep the gateway and its worker running.", no_args_is_help=True)

_PLATFORM_FLAGS = ("discord", "telegram", "slack", "signal")
_CARRIED = ("PATH", "TZ", "LANG", "SSL_CERT_FILE", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_CARRIED_BEGINNINGS = ("CHIMERA_", "OTEL_")
_CARRIED_ENDINGS = ("_API_KEY", "_API_KEYS", "_API_BASE", "_BASE_URL", "_PROXY")

_Print = Annotated[bool, typer.Option("--print", help="Show the file, and change nothing.")]


@app.callback(invoke_without_command=True)
def service(context: typer.Context, only_print: _Print = False) -> None:
    if only_print:
        if context.invoked_subcommand:
            raise UsageError("Put --print last: chimera service install --print")
        install(context, only_print=True)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def install(context: typer.Context, only_print: _Print = False, as_json: cli.Json = False) -> None:
    """Run `chimera serve` in this folder, now and at each login. Other flags are passed to it.

    Without a platform's flag, it answers on every platform that is set up.
    """

    async def main(runtime: Runtime) -> Outcome:
        settings = runtime.settings
        manager = managers.of_this_machine(settings)
        environment, secrets = _environment(settings)
        # With -P, no file in the folder can stand in for a module.
        command = [sys.executable, "-P", "-m", "chimera", "serve", *_flags(runtime, context.args)]
        text = manager.render(managers.Service(command, settings.cwd, environment))
        data = {"file": str(manager.file), "command": command}
        if only_print:
            return Outcome(True, text.rstrip("\n"), data={**data, "text": text})
        manager.state()  # With no service manager, this fails before anything is changed.
        _keep_secrets(runtime, environment, secrets)
        _write_and_start(manager, text)
        lines = [
            f"Installed {manager.file}",
            f"It runs `{' '.join(command[3:])}` in {settings.cwd}",
            f"Its log, with pairing codes: {manager.logs}",
            manager.advice,
        ]
        return Outcome(True, "\n".join(filter(None, lines)), data=data)

    cli.execute(main, as_json=as_json)


@app.command()
def status(as_json: cli.Json = False) -> None:
    """Say whether the service is running. It exits with 1 if not."""

    async def main(runtime: Runtime) -> Outcome:
        manager = managers.of_this_machine(runtime.settings)
        if not manager.file.exists():
            text = "The service is not installed. Run `chimera service install`."
            return Outcome(False, text, data={"installed": False, "state": "not installed"})
        state = manager.state()
        text = f"The service is {state}.\nFile: {manager.file}\nLog: {manager.logs}"
        data = {"installed": True, "state": state, "file": str(manager.file)}
        return Outcome(state == "running", text, data=data)

    cli.execute(main, as_json=as_json)


@app.command()
def uninstall(as_json: cli.Json = False) -> None:
    """Stop the service and remove its file. Jobs, threads and settings stay."""

    async def main(runtime: Runtime) -> Outcome:
        manager = managers.of_this_machine(runtime.settings)
        if not manager.file.exists():
            return Outcome(True, "The service is not installed.")
        manager.stop()
        manager.file.unlink()
        return Outcome(True, f"Stopped the service, and removed {manager.file}.")

    cli.execute(main, as_json=as_json)


def _flags(runtime: Runtime, given: Sequence[str]) -> list[str]:
    """Check the flags as `serve` would, and add the platforms if none is named."""
    serve = typer.main.get_command(_command.app)
    parsed = serve.make_context("chimera serve", list(given))
    _, stray_words, _ = serve.make_parser(parsed).parse_args(list(given))
    if parsed.params["mcp"] or stray_words:
        raise UsageError("A service takes only the flags of `chimera serve`, and not --mcp.")
    flags = list(given)
    if parsed.params["transport"] or any(parsed.params[name] for name in _PLATFORM_FLAGS):
        return flags
    for name, transport in _sending.transports(runtime).items():
        if not transport.missing(receiving=True):
            flags += [f"--{name}"] if name in _PLATFORM_FLAGS else ["--transport", name]
    return flags


def _environment(settings: Settings) -> tuple[dict[str, str], dict[str, str]]:
    """Return what the service needs of this shell's variables: the plain ones, and the secrets."""
    plain, secrets = {}, {}
    for name, value in sorted(settings.environ.items()):
        if not _is_carried(name):
            continue
        # OpenTelemetry's headers hold the collector's key.
        if value and (settings.is_secret(name, value) or name.endswith("_HEADERS")):
            secrets[name] = value
        else:
            plain[name] = value
    return plain, secrets


def _is_carried(name: str) -> bool:
    if name in _CARRIED or name.startswith(_CARRIED_BEGINNINGS):
        return True
    return name.upper().endswith(_CARRIED_ENDINGS)


def _keep_secrets(runtime: Runtime, environment: dict[str, str], secrets: dict[str, str]) -> None:
    """A service's file is no place for a secret, so it goes to the user's own `.env`."""
    seen_by_service = Settings(environment, runtime.settings.cwd)
    for name, value in secrets.items():
        stored = seen_by_service.raw(name)
        if stored is None:
            path = runtime.settings.save(name, value)
            runtime.emit(Notice(f"Saved {name} in {path}, since only this shell had it."))
        elif stored != value.strip():
            text = f"The service will use {name} from {seen_by_service.origin(name)}."
            runtime.emit(Notice(text, "warning"))


def _write_and_start(manager: managers.Manager, text: str) -> None:
    """If the service cannot be started, leave the file as it was."""
    before = manager.file.read_bytes() if manager.file.exists() else None
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    files.write_atomic(manager.file, text)
    try:
        manager.start()
    except ChimeraError:
        if before is None:
            with suppress(ChimeraError):
                manager.stop()
            manager.file.unlink()
        else:
            files.write_atomic(manager.file, before)
        raise
