"""Catching a weak model that says it did what none of its tool calls did."""

from __future__ import annotations

from collections.abc import Iterator

from chimera.decisions import Query
from chimera.errors import ChimeraError
from chimera.models import Completion, Request
from chimera.runtime import Runtime
from chimera_fusion import _settings
from chimera_fusion._decisions.asking import YES_NO, Choice
from chimera_fusion._decisions.backends import HostedVerbalized, LocalLogprob
from chimera_fusion._routing.judge import question_of
from chimera_fusion._routing.roles import is_local

_QUESTION = (
    "Does the assistant's reply say that it has done, or will now do, an action (such as saving, "
    "sending, scheduling, changing, running or looking up something) that is not among the tool "
    "calls it made? Answering from knowledge, or writing text in the reply, is not an action."
)
_DOUBT = 0.3
"""From this probability on, a reply is escalated."""
_SHOWN = 2000


async def objection(runtime: Runtime, request: Request, reply: Completion) -> str:
    """Say why a reply without a tool call cannot be believed, or return ""."""
    state = (
        f"Request: {question_of(request)[-_SHOWN:]}\n\n"
        f"Tool calls made: {'; '.join(list(_calls(request))[-20:]) or 'none'}\n\n"
        f"Reply: {_ends(reply.text)}"
    )
    query = Query(kind="yes_no", instructions=_QUESTION, options=YES_NO, state=state)
    try:
        claimed = await _probability(runtime, query, request.model)
    except ChimeraError as error:
        return f"the reply of {reply.model} could not be checked ({str(error).rstrip('.')})"
    return f"{reply.model} claims work that no tool call did" if claimed >= _DOUBT else ""


async def _probability(runtime: Runtime, query: Query, weak: str) -> float:
    """Ask the backend that the user chose, or else the weak model, which is cheap."""
    if runtime.settings[_settings.BACKEND] or runtime.settings[_settings.DECISION_MODEL]:
        return (await Choice.active(runtime).ask(runtime, query, None)).probabilities["yes"]
    backend = LocalLogprob() if is_local(weak) else HostedVerbalized()
    return (await backend.decide(runtime, query, weak)).probabilities["yes"]


def _calls(request: Request) -> Iterator[str]:
    """Describe this turn's calls. Their results are left out, since they may be outside text."""
    asked = [at for at, message in enumerate(request.messages) if message.role == "user"]
    turn = request.messages[max(asked, default=0) :]
    failed = {m.tool_call_id for m in turn if m.role == "tool" and m.content.startswith("error")}
    for message in turn:
        for call in message.tool_calls:
            if call.id not in failed:
                yield f"{call.name} {call.arguments[:200]}"


def _ends(text: str) -> str:
    if len(text) <= 2 * _SHOWN:
        return text
    return f"{text[:_SHOWN]} … {text[-_SHOWN:]}"
