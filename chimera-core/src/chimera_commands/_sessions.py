"""`chimera sessions`."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.conversation import Conversation, delete_thread
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera.threads import StoredThread, thread_store


def command(
    delete: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Remove a thread, with its history rows and snapshots."),
    ] = None,
    as_json: cli.Json = False,
) -> None:
    """List the threads, newest first, or delete one."""

    async def main(runtime: Runtime) -> Outcome:
        if delete is not None:
            await delete_thread(runtime, delete)
            return Outcome(True, f"Deleted thread {delete}.", data={"deleted": delete})
        found = [await _summary(runtime, t) async for t in thread_store(runtime).threads()]
        return Outcome(True, _table(found), data={"threads": found})

    cli.execute(main, as_json=as_json)


def _table(threads: list[dict[str, Any]]) -> str:
    if not threads:
        return "There are no threads yet. `chimera chat` starts one."
    rows = [("ID", "UPDATED", "TURNS", "COST", "FIRST MESSAGE")]
    for thread in threads:
        updated = f"{datetime.fromisoformat(thread['updated']):%Y-%m-%d %H:%M}"
        rows.append((thread["id"], updated, thread["turns"], thread["cost"], thread["title"]))
    return cli.table(rows)


async def _summary(runtime: Runtime, stored: StoredThread) -> dict[str, Any]:
    updated = datetime.fromtimestamp(stored.updated).astimezone().isoformat(timespec="seconds")
    summary = {"id": stored.id, "updated": updated, "scope": stored.first.get("scope")}
    try:
        conversation = await Conversation.open(runtime, stored.id)
    except UsageError as error:  # One thread from a later release must not hide the others.
        return {**summary, "turns": 0, "cost": "unavailable", "title": str(error)}
    turns = conversation.turns
    title = cli.one_line(turns[0].typed, 60) if turns else ""
    return {**summary, "turns": len(turns), "cost": conversation.cost.cost, "title": title}
