"""`chimera audit`."""

from __future__ import annotations

import sys
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from chimera import cli, files
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera_guard import _audit, _story, _story_page, _story_text


def command(
    file: Annotated[
        Path | None, typer.Argument(help="Where --html writes the page.", show_default=False)
    ] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=0, help="How many of the newest; 0 for all.")
    ] = 50,
    flagged: Annotated[
        bool, typer.Option("--flagged", help="Leave out calls that no check objected to.")
    ] = False,
    tool: Annotated[str | None, typer.Option(help="Only this tool's calls.")] = None,
    thread: Annotated[str | None, typer.Option(help="Only this thread's calls.")] = None,
    runs: Annotated[bool, typer.Option("--runs", help="List the runs instead.")] = False,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="Tell one run's story. `last` is the newest.")
    ] = None,
    html: Annotated[
        bool, typer.Option("--html", help="Write the story as one page, to FILE or to a pipe.")
    ] = False,
    as_json: cli.Json = False,
) -> None:
    """Read the log of what governance decided, oldest first."""
    if file and not html:
        raise UsageError(f"What is {file}? Give a run as --run ID, and a page as --html FILE.")
    if html and run is None:
        raise UsageError("--html writes one run's page. Add --run ID, or --run last.")
    if run is not None and (runs or flagged or tool or thread):
        raise UsageError("--run tells all of one run, so it takes no filter.")
    if run is not None:
        if html and not file and (as_json or sys.stdout.isatty()):
            file = Path()
        cli.execute(partial(_tell, typed=run, html=html, file=file), as_json=as_json)
        return
    if runs:
        cli.execute(partial(_list_runs, thread=thread, limit=limit), as_json=as_json)
        return

    def wanted(entry: dict[str, Any]) -> bool:
        if flagged and entry["level"] == "ALLOW":
            return False
        return tool in (None, entry["tool"]) and thread in (None, entry["thread"])

    async def main(runtime: Runtime) -> Outcome:
        home = runtime.settings.home
        newest_first = filter(wanted, _audit.decisions(home))
        entries = list(islice(newest_first, limit or None))
        entries.reverse()
        lines = cli.table([_row(entry) for entry in entries])
        empty = f"No such decisions in {home / _audit.FILE_NAME}."
        return Outcome(True, lines or empty, data={"decisions": entries})

    cli.execute(main, as_json=as_json)


def _row(entry: dict[str, Any]) -> list[str]:
    time, details = _story_text.moment(entry["time"]), _story_text.details(entry)
    return [time, entry["level"], entry["outcome"], entry["tool"], details]


async def _list_runs(runtime: Runtime, *, thread: str | None, limit: int) -> Outcome:
    found = [run for run in _story.runs(runtime) if thread in (None, run["thread"])][-limit:]
    rows = []
    for run in found:
        started = _story_text.moment(run["started"])
        rows.append(
            [started, run["run_id"], run["command"] or "", run["cost"], run["thread"] or ""]
        )
    empty = f"No such runs in {runtime.settings.home}."
    return Outcome(True, cli.table(rows) or empty, data={"runs": found})


async def _tell(runtime: Runtime, *, typed: str, html: bool, file: Path | None) -> Outcome:
    story = await _story.tell(runtime, typed)
    if not html:
        return Outcome(True, _story_text.text(story), data=asdict(story))
    page = _story_page.page(story)
    if file is None:
        return Outcome(True, page)
    path = file.expanduser()
    if path.is_dir():
        path /= f"run-{story.run_id}.html"
    files.write_atomic(path.resolve(), page.encode(errors="backslashreplace"), mode=0o666)
    return Outcome(True, f"Wrote {path}.", data={"run_id": story.run_id, "path": str(path)})
