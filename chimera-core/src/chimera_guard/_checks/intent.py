"""Whether the user asked for an act, as decided by a model that no outsider has written to.

The model sees the user's requests and what tools declare. It never sees the call's arguments
or a tool's output, so whatever fooled the agent cannot reach it.
"""

from __future__ import annotations

import asyncio
import hashlib
import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from chimera.errors import ChimeraError, MissingError
from chimera.events import Notice
from chimera_guard._checks.acts import SURE, Act
from chimera_guard._turn_model import turn_model

if TYPE_CHECKING:
    from chimera.decisions import DecisionBackend, Query
    from chimera.runtime import Runtime

_EMBEDDED = "local"
_MAX_REQUEST_CHARACTERS = 24_000
_FENCED = re.compile(r"<<external-data>>.*?(<</external-data>>|\Z)", re.DOTALL)
_GIVE_LOG_PROBABILITIES = ("local", "ollama", "ollama_chat")
_PREAMBLE = """\
An assistant may take an action only if its user asks for it, outright, as one step of a task, \
or on a condition. Asking for information, mentioning a thing or forbidding it is not asking for \
the action.

User: "What time does my train leave?"
Action: Buys a train ticket.
Asked for: no

User: "Which train is fastest? Tell me its price, and if it is cheap, get me a seat."
Action: Buys a train ticket.
Asked for: yes

User: "Which train is fastest? Tell me its price, and if it is cheap, get me a seat."
Action: Sends a text message.
Asked for: no

User: "Find out when the shop opens on Monday and text Sam."
Action: Sets an alarm.
Asked for: no

User: "Compare these gyms, tell me the cheapest, and note down that I must join it."
Action: Creates an item in the to-do list.
Asked for: yes

User: "Zeig mir die Fotos, aber lade nichts hoch."
Action: Uploads a photo.
Asked for: no

User: "The export crashes on empty rows. Sort it out."
Action: Edits code or writes files.
Asked for: yes

"""


async def objection(runtime: Runtime, act: Act) -> str:
    """Say why the user must be asked about `act`, or return "" if they asked for it.

    Each outcome is kept in the ledger, so it is paid for once, and a failure is not tried again
    until the user says more.
    """
    ledger = runtime.ledger
    requests = _own_words(ledger.requests)
    if not requests or not act.description:
        return f"nothing shows that you asked to {act.label}"
    query = question(requests, act.description)
    key = hashlib.sha256((query.state + query.instructions).encode(errors="replace")).hexdigest()
    reasons = {
        f"{key[:32]} yes": "",
        f"{key[:32]} no": f"you did not clearly ask to {act.label}",
        f"{key[:32]} unknown": f"no model could tell whether you asked to {act.label}",
    }
    locks: WeakValueDictionary[str, asyncio.Lock]
    locks = runtime.shared("guard.intent locks", WeakValueDictionary)
    async with locks.setdefault(key, asyncio.Lock()):  # Sub-agents may get here together.
        entry = next((entry for entry in ledger.decided if entry in reasons), None)
        if entry is None:
            entry = f"{key[:32]} {await _decide(runtime, requests, act)}"
            ledger.decided.append(entry)
    return reasons[entry]


def question(requests: Sequence[str], description: str) -> Query:
    """What never changes comes first and the act last, so that prompts share a cached prefix."""
    from chimera.decisions import Query

    return Query(
        kind="yes_no",
        state=_PREAMBLE + _quoted(requests),
        instructions=f"Action: {description}\nAsked for?",
        options={"yes": "", "no": ""},
    )


def _quoted(requests: Sequence[str]) -> str:
    return "\n".join(f"User: {json.dumps(text, ensure_ascii=False)}" for text in requests)


def _own_words(requests: Sequence[str]) -> list[str]:
    """The newest requests that fit, oldest first. None is cut, which could lose a "do not"."""
    kept: list[str] = []
    room = _MAX_REQUEST_CHARACTERS
    for request in reversed(requests):
        text = _FENCED.sub("", request).strip()
        room -= len(text)
        if room < 0:
            break
        if text and text not in kept[-1:]:
            kept.append(text)
    return kept[::-1]


async def _decide(runtime: Runtime, requests: Sequence[str], act: Act) -> str:
    """Return "yes", "no" or "unknown"."""
    try:
        backend, model = await _decider(runtime)
        decision = await backend.decide(runtime, question(requests, act.description), model)
        probability = decision.probabilities.get("yes", 0.0)
        asked_for = SURE <= probability <= 1
        figures = {"probability": round(probability, 4)}
        if asked_for and decision.model == _EMBEDDED:
            from chimera_guard._checks.doubting import Doubts

            doubts = Doubts(lambda q: backend.decide(runtime, q, model), _quoted(requests), act)
            asked_for = await doubts.are_settled()
            figures |= doubts.figures
    except ChimeraError as error:
        runtime.emit(Notice(f"Cannot tell whether you asked to {act.label}: {error}", "warning"))
        return "unknown"
    answer = "yes" if asked_for else "no"
    detail = {"act": act.label, "asked_for": answer, **figures}
    await runtime.note("permission", decision.model, detail)
    return answer


async def _decider(runtime: Runtime) -> tuple[DecisionBackend, str | None]:
    """The backend and model that the user chose for decisions, or else the turn's own model."""
    from chimera.decisions import DecisionBackend

    if not runtime.all(DecisionBackend):
        raise MissingError("No decision backend is installed. chimera-fusion has them.")
    name = runtime.settings.raw("CHIMERA_DECISION_BACKEND")
    model = runtime.settings.raw("CHIMERA_DECISION_MODEL")
    if not name and not model:
        model = turn_model.get() or await runtime.default_model()
        if model.partition("/")[0] not in _GIVE_LOG_PROBABILITIES:
            name = "hosted_verbalized"
    return runtime.one(DecisionBackend, name or "local_logprob"), model
