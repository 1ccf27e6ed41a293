"""Proposing a skill for a kind of task that keeps succeeding."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera import blocking, cli, rates
from chimera.contracts import Router
from chimera.errors import UsageError
from chimera.events import Notice, Progress, TaskFinished
from chimera.models import Request
from chimera_memory import _options, _safety
from chimera_memory._learning import skills
from chimera_memory._learning.experience import Experience
from chimera_memory._learning.store import Item, Learned

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_memory._learning.replies import Proposal

_SUCCESSES = 3
_WILSON_TRIALS = 6
_PROPOSE = """\
Tasks of one kind have been solved and verified several times. Write a reusable skill for that
kind, and a smoke test: a small, new instance that someone could solve by following the skill.
Reply with one JSON object:
{"name": "lower-case-with-hyphens", "description": "what it does, and when to use it",
 "steps": ["each a concrete instruction, with any command in backticks"],
 "smoke": {"task": "what to do", "files": {"path": "its content at the start"},
           "tests": {"path": "content that may not be changed"},
           "check": "an offline shell command that fails now, and passes once the task is done"}}"""


async def consider(runtime: Runtime, run: Experience, event: TaskFinished) -> None:
    """Propose, test and perhaps keep a skill, if this is the third success of its pattern."""
    learned = Learned(runtime)
    successes = await blocking.in_thread(lambda: _unused_successes(learned, run.task))
    if len(successes) < _SUCCESSES:
        return
    # A small model would be slow to write no valid proposal.
    if not event.fused and (await runtime.model_info(event.model)).small:
        return
    from chimera_memory._learning import replies, trials

    runtime.emit(Progress("Proposing a skill for this kind of task"))
    earlier = (f"Task: {cli.one_line(i.task, 500)}\n{i.content['text']}" for i in successes[:5])
    prompt = "\n\n".join(filter(None, [*earlier, run.plan, f"The latest change:\n{run.diff}"]))
    request = Request.of(prompt, system=_PROPOSE, model=event.model, max_tokens=2000, stage="skill")
    try:
        router = "fusion" if event.fused else None
        proposal = await replies.ask(runtime, replies.Proposal, request, router)
        await trials.govern(runtime, proposal)
        evidence = await (_transfers if event.fused else _works)(runtime, proposal, event.model)
    except UsageError as error:
        reason = cli.one_line(_safety.redact(runtime.settings, str(error)), 300).rstrip(".")
        learned.add("skill", "proposal", run.task, {"evidence": reason}, state="rejected")
        runtime.emit(Notice(f"A skill was proposed and not kept: {reason}."))
        return
    content = {"description": proposal.description, "steps": proposal.body, "evidence": evidence}
    skill = skills.create(runtime, run.task, proposal.name, content)
    runtime.emit(Notice(f"Learned the skill {skill.label}, provisionally: {evidence}.", "success"))


def _unused_successes(learned: Learned, task: str) -> Sequence[Item]:
    """Return the pattern's successes since its last rejected proposal; none if it has a skill."""
    proposals = learned.alike("skill", task)
    if any(skill.state != "rejected" for skill in proposals):
        return []
    since = max((skill.id for skill in proposals), default=0)
    lessons = (lesson for lesson in learned.alike("lesson", task) if lesson.usable)
    return [lesson for lesson in lessons if lesson.label == "verified" and lesson.id > since]


async def _works(runtime: Runtime, proposal: Proposal, model: str) -> str:
    from chimera_memory._learning import trials

    runtime.emit(Progress("Running the skill's smoke test"))
    if not await trials.smoke_test(runtime, proposal, model):
        raise trials.Rejected("it failed its smoke test")
    return "it passed its smoke test"


async def _transfers(runtime: Runtime, proposal: Proposal, model: str) -> str:
    from chimera_memory._learning import trials

    panel = list(dict.fromkeys(runtime.one(Router, "fusion").roles(runtime).get("panel", ())))
    if len(panel) < 2:
        raise trials.Rejected("transfer cannot be shown with fewer than two models on the panel")
    wilson = runtime.settings[_options.ACCEPT_MODE] == "wilson"
    # Three passes out of three bound the rate only at 0.44, so a bound needs more trials.
    models = panel * (math.ceil(_WILSON_TRIALS / len(panel)) if wilson else 1)
    passes = 0
    for done, each in enumerate(models):
        runtime.emit(Progress("Trying the skill on the panel", done, len(models)))
        passes += await trials.smoke_test(runtime, proposal, each)
    runtime.emit(Progress("Trying the skill on the panel", len(models), len(models)))
    score = rates.wilson(passes, len(models))[0] if wilson else passes / len(models)
    measure = "lower bound" if wilson else "rate"
    evidence = (
        f"it passed {passes} of {len(models)} trials on {len(panel)} models ({measure} {score:.2f})"
    )
    if score <= (needed := runtime.settings[_options.MIN_TRANSFER]):
        raise trials.Rejected(f"{evidence}, and transfer needs more than {needed:g}")
    return evidence
