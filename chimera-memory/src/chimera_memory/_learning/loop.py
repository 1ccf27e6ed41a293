"""The two ends of learning: taking a solve in, and briefing the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera import blocking, cli
from chimera.contracts import Context
from chimera.errors import ChimeraError
from chimera.events import Notice, Report, TaskFinished
from chimera.models import estimate_tokens
from chimera_memory import _options, _safety
from chimera_memory._learning import cards, proposing, skills
from chimera_memory._learning.experience import Experience
from chimera_memory._learning.store import SCHEMA, Item, Learned
from chimera_memory._memory import Memory
from chimera_memory._recall import within

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_RELATED = 0.45
_MAX_LESSONS = 3
_MAX_TASK = 4000
_SKILL_TOKENS = 1500
_LESSONS = "Lessons from earlier runs. The code may have changed since."


async def brief(runtime: Runtime, request: str) -> Sequence[Context]:
    if not (SCHEMA.exists(runtime) and runtime.settings.home_trusted):
        return []
    texts, used = await blocking.in_thread(lambda: _brief(runtime, request[:_MAX_TASK]))
    _offered(runtime)[_key(runtime, request)] = [i.id for i in used if i.kind != "lesson"]
    if used:
        names = ", ".join(f"{item.kind} #{item.id}" for item in used)
        data = {"items": [{"id": item.id, "kind": item.kind} for item in used]}
        runtime.emit(Report("learning", f"Drawing on {names}.", data))
    return [Context(text) for text in texts if text]


async def learn(runtime: Runtime, event: TaskFinished) -> None:
    run = Experience.of(runtime, event)
    offered = _offered(runtime).pop(_key(runtime, event.task), [])
    await blocking.in_thread(lambda: _take_in(runtime, run, event, offered))
    if run.result == "tainted" or not runtime.settings.home_trusted:
        return
    await cards.distil(runtime, run, event.model)
    # Skills are folders that every chat is offered, so only the owner's work makes one.
    if run.result == "verified" and event.evolve_skills and runtime.scope is None:
        try:
            await proposing.consider(runtime, run, event)
        except ChimeraError as error:
            runtime.emit(Notice(f"No skill was learned this time. {error}"))


def _brief(runtime: Runtime, task: str) -> tuple[list[str], list[Item]]:
    learned, settings = Learned(runtime), runtime.settings
    lessons = _lessons(learned, task, settings[_options.LESSON_TOKENS])
    chosen = cards.best(learned, task, settings[_options.CARDS_K] * settings[_options.CARDS])
    texts = ["\n".join([_LESSONS, *map(_told, lessons)]) if lessons else "", cards.render(chosen)]
    for skill in learned.alike("skill", task):
        content = skills.read(runtime, skill) if skill.usable else {}
        text = f"A skill learned for such tasks, {skill.label}:\n{content.get('steps')}"
        if content and within(_SKILL_TOKENS, [text], str) and not _safety.is_injection(text):
            return [*texts, text], [*lessons, *chosen, skill]
    return texts, [*lessons, *chosen]


def _lessons(learned: Learned, task: str, budget: int) -> list[Item]:
    """Return the relevant lessons that fit: failed runs, then those with a failure, then others."""
    distinct: dict[str, Item] = {}
    for lesson in learned.alike("lesson", task, _RELATED):
        if lesson.usable and lesson.content["text"] and not _safety.is_injection(_told(lesson)):
            distinct.setdefault(lesson.content["text"], lesson)
    ordered = sorted(distinct.values(), key=lambda i: (i.label != "failed", not i.signature))
    # However many failures there were, what finally worked keeps a place.
    worked = [lesson for lesson in distinct.values() if lesson.label == "verified"][:1]
    others = [lesson for lesson in ordered if lesson not in worked][: _MAX_LESSONS - len(worked)]
    chosen = (lesson for lesson in ordered if lesson in (*others, *worked))
    return within(budget - estimate_tokens(_LESSONS), chosen, _told)


def _told(lesson: Item) -> str:
    text = lesson.content["text"].replace("\n", "\n  ")
    return f"- “{cli.one_line(lesson.task, 120)}” ({lesson.label}):\n  {text}"


def _take_in(runtime: Runtime, run: Experience, event: TaskFinished, offered: list[int]) -> None:
    learned = Learned(runtime)
    # Replaying a tainted run's lesson would taint the next run, and so every run after it.
    state = "withheld" if run.result == "tainted" else "active"
    content = {"text": run.lesson}
    learned.add("lesson", run.result, run.task, content, state=state, signature=run.signature)
    if event.verify and run.result in ("verified", "failed", "changed-checks"):
        for number in offered:
            _count_use(runtime, learned, number, run.result == "verified")
    if run.result == "verified" and event.remember:
        task = cli.one_line(run.task, 300)
        text = f"Solved “{task}” by changing {run.files or 'files'}; verified by `{run.verify}`."
        change = Memory(runtime).add(text, kind="solution", origin="solve", key=f"solved {task}")
        if change.action != "NOOP":
            runtime.emit(Notice(f"Remembered as #{change.fact.id}."))


def _count_use(runtime: Runtime, learned: Learned, number: int, success: bool) -> None:
    with learned.database.writing():
        before = learned.find(str(number))
        if before is None or not before.usable:
            return
        after = before.after(success)
        skills.store(runtime, before, after)
    if after.state != before.state:
        figures = f"{after.successes} of {after.uses} uses succeeded"
        runtime.emit(Notice(f"The {after.kind} #{after.id} is now {after.state}: {figures}."))


def _offered(runtime: Runtime) -> dict[tuple[str | None, str], list[int]]:
    """Return the cards and skills that were put before each task now running."""
    return runtime.shared("memory.offered", dict)


def _key(runtime: Runtime, task: str) -> tuple[str | None, str]:
    return runtime.scope, runtime.settings.redact(task)
