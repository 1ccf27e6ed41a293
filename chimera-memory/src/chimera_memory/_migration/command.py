"""`chimera migrate`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from chimera import cli, files
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera_memory._migration import hermes, openclaw
from chimera_memory._migration.merging import Merger
from chimera_memory._migration.source import Line, Source

_ACTIONS = ("ADD", "UPDATE", "NOOP", "SKIP")
_PREVIEW = "This is a preview, and nothing was written. Add --apply to import."


def migrate(
    origin: Annotated[Literal["hermes", "openclaw"], typer.Argument(help="The other agent.")],
    path: Annotated[
        Path | None, typer.Argument(help="Its home. By default, where it usually is.")
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Import, instead of previewing.")] = False,
    secrets: Annotated[
        bool, typer.Option("--with-secrets", help="Also copy keys and tokens to your own .env.")
    ] = False,
    agent: Annotated[
        str, typer.Option(help="Which of OpenClaw's agents to import.", show_default=False)
    ] = "",
    as_json: cli.Json = False,
) -> None:
    """Import models, persona, skills, MCP servers, cron jobs and memory from another agent."""
    reader = hermes if origin == "hermes" else openclaw

    async def main(runtime: Runtime) -> Outcome:
        settings = runtime.settings
        root = (path or reader.default_home(settings.environ)).expanduser().resolve()
        if not any((root / name).exists() for name in reader.MARKS):
            raise UsageError(
                f"{root} is not a home of {origin}. Give the folder that has {reader.MARKS[0]}."
            )
        if apply and settings.home.is_relative_to(root):
            raise UsageError(f"Chimera's home would be inside {root}. Run this in another folder.")
        source = Source(root, settings)
        reader.read(source, agent)
        source.sort_variables()
        with files.locked(runtime.home / "migration") if apply else nullcontext():
            lines = await Merger(runtime, source, apply=apply, secrets=secrets).run()
        counts = {action: sum(line.action == action for line in lines) for action in _ACTIONS}
        data = {"applied": apply, "counts": counts, "items": [line._asdict() for line in lines]}
        total = ", ".join(f"{count} {action}" for action, count in counts.items())
        closing = _next_steps(runtime, lines) if apply else [_PREVIEW]
        return Outcome(True, "\n".join([*map(_shown, lines), "", total, *closing]), data=data)

    cli.execute(main, as_json=as_json)


def _shown(line: Line) -> str:
    skipped = line.action == "SKIP"
    name = cli.one_line(line.name, 90 if line.kind == "memory" else 2000)
    detail = cli.one_line(line.detail, 300 if skipped or line.kind == "mcp" else 70)
    return f"{line.action:<7}{line.kind:<10}{name}{detail and f'  ({detail})'}"


def _next_steps(runtime: Runtime, lines: Sequence[Line]) -> list[str]:
    added = {line.kind for line in lines if line.action == "ADD"}
    steps = [
        f"Chimera's home is {runtime.home}.",
        added & {"model", "secret"} and f"Settings went to {runtime.settings.config_dir / '.env'}.",
        "mcp" in added and "CHIMERA_MCP_AUTOLOAD=1 mounts the MCP servers.",
        "cron" in added and "The jobs are disabled. `chimera cron enable NAME` starts one.",
    ]
    return [step for step in steps if isinstance(step, str)]
