"""An agent's turn that can be put down and taken up again, by any worker.

The conversation is saved as it grows, so a finished call is never made twice.
"""

from __future__ import annotations

from chimera import events
from chimera.agent import MAX_STEPS, Agent
from chimera.executor import Executor
from chimera.governance import Ledger
from chimera.models import Message, ToolCall
from chimera.runtime import Runtime
from chimera_automation._step import Result, Step, call_line, reach_of

_GO_ON = "Go on with the task from here."
_UNREPEATED = {
    "deny": "error: this call was interrupted, and the owner chose not to repeat it.",
    "skip": "This call was interrupted, but the owner confirms that it took effect.",
}


async def run(
    step: Step,
    task: str,
    *,
    data: str = "",
    model: str = "",
    max_steps: int | None = None,
    owners_words: str = "",
    role: str = "",
) -> Result:
    """`owners_words` is what the owner wrote of a task that also holds untrusted text."""
    memo = step.memo
    step.restarts = False
    step.asked = memo.setdefault("asked", {})
    ledger = Ledger.from_dict(memo["ledger"]) if "ledger" in memo else step.runtime.ledger
    step.runtime = step.runtime.derive(ledger=ledger)
    runtime = step.runtime.derive(sink=lambda event: _keep(step, event))
    max_steps = max_steps or runtime.settings[MAX_STEPS]
    agent = Agent(runtime, model=model, max_steps=max_steps, role=role, stream=False)
    if not any(message["role"] == "assistant" for message in memo.get("messages", ())):
        memo["messages"] = []
        if owners_words:
            agent.inner = True
            ledger.requests.append(runtime.settings.redact(owners_words))
        turn = await agent.run(task, data=data)
    else:
        await _finish_calls(step, runtime)
        history = [Message.from_dict(message) for message in memo["messages"]]
        agent.inner = True
        agent.max_steps = max(1, max_steps - sum(m.role == "assistant" for m in history))
        turn = await agent.run(_GO_ON, history=history)
    refused = [f"{call.tool}: {call.reason}" for call in turn.calls if call.status == "refused"]
    return Result(not turn.note, turn.text, turn.note or "; ".join(refused))


def _keep(step: Step, event: events.Event) -> None:
    memo = step.memo
    if step.stopping:  # What follows is the loop's own "interrupted" for each open call.
        return
    if isinstance(event, events.Judged) and reach_of(step.runtime, event):
        memo["running"] = [event.call_id, call_line(event.tool, event.arguments), memo["tries"]]
    elif isinstance(event, events.MessageAdded):
        message = event.message
        if message.role == "assistant" and not message.tool_calls:
            return
        memo["messages"].append(message.to_dict())
        memo.pop("running", None)
    else:
        return
    memo["ledger"] = step.runtime.ledger.to_dict()
    step.save_now()


async def _finish_calls(step: Step, runtime: Runtime) -> None:
    """Give a result to each call that the saved conversation leaves open."""
    executor = await Executor.create(runtime)
    for call in _open_calls([Message.from_dict(m) for m in step.memo["messages"]]):
        decision = "approve"
        if running := step.memo.get("running"):
            _, line, occasion = running
            reason = "this call was interrupted and may have happened"
            decision = await step.decide("repeat", line, reason, [call.id, occasion])
        output = _UNREPEATED.get(decision)
        if output is None:
            output = (await executor.call(call.name, call.arguments, call_id=call.id)).output
        runtime.emit(events.MessageAdded(Message("tool", output, tool_call_id=call.id)))


def _open_calls(messages: list[Message]) -> tuple[ToolCall, ...]:
    last = max(index for index, message in enumerate(messages) if message.role == "assistant")
    return messages[last].tool_calls[sum(m.role == "tool" for m in messages[last:]) :]
