"""A project's run: one verified card for each unmet requirement of a spec."""

from __future__ import annotations

import asyncio
import graphlib
import hashlib
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from chimera import blocking, formats
from chimera.capabilities import DRIFT, Requirement, SolveArguments, SolveData
from chimera.database import Database
from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice
from chimera.snapshots import Snapshots
from chimera_automation import _actions, _approvals, _board
from chimera_automation._database import transaction
from chimera_automation._job import Job, Paused, local_path
from chimera_automation._step import Repeat, Result, Step

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_DEMANDS = {
    "defines": "The code must define the symbol {}",
    "contains": "A file must match the regular expression {}",
    "absent": "No file may match the regular expression {}",
    "command": "This command must exit with 0: {}",
}


def digest(spec: Path) -> str:
    return hashlib.sha256(formats.read_text(spec).encode()).hexdigest()


async def requirements(runtime: Runtime, spec: Path, only: Sequence[str] = ()) -> list[Requirement]:
    outcome = await DRIFT.invoke(runtime, {"spec": str(spec), "only": list(only)})
    return list(outcome.data["requirements"])


def plan(found: Sequence[Requirement]) -> list[Requirement]:
    """Return the required items and all that they depend on, each after its dependencies."""
    by_id = {item["id"]: item for item in found}
    sorter = graphlib.TopologicalSorter[str]()
    waiting, seen = [item["id"] for item in found if item["required"]], set()
    for id in waiting:
        if id not in seen:
            seen.add(id)
            sorter.add(id, *by_id[id]["depends_on"])
            waiting += by_id[id]["depends_on"]
    try:
        return [by_id[id] for id in sorter.static_order()]
    except graphlib.CycleError as error:
        raise UsageError(f"These depend on each other: {', '.join(error.args[1])}.") from None


def describe(item: Requirement) -> str:
    demand = _DEMANDS[item["check"]].format(item["target"])
    where = f" (in {item['path']})" if item.get("path") else ""
    return f"{item['text']}\n{demand}{where}" if item.get("text") else f"{demand}{where}"


def drive(job: Job) -> Result:
    planned = job.step("plan", _plan, Repeat.ALWAYS)
    if not planned.ok:
        return planned
    reasons = {}
    for item in planned.data["requirements"]:
        name = f"requirement {item['id']}"
        result = job.step(name, partial(_meet, item), Repeat.IF_CONTAINED, describe(item))
        reasons[item["id"]] = result.reason
        if result.data.get("stop"):
            return result
        enough = job.single_card and job.fresh and result.data.get("card")
        if enough and not job.step(f"after {name}", _holds, Repeat.ALWAYS).ok:
            job.ending = "stopped after one card"
            raise Paused
    held = job.step("check", _holds, Repeat.ALWAYS)
    unmet = [f"{id} ({reasons.get(id) or 'no longer met'})" for id in held.data.get("unmet", ())]
    return Result(False, reason=f"not met: {'; '.join(unmet)}") if unmet else held


def _spec(step: Step) -> Path:
    """Return the spec, as long as it is the one that the project began with."""
    stored = step.job.run.spec
    path = local_path(step.runtime, stored["path"])
    if digest(path) != stored["digest"]:
        raise ChimeraError(f"{path} has changed. Start the project again.")
    return path


async def _plan(step: Step) -> Result:
    items = plan(await requirements(step.runtime, _spec(step)))
    lines = [
        f"{number}. {item['id']}{' [risk: high]' * (item['risk'] == 'high')}: "
        + describe(item).replace("\n", " — ")
        for number, item in enumerate((item for item in items if not item["met"]), 1)
    ]
    if lines and not step.job.run.spec["approved"]:
        reason = "the plan needs your approval"
        if await step.decide("plan", "\n".join(lines), reason) != "approve":
            return Result(False, reason="the plan was denied")
    elif lines:
        step.runtime.emit(Notice("\n".join(["The plan:", *lines])))
    return Result(True, data={"requirements": items})


async def _holds(step: Step) -> Result:
    found = await requirements(step.runtime, _spec(step))
    unmet = [item["id"] for item in found if item["required"] and not item["met"]]
    return Result(not unmet, "" if unmet else "The spec holds.", data={"unmet": unmet})


