"""A cron job's run: its action, then its check, then the delivery of its result."""

from __future__ import annotations

from dataclasses import replace

from chimera import capabilities
from chimera.contracts import Verifier
from chimera_automation import _actions, _agent_task, _command_line
from chimera_automation._job import Job, Parked
from chimera_automation._step import Repeat, Result, Step

_MAX_MESSAGE = 20_000


def drive(job: Job) -> Result:
    spec = job.run.spec
    try:
        result = _act(job)
    except Parked as parked:
        if spec["deliver"]:
            id, reason = parked.approval.id, parked.approval.reason
            text = f"{spec['name']} is parked: {reason}. See question {id} in `chimera approvals`."
            _send(job, f"tell of {id}", text, Repeat.ALWAYS)
        raise
    if not spec["deliver"]:
        return result
    text = result.output.strip() or f"{spec['name']} finished."
    if not result.ok:
        text = f"{spec['name']} failed: {result.reason}\n\n{result.output}".strip()
    sent = _send(job, "deliver", text, Repeat.NEVER)
    if sent.ok:
        return result
    reasons = (result.reason, f"not delivered to {spec['deliver']}: {sent.reason}")
    return replace(result, ok=False, reason="; ".join(filter(None, reasons)))


def _send(job: Job, name: str, text: str, repeat: Repeat) -> Result:
    destination = job.run.spec["deliver"]
    platform, _, chat = destination.partition(":")
    message = {"platform": platform, "chat_id": chat, "text": text[:_MAX_MESSAGE]}
    what = f"send the result to {destination}"
    return job.step(name, lambda step: _actions.send(step, message, by_owner=True), repeat, what)


def _act(job: Job) -> Result:
    spec = job.run.spec
    action, verify, data = spec["action"], spec["verify"], spec.get("data", "")

    async def solve(step: Step) -> Result:
        ledger = step.runtime.ledger
        task = f"{action}\n\n{ledger.admit(data, ledger.sources[0])}" if data else action
        arguments = capabilities.SolveArguments(task=task, verify=verify, model=spec["model"])
        return await _actions.invoke(step, "solve", arguments, owners_words=action)

    async def ask_agent(step: Step) -> Result:
        return await _agent_task.run(step, action, data=data, model=spec["model"])

    async def check(step: Step) -> Result:
        return Result.of(await step.runtime.one(Verifier, "command").verify(step.runtime, verify))

    if (arguments := _command_line.arguments_of(action)) is None:
        if verify:
            return job.step("action", solve, Repeat.IF_CONTAINED, action)
        return job.step("action", ask_agent, Repeat.ALWAYS, action)
    repeat = Repeat.ALWAYS if _command_line.resumes(arguments) else Repeat.NEVER
    result = job.step(
        "action", lambda step: _command_line.run(step, arguments, data), repeat, action
    )
    if result.ok and verify and not (checked := job.step("verify", check, Repeat.ALWAYS)).ok:
        return Result(False, f"{result.output}\n{checked.output}".strip(), checked.reason)
    return result
