"""What other plugins reach by name: migration, the server and the browser app."""

from __future__ import annotations

import asyncio
import importlib
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from chimera import capabilities
from chimera.contracts import Capability, Outcome
from chimera.errors import UsageError
from chimera.text import one_line
from chimera_automation import _approvals, _database

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_Run = Callable[..., Awaitable[Outcome]]
_TEXT = {"type": "string"}
_FLAG = {"type": "boolean"}
_MAX_BODY_CHARACTERS = 100_000

CAPABILITIES: list[Capability] = []


class _Offered(Capability):
    def __init__(self, function: _Run, parameters: Mapping[str, Any]) -> None:
        self.name = function.__name__
        self.description = " ".join((function.__doc__ or "").split())
        self.parameters = parameters
        self._function = function

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        return await self._function(runtime, **arguments)


def _offer(*required: str, **properties: Mapping[str, Any]) -> Callable[[_Run], None]:
    """Offer a function under its own name, with its docstring as the description."""
    shape = {"type": "object", "properties": properties, "required": list(required)}
    schema = {**shape, "additionalProperties": False}
    return lambda function: CAPABILITIES.append(_Offered(function, schema))


def _owner_only(runtime: Runtime, what: str) -> None:
    if runtime.ledger.tainted:  # Later runs would take it for the owner's own words.
        raise UsageError(f"Work that has read untrusted input cannot {what}.")


@_offer(
    *("name", "schedule", "action"),
    **dict.fromkeys(("name", "schedule", "action", "timezone"), _TEXT),
    **dict.fromkeys(("enabled", "dry_run"), _FLAG),
)
async def cron_add(runtime: Runtime, dry_run: bool = False, **fields: Any) -> Outcome:
    """Add a cron job in this workspace. A different job of that name is an error.

    data: action (ADD, or NOOP if the job is there), id. With dry_run nothing is stored.
    """
    from chimera_automation import _cron

    _owner_only(runtime, "add a job")
    job, new = await asyncio.to_thread(_cron.add, runtime, _cron.CronJob(**fields), dry_run=dry_run)
    data = capabilities.CronAddData(action="ADD" if new else "NOOP", id=job.id)
    return Outcome(True, f"{data['action']} {job.name}", data=data)


@_offer()
async def cron_list(runtime: Runtime) -> Outcome:
    """List cron jobs.

    data: workers (how many are running) and jobs, each with id, name, schedule, webhook, signed,
    timezone, action, workspace, verify, model, max_usd, deliver, enabled, next (a time or null)
    and last (null, or id, state, time, trigger, reason, output, usd).
    """
    from chimera_automation import _cron, _presence

    jobs = await asyncio.to_thread(_cron.listing, _database.of(runtime))
    workers = await asyncio.to_thread(_presence.workers, runtime)
    return Outcome(True, data={"jobs": jobs, "workers": len(workers)})


@_offer(jobs={"type": "integer", "minimum": 1})
async def worker(runtime: Runtime, jobs: int | None = None) -> Outcome:
    """Run the scheduler and the queue, `jobs` runs at a time, until cancelled; then drain.

    `jobs` is shared by all workers, and without it their number stays. It emits a Notice as each
    run begins and ends, and raises UsageError in an untrusted home.
    """
    # The import takes most of a second, which a server's event loop cannot spare.
    module = await asyncio.to_thread(importlib.import_module, "chimera_automation._worker")
    await module.serve(runtime, jobs)
    return Outcome(True)


@_offer("hook", hook=_TEXT)
async def webhook_hooks(runtime: Runtime, hook: str) -> Outcome:
    """Look a hook up. It is ok if the hook has an enabled job.

    data: jobs (their names) and secret (null if deliveries are unsigned).
    """
    from chimera_automation import _cron

    where = "webhook = 1 AND enabled = 1 AND schedule = ?"
    jobs = await asyncio.to_thread(_cron.jobs, _database.of(runtime), where, hook)
    if not jobs or not runtime.settings.home_trusted:
        data = capabilities.HookData(jobs=[], secret=None)
        return Outcome(False, reason="no job has this hook", data=data)
    secret = jobs[0].secret or None
    if secret and secret.startswith("env:"):
        variable = secret.removeprefix("env:")
        if not (secret := runtime.settings.raw(variable)):
            raise UsageError(f"The hook {hook} takes its secret from {variable}, which is not set.")
    return Outcome(True, data=capabilities.HookData(jobs=[job.name for job in jobs], secret=secret))