async def _meet(item: Requirement, step: Step) -> Result:
    runtime, job, id = step.runtime, step.job, item["id"]
    try:
        spec = _spec(step)
    except ChimeraError as error:
        return Result(False, reason=str(error), data={"stop": True})
    if "card" in step.memo:  # What a killed attempt left must not count as met.
        await _actions.workspace_is_free(runtime)
    if (await requirements(runtime, spec, only=[id]))[0]["met"]:
        return await _close_card(step, Result(True))
    met = [each["id"] for each in await requirements(runtime, spec) if each["met"]]
    if missing := [other for other in item["depends_on"] if other not in met]:
        return Result(False, reason=f"it depends on {', '.join(missing)}")
    if item["risk"] == "high":
        decision = await step.decide("risk", describe(item), f"{id} is marked risk: high")
        if decision != "approve":
            return Result(False, reason="denied")
    # The check covers all that is met, so solve itself undoes an attempt that breaks any of it.
    only = [word for other in (id, *met) for word in ("--only", other)]
    verify = shlex.join([sys.executable, "-P", "-m", "chimera", "drift", str(spec), *only])
    task = f"{describe(item)}\nKeep what already works, and leave {spec.name} as it is."
    step.memo["card"] = await asyncio.to_thread(_open_card, job.db, step, id, task, verify)
    await step.save()
    runtime.emit(Notice(f"Card {step.memo['card']}: {id}"))
    step.runtime = runtime.derive(shell_readable=[*runtime.shell_readable, spec])
    arguments = SolveArguments(task=task, verify=verify, model=job.run.spec["model"])
    try:
        result = await _actions.invoke(step, "solve", arguments, owners_words=task)
    except ChimeraError as error:
        return await _close_card(step, Result(False, reason=str(error), data={"stop": True}))
    solved = cast(SolveData, result.data)
    if result.ok and (not spec.is_file() or digest(spec) != job.run.spec["digest"]):
        if solved["journal"]:
            journal = Snapshots.of(runtime).open(solved["journal"])
            await blocking.in_thread(journal.revert, grace=None)
        result = Result(False, reason="the card changed the spec, so it was undone")
    elif not result.ok and (broken := _broken(solved["check_output"], met)):
        result = Result(False, result.output, f"it broke {', '.join(broken)}, so it was undone")
    result = result.explained()
    runtime.emit(result.notice(f"{id}: {result.reason}"))
    return await _close_card(step, result)


def _broken(check_output: str, met: Sequence[str]) -> list[str]:
    """Name the requirements that were met, and that the last check marked as failing."""
    lines = check_output.splitlines()
    failing = {line.split()[1].rstrip(":") for line in lines if line.startswith("✗ ")}
    return [id for id in met if id in failing]


@transaction
def _open_card(db: Database, step: Step, id: str, task: str, verify: str) -> int:
    run = step.job.run
    name = run.spec["name"]
    title = f"{name}: {id}"
    earlier = _board.cards(db, "project = ? AND title = ? AND state <> 'done'", name, title)
    card = earlier[0] if earlier else _board.add(db, title, task, "solve", verify, name)
    sql = "UPDATE chimera_cards SET state = 'doing', reason = '', run = ? WHERE id = ?"
    db.query(sql, run.id, card.id)
    return card.id


async def _close_card(step: Step, result: Result) -> Result:
    if not (card := step.memo.get("card")):
        return result
    redact, db = step.runtime.settings.redact, step.job.db
    column, reason = "done" if result.ok else "review", result.reason
    if denial := await asyncio.to_thread(_approvals.denial, db, step.job.run.id, step.name):
        column, reason = "review", f"{denial}\n{reason}".strip()
    await asyncio.to_thread(
        db.query,
        "UPDATE chimera_cards SET state = ?, reason = ?, output = ?, run = '' WHERE id = ?",
        *(column, redact(reason), redact(result.output), card),
    )
    return Result(result.ok, result.output, result.reason, data={**result.data, "card": card})
