"""`chimera revert`: take back changes that a revert kept because their author is unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from chimera import blocking, cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime

if TYPE_CHECKING:
    from chimera.snapshots import Journal


def command(
    id: Annotated[str, typer.Argument(help="The id from the message that listed the changes.")],
    paths: Annotated[
        list[str] | None,
        typer.Argument(help="Only these files or folders, relative to the workspace."),
    ] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show the changes, and keep them.")] = False,
    as_json: cli.Json = False,
) -> None:
    """Revert changes that were kept because their author is unknown."""

    def work(runtime: Runtime) -> Outcome:
        from chimera.snapshots import SnapshotError, Snapshots

        try:
            journal = Snapshots.of(runtime).open(id)
        except SnapshotError:
            raise UsageError(
                f"Nothing has the id {id}. Run this in the folder where Chimera was started."
            ) from None
        chosen = _chosen(journal, paths or [])
        if diff:
            text = runtime.settings.redact(journal.diff(chosen))
            return Outcome(True, text or "There is no change to show.", data={"paths": chosen})
        return _restore(journal, chosen)

    async def main(runtime: Runtime) -> Outcome:
        return await blocking.in_thread(lambda: work(runtime), grace=None)

    cli.execute(main, as_json=as_json)


def _chosen(journal: Journal, names: list[str]) -> list[str]:
    standing = journal.standing
    if not names:
        return standing
    chosen = []
    for name in names:
        prefix = name.removeprefix("./").rstrip("/") + "/"
        beneath = [path for path in standing if f"{path}/".startswith(prefix)]
        if not beneath:
            raise UsageError(f"{name} is not among the changes that {journal.id} kept.")
        chosen += beneath
    return chosen


def _restore(journal: Journal, paths: list[str]) -> Outcome:
    from chimera.snapshots import Change

    restored = journal.restore(paths)
    shown = [path for path in restored.paths if not Change(path, "modified").incidental]
    lines = []
    if restored.paths:
        lines += [f"Reverted {', '.join(shown or restored.paths[:5])}.", restored.advice]
    if restored.kept:
        lines.append(f"Changed since, and left alone: {', '.join(restored.kept)}.")
    if restored.lost:
        lines.append(f"Too large or not writable: {', '.join(restored.lost)}.")
    data = {"restored": restored.paths, "kept": restored.kept, "lost": restored.lost}
    return Outcome(not restored.lost, "\n".join(lines) or "Nothing is left to revert.", data=data)