@_offer("hook", "body", **dict.fromkeys(("hook", "body", "delivery", "content_type"), _TEXT))
async def webhook_deliver(
    runtime: Runtime, hook: str, body: str, delivery: str = "", content_type: str = ""
) -> Outcome:
    """Store a delivery for each of the hook's jobs, and return without waiting for them.

    A `delivery` id that came in the last 30 days runs nothing; without one, each call runs. The
    body reaches a job fenced, and taints it. data: jobs (their names) and duplicate.
    """
    from chimera_automation import _cron, _presence

    _presence.require_trust(runtime)
    body = runtime.settings.redact(body)
    if len(body) > _MAX_BODY_CHARACTERS:
        body = f"{body[:_MAX_BODY_CHARACTERS]}\n… cut at {_MAX_BODY_CHARACTERS:,} characters"
    kind = one_line(content_type, 100) or "no content type"
    data = f"A delivery to the webhook {hook} ({kind}):\n{body}"
    db, id = _database.of(runtime), delivery or os.urandom(8).hex()
    names, new = await asyncio.to_thread(_cron.deliver, db, hook, id, data)
    result = capabilities.DeliveryData(jobs=names, duplicate=bool(names) and not new)
    return Outcome(bool(names), reason="" if names else "no job has this hook", data=result)


@_offer()
async def kanban_board(runtime: Runtime) -> Outcome:
    """List the board.

    data: columns (their names, in order) and cards, each with id, title, action, lane, verify,
    column, reason, output, project, run and denied, and after a solve its status and evidence.
    """
    from chimera_automation import _board

    found = await asyncio.to_thread(_board.current, runtime)
    verdicts = await asyncio.to_thread(_board.verdicts, _database.of(runtime))
    cards = [{**card.to_dict(), **verdicts.get(card.id, {})} for card in found]
    return Outcome(True, data={"columns": list(_board.COLUMNS), "cards": cards})


@_offer("title", **dict.fromkeys(("title", "action", "lane", "verify"), _TEXT))
async def kanban_add(
    runtime: Runtime, title: str, action: str = "", lane: str = "solve", verify: str = ""
) -> Outcome:
    """Add a card to the backlog. data: card."""
    from chimera_automation import _board, _lanes

    _owner_only(runtime, "add a card")
    await _lanes.check(runtime, lane, verify)
    card = await asyncio.to_thread(_board.add, _database.of(runtime), title, action, lane, verify)
    return Outcome(True, f"Added card {card.id}: {card.title}", data={"card": card.to_dict()})


@_offer("id", "column", id={"type": ["integer", "string"]}, column=_TEXT)
async def kanban_move(runtime: Runtime, id: int | str, column: str) -> Outcome:
    """Move a card, and stop any work on it. data: card."""
    from chimera_automation import _board

    card = await asyncio.to_thread(_board.move, _database.of(runtime), id, column)
    return Outcome(True, f"Card {card.id} is in {card.state}.", data={"card": card.to_dict()})


@_offer()
async def approvals_list(runtime: Runtime) -> Outcome:
    """List the questions of parked jobs.

    data: approvals, each with id, kind (action, repeat, plan or risk), job, run, step, action,
    reason and created (in seconds since the epoch).
    """
    pending = await asyncio.to_thread(_approvals.pending, _database.of(runtime))
    return Outcome(True, data={"approvals": pending})


@_offer("id", "answer", id=_TEXT, answer={"enum": ["approve", "deny", "skip"]})
async def approvals_answer(runtime: Runtime, id: str, answer: _approvals.Decision) -> Outcome:
    """Answer a question, once, and leave its job to the workers.

    `skip` takes an interrupted step (kind repeat) as done. data: run, and workers (how many are
    running; with none the job waits).
    """
    from chimera_automation import _presence

    _owner_only(runtime, "answer a question")
    run = await asyncio.to_thread(_approvals.answer, _database.of(runtime), id, answer)
    workers = await asyncio.to_thread(_presence.workers, runtime)
    return Outcome(True, f"{run.title} goes on.", data={"run": run.id, "workers": len(workers)})
