"""One model reviews a diff, or each model of the panel does and the judge merges."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from chimera.agent import Agent
from chimera.contracts import Outcome, Router
from chimera.errors import ChimeraError, UsageError
from chimera.events import Event, ModelCalled, Notice, Progress, ToolFinished, ToolStarted
from chimera.governance import fence
from chimera.models import Message
from chimera_solve import _diffs, _files
from chimera_solve._review import changes, findings
from chimera_solve._review.findings import Finding

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_REVIEWER = (
    "You review a change, and cannot edit. Read the code around it, and its callers, where the "
    "diff is not enough. Report only faults that the change brings in and its author would mend: "
    "wrong results, crashes, lost data, security holes, broken callers, weakened tests. No style, "
    "no praise, and no guess that you could have checked."
)
_JUDGE = (
    "You merge several reviews of one change, and cannot edit. Make one finding of those that "
    "say the same, and drop those that the code shows to be wrong. Keep a true finding although "
    "only one reviewer made it."
)


@dataclass
class Review:
    runtime: Runtime
    _: KW_ONLY
    base: str = "HEAD"
    focus: str = ""
    model: str = ""
    fuse: bool | None = None
    """None means yes, if the user has set a panel and pinned no model."""
    max_steps: int = 30
    max_usd: float | None = None

    async def run(self) -> Outcome:
        """Succeeds if a review was made, whatever it found."""
        runtime = self.runtime = self.runtime.derive(max_usd=self.max_usd, memory=False)
        self._diffs = await changes.against(runtime, self.base)
        if not self._diffs:
            text = f"Nothing differs from {self.base}. --base REF reviews what is committed too."
            return Outcome(True, text, data={"findings": [], "files": [], "models": []})
        if self._wants_panel():
            found, models = await self._by_panel()
        else:
            model = self.model or await runtime.default_model()
            found, models = await self._ask(model, _REVIEWER, stage="review"), [model]
        summary = f"{_count(len(found), 'finding')} in {_count(len(self._diffs), 'changed file')}."
        data = {
            "findings": [finding.model_dump() for finding in found],
            "files": list(self._diffs),
            "models": models,
        }
        return Outcome(True, "\n".join([*map(str, found), summary]), data=data)

    def _wants_panel(self) -> bool:
        if self.fuse is not None:
            return self.fuse
        if self.model or "fusion" not in self.runtime.all(Router):
            return False
        return bool(self.runtime.settings.raw("CHIMERA_FUSION_PANEL"))

    async def _by_panel(self) -> tuple[list[Finding], list[str]]:
        """Return the merged findings, and the models that gave a review."""
        roles = self.runtime.one(Router, "fusion").roles(self.runtime)
        panel = list(dict.fromkeys(roles.get("panel", ())))
        if not panel:
            raise UsageError("--fuse needs a panel. Set CHIMERA_FUSION_PANEL.")
        jobs = [self._ask(model, _REVIEWER, stage="review") for model in panel]
        answers = await asyncio.gather(*jobs, return_exceptions=True)
        reviews: dict[str, list[Finding]] = {}
        for model, answer in zip(panel, answers, strict=True):
            if isinstance(answer, list):
                reviews[model] = answer
            elif isinstance(answer, ChimeraError):
                self.runtime.emit(Notice(f"{model} is out: {answer}", "warning"))
            else:
                raise answer
        if not reviews:
            raise ChimeraError("No model of the panel gave a review.")
        found = [finding for review in reviews.values() for finding in review]
        if found and len(reviews) > 1:
            found = await self._merged(roles["judge"][0], findings.in_order(found))
        return found, list(reviews)

    async def _merged(self, judge: str, found: list[Finding]) -> list[Finding]:
        reviews = "The reviewers' findings:\n" + fence("\n".join(map(str, found)))
        try:
            return await self._ask(judge, _JUDGE, stage="judge", more=reviews)
        except ChimeraError as error:
            self.runtime.emit(Notice(f"The findings are not merged. {error}", "warning"))
            return found

    async def _ask(self, model: str, role: str, *, stage: str, more: str = "") -> list[Finding]:
        """Ask for findings, and once more if they are not usable."""
        runtime = self.runtime
        runtime.emit(Progress(f"{model} reviews"))
        agent = Agent(
            runtime.derive(quiet=True, sink=self._relay),
            model=model,
            role=role,
            tools=_files.reading_tools(runtime),
            max_steps=self.max_steps,
            stream=False,
            stage=stage,
            inner=True,
        )
        shown = _diffs.arranged(self._diffs, await _diffs.room_for(runtime, model))
        parts = ["Review this change.", fence(shown), more, self.focus, findings.FORM]
        prompt = "\n\n".join(filter(None, parts))
        history: Sequence[Message] = ()
        for _ in range(2):
            turn = await agent.run(prompt, history=history)
            try:
                text = runtime.settings.redact(turn.text)
                return findings.read(text, runtime.workspace, self._diffs)
            except ValueError as error:
                fault = turn.note.rstrip(".") or str(error)
            history, agent.max_steps = turn.messages, 1
            prompt = f"Not usable: {fault}. Answer now, without a tool. {findings.FORM}"
        said = f" It said: {text.strip()[:1000]}" if text.strip() else ""
        raise ChimeraError(f"{model} gave no usable review: {fault}.{said}")

    def _relay(self, event: Event) -> None:
        """Pass on what a reviewer does, but not its words, which are JSON."""
        if isinstance(event, ModelCalled | Notice | ToolStarted | ToolFinished):
            self.runtime.emit(event)


def _count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number or 'No'} {noun}s"
