"""`chimera cron`."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from chimera import cli
from chimera.contracts import ContextSource, Outcome
from chimera.database import Database
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera.spending import dollars
from chimera_automation import (
    _command_line,
    _cron,
    _database,
    _learning,
    _moments,
    _presence,
    _runs,
    _schedule,
)
from chimera_automation._cli import foreground
from chimera_automation._cron import CronJob
from chimera_automation._runs import State

app = typer.Typer(help="Schedule jobs. `chimera worker` runs them.", no_args_is_help=True)

_Job = Annotated[str, typer.Argument(help="A job's name or id.")]


def _text(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="What to call the job.")],
    schedule: Annotated[
        str, typer.Argument(help='A cron expression, such as "0 9 * * 1-5". None with --at.')
    ],
    action: Annotated[
        str | None, typer.Argument(help="A `chimera …` command line, or a task.")
    ] = None,
    webhook: Annotated[bool, typer.Option("--webhook", help="SCHEDULE is a hook's name.")] = False,
    timezone: Annotated[
        str, _text("By default, this machine's, or with --at your profile's.", "--timezone", "--tz")
    ] = "",
    verify: Annotated[str, _text("A command that must pass after each run.")] = "",
    secret: Annotated[str, _text("The hook's signing secret, or env:NAME to read it.")] = "",
    deliver: Annotated[str, _text("Send each result to a chat.", metavar="PLATFORM:CHAT")] = "",
    workspace: cli.Workspace = Path(),
    model: cli.Model = "",
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
    at: Annotated[str, _text("Run once: at an ISO time, at 17:00, or in 2h.", metavar="TIME")] = "",
) -> None:
    """Add a job. It runs in this folder, and --max-usd bounds each run."""
    if at and (action is not None or webhook):
        raise UsageError("--at takes the place of SCHEDULE: cron add NAME --at TIME ACTION")
    if at:
        action = schedule
    if action is None:
        raise UsageError("Give NAME, SCHEDULE and ACTION, or NAME --at TIME ACTION.")
    wanted = CronJob(
        name=name,
        schedule=schedule,
        action=action,
        webhook=webhook,
        timezone=timezone,
        verify=verify.strip(),
        model=model,
        max_usd=max_usd,
        deliver=deliver,
        secret=secret,
    )

    async def main(runtime: Runtime) -> Outcome:
        timed = await _once(runtime, wanted, at) if at else wanted
        job, new = _cron.add(runtime, timed)
        foreground.warn_without_worker(runtime)
        text = f"{'Added' if new else 'Already there:'} {job.name} ({job.id}). {_next(job)}"
        return Outcome(True, text, data={"action": "ADD" if new else "NOOP", "id": job.id})

    cli.execute(main, workspace=workspace, as_json=as_json)


@app.command("list")
def list_(as_json: cli.Json = False) -> None:
    """Show each job with its next run and last result."""

    async def main(runtime: Runtime) -> Outcome:
        _presence.release_dead(runtime)
        data = (await runtime.invoke("cron_list", {})).data
        if any(job["enabled"] for job in data["jobs"]):
            foreground.warn_without_worker(runtime)
        rows = [("ID", "NAME", "SCHEDULE", "NEXT", "LAST", "ACTION"), *map(_row, data["jobs"])]
        text = cli.table(rows) if data["jobs"] else "No jobs. Add one with `chimera cron add`."
        if notes := [job for job in data["jobs"] if job["last"] and job["last"]["reason"]]:
            text += "\n" + "".join(
                f"\n{job['name']}: {cli.one_line(job['last']['reason'], 200)}" for job in notes
            )
        return Outcome(True, text, data=data)

    cli.execute(main, as_json=as_json)


@app.command()
def remove(job: _Job, as_json: cli.Json = False) -> None:
    """Delete a job, and stop its runs."""

    def change(db: Database, found: CronJob) -> str:
        _cron.remove(db, found)
        return f"Removed {found.name}."

    _change(job, change, as_json)


@app.command()
def enable(job: _Job, as_json: cli.Json = False) -> None:
    """Switch a job on, from its next slot."""
    _change(job, lambda db, j: f"Enabled {j.name}. {_next(_cron.switch(db, j, True))}", as_json)


@app.command()
def disable(job: _Job, as_json: cli.Json = False) -> None:
    """Switch a job off. A run that has begun goes on."""
    _change(job, lambda db, j: f"Disabled {_cron.switch(db, j, False).name}.", as_json)


@app.command()
def run(job: _Job, as_json: cli.Json = False) -> None:
    """Run a job here and now. Its schedule stays as it is."""

    async def main(runtime: Runtime) -> Outcome:
        _presence.require_trust(runtime)
        _presence.release_dead(runtime)
        db = _database.of(runtime)
        found = _cron.find(db, job)
        if not found.model and _command_line.arguments_of(found.action) is None:
            await runtime.default_model()
        paused = [r for r in _runs.unfinished(db, "cron", found.id) if r.state is State.PAUSED]
        run = paused[-1] if paused else _cron.new_run(db, found, "by hand", State.PAUSED)
        return await foreground.go_on(runtime, run)

    cli.execute(main, as_json=as_json, narrated=True)


@app.command()
def logs(
    job: _Job,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many runs.")] = 5,
    as_json: cli.Json = False,
) -> None:
    """Show what a job's latest runs did and said, oldest first."""

    async def main(runtime: Runtime) -> Outcome:
        db = _database.of(runtime)
        found = _cron.find(db, job)
        runs = []
        for run in reversed(_runs.latest(db, "cron", found.id, min(limit, 100_000))):
            log = [
                line for memo in _runs.memos(db, run.id).values() for line in memo.get("log", ())
            ]
            runs.append({**_cron.run_summary(run, found.timezone), "log": log})
        text = "\n\n".join(map(_entry, runs)) or f"{found.name} has not run yet."
        return Outcome(True, text, data={"runs": runs})

    cli.execute(main, as_json=as_json)


