"""A cron job's run: its action, then its check, then the delivery of its result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from chimera import capabilities
from chimera.conversation import Conversation
from chimera.governance import Ledger
from chimera_automation import _actions, _agent_task, _command_line, _cron
from chimera_automation._job import Job, Parked
from chimera_automation._step import Repeat, Result, Step

_MAX_MESSAGE = 20_000
_SILENT = "[SILENT]"
_ROLE = (
    "This task was scheduled earlier, and is due now. Your answer is sent to the user's chat. "
    f"If there is nothing to report, answer only {_SILENT} and nothing is sent."
)


def drive(job: Job) -> Result:
    spec = job.run.spec
    asked: _cron.Asked | None = spec.get("asked")
    job.runtime.chat = spec["deliver"] or None
    if asked:
        job.runtime.scope = asked["scope"]
        job.runtime.memory = job.runtime.memory and asked["memory"]
        if asked["kind"] == "message":
            return _remind(job)
        if spec["deliver"] and not (still := job.step("admit", _admit, Repeat.ALWAYS)).ok:
            return still
    try:
        result = _act(job)
    except Parked as parked:
        id, reason = parked.approval.id, parked.approval.reason
        text = f"{spec['name']} is parked: {reason}. See question {id} in `chimera approvals`."
        _deliver(job, f"tell of {id}", text, Repeat.ALWAYS, ["a parked job"])
        raise
    if result.ok and _is_silent(result.output, may_be_empty=bool(asked)):
        return result
    text = result.output.strip() or f"{spec['name']} finished."
    if not result.ok:
        text = f"{spec['name']} failed: {result.reason}\n\n{result.output}".strip()
    sources = list(result.sources)
    if not asked and _command_line.arguments_of(spec["action"]) is not None:
        sources.append("a scheduled command")  # What its process read is not known here.
    sent = _deliver(job, "deliver", text, Repeat.NEVER, sources)
    if sent.ok:
        return result
    return replace(result, ok=False, reason="; ".join(filter(None, (result.reason, sent.reason))))


def _remind(job: Job) -> Result:
    """A reminder that comes twice is better than none, so a doubtful one is sent again."""
    text = job.run.spec["action"]
    if late := job.run.spec.get("late"):
        text += f"\n\n(This was due at {late}.)"
    sent = _deliver(job, "deliver", text, Repeat.ALWAYS)
    if not sent.ok:
        _cron.try_again(job.db, job.run.subject)
    return replace(sent, output=text)


def _is_silent(output: str, *, may_be_empty: bool) -> bool:
    if not output.strip():
        return may_be_empty
    if output.strip().splitlines()[-1].strip("*`. ") == _SILENT:  # Models often say why first.
        return True
    return output.strip("[]*`. \r\n").upper() == _SILENT.strip("[]")


async def _admit(step: Step) -> Result:
    """Whoever asked may since have been unpaired, and must then have no work done."""
    chat = step.job.run.spec["deliver"]
    found = await capabilities.CHAT_STANDING.invoke(step.runtime, {"chat": chat})
    enough = ["me"] if step.runtime.scope is None else ["me", "admitted"]
    if found.data["standing"] in enough:
        return Result(True)
    return Result(False, reason=f"not run: {chat} no longer has the access that it had")


def _deliver(job: Job, name: str, text: str, repeat: Repeat, sources: Sequence[str] = ()) -> Result:
    """Give text to the job's chat and to the thread that asked, where it has them."""
    spec, text = job.run.spec, text[:_MAX_MESSAGE]
    destination, thread = spec["deliver"], spec.get("asked", {}).get("thread")

    async def send(step: Step) -> Result:
        for source in sources:
            step.runtime.ledger.taint(source)
        platform, _, chat = destination.partition(":")
        message = {"platform": platform, "chat_id": chat, "text": text}
        return await _actions.send(step, message, by_owner=True)

    async def tell(step: Step) -> Result:
        sent = step.memo.setdefault("sent", job.db.now())
        await step.save()
        view = step.runtime.derive(quiet=True, chat=None, ledger=Ledger())
        conversation = await Conversation.open(view, thread)
        if conversation.turns:  # A thread that was deleted stays so.
            await conversation.tell(text, sent=sent, sources=[*spec["sources"], *sources])
        return Result(True)

    if destination:
        sent = job.step(name, send, repeat, f"send the result to {destination}")
        if not sent.ok:
            return Result(False, reason=f"not delivered to {destination}: {sent.reason}")
    if thread:
        return job.step(f"{name} to the thread", tell, Repeat.ALWAYS)
    return Result(True)


def _act(job: Job) -> Result:
    spec = job.run.spec
    action, verify, data = spec["action"], spec["verify"], spec.get("data", "")

    async def solve(step: Step) -> Result:
        ledger = step.runtime.ledger
        task = f"{action}\n\n{ledger.admit(data, ledger.sources[0])}" if data else action
        arguments = capabilities.SolveArguments(task=task, verify=verify, model=spec["model"])
        return await _actions.invoke(step, "solve", arguments, owners_words=action)

    async def ask_agent(step: Step) -> Result:
        role = _ROLE if spec["deliver"] or "asked" in spec else ""
        return await _agent_task.run(step, action, data=data, model=spec["model"], role=role)

    async def check(step: Step) -> Result:
        return await _actions.verify(step.runtime, verify)

    arguments = None if "asked" in spec else _command_line.arguments_of(action)
    if arguments is None:
        if verify:
            return job.step("action", solve, Repeat.IF_CONTAINED, action)
        return job.step("action", ask_agent, Repeat.ALWAYS, action)
    repeat = Repeat.ALWAYS if _command_line.resumes(arguments) else Repeat.NEVER
    result = job.step(
        "action", lambda step: _command_line.run(step, arguments, data), repeat, action
    )
    if result.ok and verify:
        return result.after_check(job.step("verify", check, Repeat.ALWAYS))
    return result
