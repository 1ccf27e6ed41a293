"""`chimera pet`."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli, files
from chimera.contracts import Outcome
from chimera.errors import ChimeraError, UsageError
from chimera.runtime import Runtime
from chimera_pet._pet import Pet

_VERSION = 1

app = typer.Typer(help="Look after a pet. It needs no key.", no_args_is_help=True)


@app.command()
def new(
    name: Annotated[str, typer.Option(help="What to call it.")] = "Chimi",
    force: Annotated[bool, typer.Option("--force", help="Replace the pet you have.")] = False,
    as_json: cli.Json = False,
) -> None:
    """Adopt a pet."""
    if not (name.strip() and name.isprintable() and len(name) <= 40):
        raise UsageError("A pet's name has 1 to 40 printable characters.")

    def adopt(path: Path) -> Pet:
        if path.exists() and not force:
            raise UsageError("You already have a pet. Add --force to replace it.")
        return Pet(name.strip(), seen=time.time())

    _update(adopt, as_json)


@app.command()
def status(as_json: cli.Json = False) -> None:
    """See how it is."""
    _update(_load, as_json)


@app.command()
def feed(as_json: cli.Json = False) -> None:
    """Give it a meal."""
    _update(lambda path: _load(path).fed(), as_json)


@app.command()
def play(as_json: cli.Json = False) -> None:
    """Cheer it up, which tires it."""
    _update(lambda path: _load(path).played(), as_json)


@app.command()
def rest(as_json: cli.Json = False) -> None:
    """Let it sleep."""
    _update(lambda path: _load(path).rested(), as_json)


def _update(change: Callable[[Path], Pet], as_json: bool) -> None:
    async def main(runtime: Runtime) -> Outcome:
        path = runtime.home / "pet.json"
        with files.locked(path):
            pet = change(path)
            files.write_atomic(path, json.dumps({"version": _VERSION, **asdict(pet)}))
        levels = {need: round(getattr(pet, need)) for need in ("fullness", "happiness", "energy")}
        bars = [(need, f"{'█' * round(n / 5):░<20}", n) for need, n in levels.items()]
        data = {"name": pet.name, "mood": pet.mood, **levels}
        return Outcome(True, f"{pet.name} is {pet.mood}.\n{cli.table(bars)}", data=data)

    cli.execute(main, as_json=as_json)


def _load(path: Path) -> Pet:
    if not path.exists():
        raise ChimeraError("You have no pet yet. Run `chimera pet new --name Chimi`.")
    try:
        stored = json.loads(path.read_bytes())
        files.check_version(stored.pop("version"), _VERSION, path)
        return Pet(**stored).at(time.time())
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{path} is damaged. Run `chimera pet new --force`.") from None