@app.command()
def learn(
    least: Annotated[int, typer.Option("--min", min=2, help="How often a task must recur.")] = 3,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Add them without asking.")] = False,
    as_json: cli.Json = False,
) -> None:
    """Propose jobs from the tasks that recur in your turns and solves."""

    async def main(runtime: Runtime) -> Outcome:
        lines, proposals = [], []
        for job, count in await _learning.proposed_jobs(runtime, least):
            line = f'{job.name}  "{job.schedule}"  {cli.one_line(job.action, 100)} ({count} times)'
            added = foreground.confirmed(f"Add {line}?", yes) and _cron.add(runtime, job)[1]
            lines.append(f"{'Added' if added else 'Proposed'} {line}")
            fields = {key: getattr(job, key) for key in ("name", "schedule", "action", "verify")}
            proposals.append({**fields, "count": count, "added": added})
        if any(proposal["added"] for proposal in proposals):
            foreground.warn_without_worker(runtime)
        elif lines:
            lines.append("Nothing was added. --yes adds them all.")
        text = "\n".join(lines) or f"No task without a job has recurred {least} times."
        return Outcome(True, text, data={"proposals": proposals})

    cli.execute(main, as_json=as_json)


async def _once(runtime: Runtime, job: CronJob, at: str) -> CronJob:
    """Give a job its one moment, read on the person's own clock, as a reminder's is."""
    if not job.timezone and (profile := runtime.all(ContextSource).get("profile")):
        await profile.gather(runtime, "", "turn")  # This sets `runtime.time_zone`.
    zone = _schedule.zone_name(job.timezone or runtime.time_zone)
    return replace(job, schedule=_moments.schedule_at(at, zone, time.time()), timezone=zone)


def _change(job: str, change: Callable[[Database, CronJob], str], as_json: bool) -> None:
    async def main(runtime: Runtime) -> Outcome:
        db = _database.of(runtime)
        return Outcome(True, change(db, _cron.find(db, job)))

    cli.execute(main, as_json=as_json)


def _next(job: CronJob) -> str:
    if not job.enabled:
        return "It is disabled."
    if job.webhook:
        return f"It runs on POST /webhook/{job.schedule}, under `chimera serve`."
    if job.due is None:
        return "Its time has passed."
    return f"Next run: {_schedule.show(job.due, job.timezone)} ({job.timezone})."


def _row(job: dict[str, Any]) -> tuple[str, ...]:
    last = job["last"]
    result = f"{last['state']} {last['time']}" if last else "never"
    schedule = f"webhook {job['schedule']}" if job["webhook"] else job["schedule"]
    upcoming = job["next"] or ("on delivery" if job["webhook"] else "none")
    if not job["enabled"]:
        upcoming = "disabled"
    return job["id"], job["name"], schedule, upcoming, result, cli.one_line(job["action"], 60)


def _entry(run: dict[str, Any]) -> str:
    cost = f" · {dollars(run['usd'])}" if run["usd"] else ""
    body = [*run["log"], *run["output"].splitlines(), *run["reason"].splitlines()]
    head = f"{run['time']}  {run['state']}  {run['trigger']}{cost}"
    return "\n".join([head, *(f"  {line}" for line in body)])
