"""A cron job's run: its action, then its check, then the delivery of its result."""

from __future__ import annotations

from dataclasses import replace

from chimera.contracts import Verifier
from chimera_automation import _actions, _agent_task, _command_line
from chimera_automation._job import Job
from chimera_automation._step import Repeat, Result, Step

_MAX_MESSAGE = 20_000


def drive(job: Job) -> Result:
    spec = job.run.spec
    result = _act(job)
    if not spec["deliver"]:
        return result
    platform, _, chat = spec["deliver"].partition(":")
    text = result.output.strip() or f"{spec['name']} finished."
    if not result.ok:
        text = f"{spec['name']} failed: {result.reason}\n\n{result.output}".strip()
    message = {"platform": platform, "chat_id": chat, "text": text[:_MAX_MESSAGE]}
    sent = job.step(
        "deliver",
        lambda step: _actions.send(step, message, by_owner=True),
        Repeat.NEVER,
        f"send the result to {spec['deliver']}",
    )
    if sent.ok:
        return result
    reasons = (result.reason, f"not delivered to {spec['deliver']}: {sent.reason}")
    return replace(result, ok=False, reason="; ".join(filter(None, reasons)))


def _act(job: Job) -> Result:
    spec = job.run.spec
    action, verify, data = spec["action"], spec["verify"], spec.get("data", "")

    async def solve(step: Step) -> Result:
        ledger = step.runtime.ledger
        task = f"{action}\n\n{ledger.admit(data, ledger.sources[0])}" if data else action
        arguments = {"task": task, "verify": verify, "model": spec["model"]}
        return await _actions.invoke(step, "solve", arguments, owners_words=action)

    async def ask_agent(step: Step) -> Result:
        return await _agent_task.run(step, action, data=data, model=spec["model"])

    async def check(step: Step) -> Result:
        return Result.of(await step.runtime.one(Verifier, "command").verify(step.runtime, verify))

    if (arguments := _command_line.arguments_of(action)) is None:
        if verify:
            return job.step("action", solve, Repeat.IF_CONTAINED, action)
        return job.step("action", ask_agent, Repeat.ALWAYS, action)
    result = job.step(
        "action", lambda step: _command_line.run(step, arguments, data), Repeat.NEVER, action
    )
    if result.ok and verify and not (checked := job.step("verify", check, Repeat.ALWAYS)).ok:
        return Result(False, f"{result.output}\n{checked.output}".strip(), checked.reason)
    return result
