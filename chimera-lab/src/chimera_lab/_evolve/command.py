"""`chimera evolve`."""

from __future__ import annotations

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera.settings import items
from chimera_lab import _options, _output
from chimera_lab._evolve import export as exporting
from chimera_lab._evolve import trajectories

evolve = typer.Typer(help="Export training data, and tune the agent.", no_args_is_help=True)


class Format(StrEnum):
    SFT = "sft"
    DPO = "dpo"


_Format = Annotated[Format, typer.Option(help="sft: successes. dpo: a success and a failure.")]


def _share(text: str) -> float:
    try:
        return _options.share(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


@evolve.command()
def status(as_json: cli.Json = False) -> None:
    """Say whether there is enough to train on."""

    async def main(runtime: Runtime) -> Outcome:
        return exporting.status(runtime)

    cli.execute(main, as_json=as_json)


@evolve.command()
def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    format: _Format = Format.SFT,
    min_steps: Annotated[int, typer.Option(min=0, help="The fewest tool steps in a success.")] = 0,
    diverse: Annotated[bool, typer.Option("--diverse", help="One example for each task.")] = False,
    min_process: Annotated[
        float | None,
        typer.Option(parser=_share, metavar="P", help="The share of steps that must have worked."),
    ] = None,
    as_json: cli.Json = False,
) -> None:
    """Write verified work in TRL's conversational formats."""

    async def main(runtime: Runtime) -> Outcome:
        if out.resolve() == runtime.settings.home / trajectories.FILE:
            raise UsageError(f"{out} is the log itself. Choose another --out.")
        share = runtime.settings[_options.MIN_PROCESS] if min_process is None else min_process
        wanted = exporting.Filter(min_steps=min_steps, min_process=share, diverse=diverse)
        build = exporting.sft if format is Format.SFT else exporting.dpo
        rows = runtime.settings.redact_all(build(list(trajectories.read(runtime)), wanted))
        data = {"format": format, "rows": len(rows), "path": str(out)}
        if not rows:
            needed = "a verified solve" + " and a failure of the same task" * (format is Format.DPO)
            reason = f"Nothing to export: a row needs {needed}, within the filters."
            return Outcome(False, reason=f"{reason} See `chimera evolve status`.", data=data)
        _output.write(out, "".join(json.dumps(row) + "\n" for row in rows), mode=0o600)
        count = f"{len(rows)} {format.upper()} row{'s' * (len(rows) != 1)}"
        return Outcome(True, f"Wrote {count} to {out}.", data=data)

    cli.execute(main, as_json=as_json)


@evolve.command()
def recipe(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    format: _Format = Format.SFT,
    base_model: Annotated[
        str, typer.Option(help="The model to adapt: a name on the hub, or a folder.")
    ] = "HuggingFaceTB/SmolLM2-135M-Instruct",
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
    as_json: cli.Json = False,
) -> None:
    """Write a LoRA train.py, a README and requirements. Chimera itself never trains."""
    from chimera_lab._evolve.recipe import write

    async def main(runtime: Runtime) -> Outcome:
        paths = [str(path) for path in write(out, format, base_model, force=force)]
        text = f"Wrote {', '.join(paths)}. The README says how to run it."
        return Outcome(True, text, data={"files": paths})

    cli.execute(main, as_json=as_json)


@evolve.command()
def tune(
    rounds: Annotated[int, typer.Option(min=1, help="A round keeps one change at most.")] = 2,
    tasks: Annotated[
        str, typer.Option(metavar="SUITE|FILE", help="The scenarios; every third is held out.")
    ] = "everyday",
    limit: Annotated[int | None, typer.Option(min=1, help="Use only the first scenarios.")] = None,
    model: cli.Model = "",
    models: Annotated[
        str, typer.Option(help="Other models to try, separated by commas.", show_default=False)
    ] = "",
    fuse: Annotated[
        bool, typer.Option("--fuse", help="Tune the agent under fusion, and so its panel.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Search, but save nothing.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last tuning.")] = False,
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Search the agent's spec, and keep a change only if no held-out scenario regresses."""
    from chimera_lab import _suites
    from chimera_lab._evolve import spec
    from chimera_lab._evolve.tune import Tuner

    if undo and dry_run:
        raise UsageError("--undo cannot go with --dry-run.")

    async def main(runtime: Runtime) -> Outcome:
        if undo:
            return spec.undo(runtime)
        tuner = Tuner(runtime, _suites.stateful(tasks, limit), items(models))
        start = await spec.Spec.current(runtime, model, fuse=fuse)
        return await tuner.run(start, rounds, apply=not dry_run)

    cli.execute(main, max_usd=max_usd, as_json=as_json)
