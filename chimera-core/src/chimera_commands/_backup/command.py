"""`chimera backup`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Annotated

import typer

from chimera import blocking, cli, shell
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_commands._backup import create as creating
from chimera_commands._backup import unpack
from chimera_commands._backup.restore import Restore

command = typer.Typer(help="Move everything stored to another machine.", no_args_is_help=True)

_Path = Annotated[Path, typer.Argument(help="The backup, a .tar.gz file.")]
_MOST_NAMES = 20


@command.command()
def create(
    path: _Path,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", "--force", help="Replace a file that is at PATH.")
    ] = False,
    as_json: cli.Json = False,
) -> None:
    """Write this home, its snapshots, your profile and your settings to one file, without keys."""

    async def main(runtime: Runtime) -> Outcome:
        target = path.expanduser().resolve()
        if target.is_dir():
            target /= time.strftime("chimera-%Y%m%d-%H%M%S.tar.gz")
        if target.exists() and not overwrite:
            raise UsageError(f"{target} exists. Choose another name, or add --overwrite.")
        if runtime.settings.raw("CHIMERA_DATABASE_URL"):
            text = "What lies in PostgreSQL is not in this backup. Copy it with pg_dump."
            runtime.emit(Notice(text, "warning"))
        manifest = await blocking.in_thread(lambda: creating.create(runtime, target))
        count, left_out = len(manifest["files"]), manifest["left_out"]
        lines = [f"Wrote {target}: {count:,} files, {target.stat().st_size:,} bytes."]
        lines += _listed("Left out:", left_out)
        data = {"path": str(target), "files": count, "left_out": left_out}
        return Outcome(True, "\n".join(lines), data=data)

    cli.execute(main, as_json=as_json)


@command.command()
def restore(
    path: _Path,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", "--force", help="Replace what differs, keeping a copy.")
    ] = False,
    keep_existing: Annotated[
        bool, typer.Option("--keep-existing", help="Restore only what is not here.")
    ] = False,
    as_json: cli.Json = False,
) -> None:
    """Put a backup in place. If anything here differs from it, nothing changes unless you say."""
    if overwrite and keep_existing:
        raise UsageError("Give --overwrite or --keep-existing, not both.")

    def work(runtime: Runtime) -> Outcome:
        with shell.scratch("restore") as folder:
            manifest = unpack.unpack(path.expanduser(), folder)
            if manifest["folder"] != str(runtime.settings.cwd):
                unpack.move(folder, manifest["folder"], str(runtime.settings.cwd))
            plan = Restore(runtime, folder, list(manifest["files"]))
            clashes = [plan.shown(name) for name in plan.clashes]
            if clashes and not (overwrite or keep_existing):
                reason = "Nothing was changed. Add --keep-existing or --overwrite."
                listing = "\n".join(_listed("These differ from the backup:", clashes))
                return Outcome(False, listing, reason=reason, data={"clashes": clashes})
            plan.apply(overwrite=overwrite)
        count = len(plan.new) + (len(clashes) if overwrite else 0)
        lines = [f"Restored {count:,} files and settings from {manifest['created']}."]
        title = f"Replaced, with copies in {plan.aside}:" if overwrite else "Kept as they were:"
        lines += _listed(title, clashes)
        lines += _listed("Not in the backup, so set or log in again:", manifest["left_out"])
        data = {"restored": count, "clashes": clashes, "left_out": manifest["left_out"]}
        return Outcome(True, "\n".join(lines), data=data)

    async def main(runtime: Runtime) -> Outcome:
        return await blocking.in_thread(lambda: work(runtime), grace=None)

    cli.execute(main, as_json=as_json)


def _listed(title: str, names: list[str]) -> list[str]:
    lines = [f"  {name}" for name in names[:_MOST_NAMES]]
    if len(names) > _MOST_NAMES:
        lines.append(f"  and {len(names) - _MOST_NAMES:,} more")
    return [title, *lines] if lines else []
