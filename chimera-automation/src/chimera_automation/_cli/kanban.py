"""`chimera kanban`."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_automation import _board, _database, _presence, _runs
from chimera_automation._cli import foreground
from chimera_automation._runs import Run, State

app = typer.Typer(help="Keep a board of cards, and run them.", no_args_is_help=True)

_Id = Annotated[str, typer.Argument(help="A card's number.")]
_Lane = Annotated[str, typer.Option(help="solve, crew, lifecycle, or an agent that `meta` saved.")]


@app.command()
def add(
    title: Annotated[str, typer.Argument(help="What the card is for.")],
    action: Annotated[
        str, typer.Option("--action", "-a", help="The task; by default, the title.")
    ] = "",
    lane: _Lane = "solve",
    verify: Annotated[str, typer.Option(help="A command that must pass.")] = "",
    as_json: cli.Json = False,
) -> None:
    """Add a card to the backlog."""
    card = {"title": title, "action": action, "lane": lane, "verify": verify}
    cli.execute(lambda runtime: runtime.invoke("kanban_add", card), as_json=as_json)


@app.command()
def board(as_json: cli.Json = False) -> None:
    """Show the cards by column."""

    async def main(runtime: Runtime) -> Outcome:
        data = (await runtime.invoke("kanban_board", {})).data
        lines = []
        for column in data["columns"]:
            cards = [card for card in data["cards"] if card["column"] == column]
            lines.append(f"{column} ({len(cards)})")
            for card in cards:
                lines.append(
                    f"  {card['id']}  {cli.one_line(card['title'], 100)}  [{card['lane']}]"
                )
                for line in card["reason"].splitlines()[:8]:
                    lines.append(f"      {cli.one_line(line, 400)}")
        return Outcome(True, "\n".join(lines), data=data)

    cli.execute(main, as_json=as_json)


@app.command()
def move(
    id: _Id,
    column: Annotated[str, typer.Argument(help="backlog, doing, review or done.")],
    as_json: cli.Json = False,
) -> None:
    """Move a card, and stop any work on it."""
    arguments = {"id": id, "column": column}
    cli.execute(lambda runtime: runtime.invoke("kanban_move", arguments), as_json=as_json)


@app.command()
def rm(id: _Id, as_json: cli.Json = False) -> None:
    """Delete a card, and stop any work on it."""

    async def main(runtime: Runtime) -> Outcome:
        card = _board.remove(_database.of(runtime), id)
        return Outcome(True, f"Removed card {card.id}: {card.title}")

    cli.execute(main, as_json=as_json)


@app.command()
def run(
    workspace: cli.Workspace = Path(),
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, max=64, help="Cards at once.")] = 1,
    queue: Annotated[bool, typer.Option("--queue", help="Leave the cards to the workers.")] = False,
    model: cli.Model = "",
    max_usd: cli.MaxUsd = None,
    write_region: cli.WriteRegion = "",
    as_json: cli.Json = False,
) -> None:
    """Work the backlog, each card in its own copy of the workspace."""

    async def main(runtime: Runtime) -> Outcome:
        _presence.require_trust(runtime)
        _presence.release_dead(runtime, _database.of(runtime).now())
        cards = _board.waiting(_database.of(runtime))
        if not cards:
            return Outcome(True, "The backlog is empty.", data={"cards": []})
        options = {"model": model, **foreground.inherited(runtime)}
        if queue:
            return _queue(runtime, cards, options)
        if not model and any(card.lane in ("solve", "crew", "lifecycle") for card in cards):
            await runtime.default_model()  # Without one, every card would fail alike.
        return _summary(runtime, await _work(runtime, _runs_of(runtime, cards, options), jobs))

    cli.execute(
        main,
        workspace=workspace,
        max_usd=max_usd,
        as_json=as_json,
        write_region=write_region,
        narrated=True,
    )


@app.command()
def learn(
    least: Annotated[int, typer.Option("--min", min=2, help="How often a task must recur.")] = 3,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Add them without asking.")] = False,
    lane: _Lane = "solve",
    as_json: cli.Json = False,
) -> None:
    """Make a card of each task that recurs in your turns and solves, and has none."""

    async def main(runtime: Runtime) -> Outcome:
        from chimera_automation import _lanes, _learning

        db, lines, proposals = _database.of(runtime), [], []
        await _lanes.check(runtime, lane, "")

        def is_new(task: str) -> bool:
            return not _learning.is_among(task, (card.action for card in _board.cards(db)))

        def add_once(task: str, verify: str) -> bool:
            title = cli.one_line(task, 100)
            return db.atomically(
                lambda: is_new(task) and bool(_board.add(db, title, task, lane, verify))
            )

        for found in await _learning.recurring(runtime, least):
            if is_new(task := found["task"]):
                line = f"{cli.one_line(task, 100)} ({found['count']} times)"
                wanted = foreground.confirmed(f"Add {line}?", yes)
                added = wanted and add_once(task, found.get("verify") or "")
                lines.append(f"{'Added' if added else 'Proposed'}: {line}")
                proposals.append({"task": task, "count": found["count"], "added": added})
        if lines and not any(proposal["added"] for proposal in proposals):
            lines.append("Nothing was added. --yes adds them all.")
        text = "\n".join(lines) or f"No task without a card has recurred {least} times."
        return Outcome(True, text, data={"proposals": proposals})

    cli.execute(main, as_json=as_json)


def _runs_of(
    runtime: Runtime, cards: list[_board.Card], options: Mapping[str, Any]
) -> Iterator[Run]:
    db, workspace = _database.of(runtime), str(runtime.workspace)
    return filter(None, (_board.run_of(db, card.id, workspace, options) for card in cards))


def _queue(runtime: Runtime, cards: list[_board.Card], options: dict[str, Any]) -> Outcome:
    if options["max_usd"] is not None:  # Workers share no running total but the day's.
        options["max_usd"] /= len(cards)
    db = _database.of(runtime)
    paused = (run for run in _runs_of(runtime, cards, options) if run.state is State.PAUSED)
    queued = [int(run.subject) for run in paused if _runs.move(db, run, State.NEW)]
    foreground.warn_without_worker(runtime)
    return Outcome(True, f"Cards queued: {len(queued)}.", data={"queued": queued})


async def _work(runtime: Runtime, runs: Iterator[Run], jobs: int) -> list[Run]:
    from chimera_automation._engine import Engine, notice_of

    ended = []
    # Several cards' streams at once could not be read.
    view = runtime.derive(quiet=jobs > 1)

    async def one_after_another(engine: Engine) -> None:
        for run in runs:
            runtime.emit(Notice(f"▶ {run.title}"))
            after = await engine.run(run, view)
            if after.state is not State.RUNNING:  # Else another process got to it first.
                ended.append(after)
                runtime.emit(notice_of(after))

    async with Engine(runtime) as engine:
        await asyncio.gather(*(one_after_another(engine) for _ in range(jobs)))
    return ended


def _summary(runtime: Runtime, runs: list[Run]) -> Outcome:
    ids = {run.id for run in runs}
    cards = [card.to_dict() for card in _board.cards(_database.of(runtime)) if card.run in ids]
    states = [run.state for run in runs]
    done, parked = states.count(State.DONE), states.count(State.PARKED)
    failed = states.count(State.FAILED) + states.count(State.DENIED)
    reason = "Parked cards wait for `chimera approvals`." if parked else ""
    text = f"{done} done, {failed + parked} in review."
    return Outcome(not failed + parked, text, reason=reason, data={"cards": cards})
