"""`chimera audit`."""

from __future__ import annotations

import json
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.runtime import Runtime
from chimera_guard import _audit


def command(
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=0, help="How many of the newest; 0 for all.")
    ] = 50,
    flagged: Annotated[
        bool, typer.Option("--flagged", help="Leave out calls that no check objected to.")
    ] = False,
    tool: Annotated[str | None, typer.Option(help="Only this tool's calls.")] = None,
    thread: Annotated[str | None, typer.Option(help="Only this thread's calls.")] = None,
    as_json: cli.Json = False,
) -> None:
    """Read the log of what governance decided, oldest first."""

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
    time = datetime.fromisoformat(entry["time"]).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    details = [cli.one_line(json.dumps(entry["arguments"], ensure_ascii=False), 100)]
    if entry["reason"]:
        details.append(f"{entry['check']}: {entry['reason']}")
    if entry["answer"]:
        details.append(f"answer: {entry['answer']}")
    if entry.get("result", {}).get("status") == "error":
        details.append(f"failed: {entry['result']['reason']}")
    return [time, entry["level"], entry["outcome"], entry["tool"], " · ".join(details)]
