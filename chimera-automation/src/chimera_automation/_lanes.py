"""A card's run: its lane works in a copy of the workspace, which is merged only on success."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from chimera import blocking, capabilities
from chimera.agent import Agent
from chimera.contracts import Capability, Verifier
from chimera.errors import ChimeraError, UsageError, did_you_mean
from chimera.snapshots import Copy, Snapshots
from chimera_automation import _actions
from chimera_automation._step import Repeat, Result, Step

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_automation._job import Job

_T = TypeVar("_T")
_FIRST_PARTY = ("solve", "crew", "lifecycle")
# These take a task only to say something about it, so a card would be done with nothing made.
_NOT_LANES = ("meta", "skill_cards")
_PATIENCE_SECONDS = 3600


async def check(runtime: Runtime, lane: str, verify: str) -> None:
    """Raise unless the lane is a capability that takes a task, or an agent that `meta` saved."""
    known = runtime.all(Capability)
    lanes = [
        n for n, found in known.items() if "task" in _parameters(found) and n not in _NOT_LANES
    ]
    if lane in lanes or lane in _FIRST_PARTY:
        capability = runtime.one(Capability, lane)
        if not verify and "verify" in capability.parameters.get("required", ()):
            raise UsageError(f"The lane {lane} needs a check. Give --verify.")
        runtime.check(lane, _arguments(capability, "task", verify, ""))
    elif not await _is_saved_agent(runtime, lane):
        choices = f" Use {', '.join(sorted(lanes or _FIRST_PARTY))}, or an agent that `meta` saved."
        raise UsageError(f"There is no lane {lane}.{did_you_mean(lane, lanes) or choices}")
    if verify:
        runtime.one(Verifier, "command")


def drive(job: Job) -> Result:
    repeat = Repeat.IF_CONTAINED if _is_ours(job) else Repeat.NEVER
    return job.step("work", _work, repeat, job.run.title)


def _is_ours(job: Job) -> bool:
    """Another plugin's lane may do its work outside the workspace."""
    lane = job.run.spec["lane"]
    return lane in _FIRST_PARTY or lane not in job.runtime.all(Capability)


async def _work(step: Step) -> Result:
    spec = step.job.run.spec
    if spec["lane"] == "solve":  # It isolates itself, and keeps a failed attempt recoverable.
        arguments = capabilities.SolveArguments(
            task=spec["action"], verify=spec["verify"], model=spec["model"], isolate=True
        )
        result = await _actions.invoke(step, "solve", arguments, owners_words=spec["action"])
    else:
        result = await _isolated(step)
    if result.ok and not spec["verify"]:
        return replace(result, reason="unverified: the card has no check")
    return result.explained()


async def _isolated(step: Step) -> Result:
    """Work in a copy and merge it. The check must also pass on what the merge gives."""
    runtime, verify = step.runtime, step.job.run.spec["verify"]
    snapshots = Snapshots.of(runtime)

    def locked(work: Callable[[], _T]) -> Awaitable[_T]:
        def run() -> _T:
            with snapshots.lock(_PATIENCE_SECONDS):
                return work()

        return blocking.in_thread(run, grace=None)

    def copy() -> Copy:
        return copies.enter_context(snapshots.isolate())

    async def objection_to_merge() -> str:
        view = (await locked(copy)).view(runtime)
        checked = await _actions.verify(view, verify)
        if checked.ok:
            return ""
        return f"it passed in its copy, but after the merge {checked.reason}"

    with ExitStack() as copies:
        place = await locked(copy)
        step.runtime = place.view(runtime)
        result = await _in_lane(step)
        if not result.ok:
            return result
        merged = await locked(lambda: place.merge(f"merge of {step.job.run.title[:70]}"))
        recover = f"To get it: chimera solve --recover {merged.journal.id}"
        if merged.conflicts:
            names = ", ".join(merged.conflicts[:5])
            reason = f"the work conflicts with changes made meanwhile to {names}"
            return Result(False, result.output, f"{reason}. Nothing was merged. {recover}")
        changed = bool(merged.journal.changes)
        if _is_ours(step.job) and not (changed or result.output.strip()):
            return Result(False, reason="nothing was answered or changed")
        if not (changed and verify):
            return result
        objection = "the check was cut short"
        try:
            objection = await objection_to_merge()
        finally:
            if objection:
                await locked(merged.journal.revert)
    if objection:
        return Result(False, result.output, f"{objection}. It was taken back. {recover}")
    return result


async def _in_lane(step: Step) -> Result:
    runtime, spec = step.runtime, step.job.run.spec
    lane, action, verify = spec["lane"], spec["action"], spec["verify"]
    if lane in runtime.all(Capability) or lane in _FIRST_PARTY:
        arguments = _arguments(runtime.one(Capability, lane), action, verify, spec["model"])
        result = await _actions.invoke(step, lane, arguments, owners_words=action)
        verify = "" if "verify" in arguments else verify
    else:
        design = (await capabilities.SAVED_AGENT.invoke(runtime, {"name": lane})).data
        agent = Agent(runtime, model=spec["model"], role=design["role"], tools=design["tools"])
        turn = await agent.run(await _actions.with_approvals(step, action))
        result = Result(not turn.note, turn.text, turn.note)
    if result.ok and verify:
        return result.after_check(await _actions.verify(runtime, verify))
    return result


def _arguments(capability: Capability, task: str, verify: str, model: str) -> dict[str, Any]:
    offered = {"task": task, "verify": verify, "model": model}
    return {key: v for key, v in offered.items() if v and key in _parameters(capability)}


def _parameters(capability: Capability) -> dict[str, Any]:
    return dict(capability.parameters.get("properties", {}))


async def _is_saved_agent(runtime: Runtime, name: str) -> bool:
    try:
        return (await capabilities.SAVED_AGENT.invoke(runtime, {"name": name})).ok
    except ChimeraError:
        return False
