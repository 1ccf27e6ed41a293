"""One fusion from the first call to the reply: for an answer in words, or for an agent's step."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from chimera.errors import BudgetError, ChimeraError, ContextError, UsageError
from chimera.events import Event, Notice, ReplyDiscarded, TextDelta
from chimera.models import Completion, Message, Request
from chimera.runtime import Runtime
from chimera_fusion import _settings
from chimera_fusion._language.agreement import agreement, all_agree
from chimera_fusion._routing import judge
from chimera_fusion._routing.judge import Findings
from chimera_fusion._routing.panel import Member, Panel, attempt, report
from chimera_fusion._routing.roles import Roles


def show(runtime: Runtime, reply: Completion, stream: bool) -> Completion:
    """Emit the text of a reply that was held back until it was chosen."""
    if stream and reply.text:
        runtime.emit(TextDelta(reply.text))
    return reply


class Round:
    """After `run`, `trace` says what happened."""

    def __init__(self, runtime: Runtime, request: Request, roles: Roles, *, full: bool) -> None:
        self._runtime = runtime.derive(sink=self._watch)
        self._request, self._roles = request, roles
        self._full = full or runtime.settings[_settings.MODE] == "full"
        self._threshold = runtime.settings[_settings.AGREEMENT]
        self._question = judge.question_of(request)
        self._panel = Panel(self._runtime, request, roles.panel)
        self._findings: Findings | None = None
        self._used = {"judge": "", "synthesizer": ""}
        self._chosen: Member | None = None
        self._outcome = ""
        self._early = self._streamed = False
        self._degraded: list[str] = []

    async def run(self, stream: bool) -> Completion:
        reply = await (self._act(stream) if self._request.tools else self._answer(stream))
        if self._outcome:
            report(self._runtime, "done", self._summary(), **self.trace())
        return reply

    def trace(self) -> dict[str, Any]:
        stages = self._runtime.budget.stages
        return {
            "mode": "full" if self._full else "selective",
            "outcome": self._outcome,
            "early_stop": self._early,
            "sampled": self._roles.sampled,
            "members": [member.to_dict() for member in self._panel.members],
            **self._used,
            "findings": self._findings and asdict(self._findings),
            "chosen": self._chosen and self._chosen.index,
            "degraded": self._degraded,
            "stages": {name: {**asdict(t), "cost": t.cost} for name, t in stages.items()},
        }

    async def _answer(self, stream: bool) -> Completion:
        def agree(members: list[Member]) -> bool:
            texts = [member.message.content for member in members]
            return not self._full and all_agree(texts, self._question, self._threshold)

        self._announce()
        self._early = await self._panel.gather(self._first(2), agree)
        if not (members := judge.anonymise(self._panel.answered)):
            raise self._panel.failure()
        if len(members) == 1:
            self._degrade(f"Only {members[0].model} answered, so its answer is not fused.")
            return self._take(members[0], "single", stream)
        if not self._early:
            await self._judge(judge.comparison(self._request, members, self._seat("judge")))
        model = self._seat("synthesizer")
        report(self._runtime, "stage", stage="synthesizer", models=[model])
        request = judge.synthesis(self._request, members, self._findings, model)
        reply = await attempt(self._runtime, request, stream=stream)
        # Under a ceiling, a whole answer from the panel beats the stump of a fused one.
        if isinstance(reply, Completion) and reply.finish != "budget":
            self._outcome, self._used["synthesizer"] = "synthesized", reply.model
            return reply
        if self._streamed:
            self._runtime.emit(ReplyDiscarded())
        best = self._preferred(members) or self._central(members)
        why = reply.shortfall if isinstance(reply, Completion) else reply
        self._degrade(f"The synthesizer failed, so this is {best.model}'s answer, not fused. {why}")
        return self._take(best, "best_member", stream)

    async def _act(self, stream: bool) -> Completion:
        """Let one model read, and the panel decide anything else."""
        request, lead = self._request, self._request.model
        started = time.monotonic()
        draft = await attempt(self._runtime, request)
        if isinstance(draft, BudgetError | ContextError | UsageError):
            raise draft
        if isinstance(draft, Completion) and self._only_reads(draft.message):
            return show(self._runtime, draft, stream)
        self._announce()
        author = draft.model if isinstance(draft, Completion) else lead
        own = self._panel.seat(author, draft, time.monotonic() - started)
        if isinstance(draft, ChimeraError) and not own:
            self._runtime.emit(Notice(f"{draft} The panel takes this step.", "warning"))
        needed = len(self._roles.panel) // 2 + 1
        self._early = await self._panel.gather(
            self._first(needed), lambda got: not self._full and len(self._bloc(got)) >= needed
        )
        if not (members := judge.anonymise(self._panel.answered)):
            if isinstance(draft, ChimeraError):
                raise self._panel.failure()
            self._degrade(f"No member of the panel answered, so this step is {author}'s alone.")
            self._outcome = "single"
            return show(self._runtime, draft, stream)
        return self._take(*await self._elect(members, own), stream)

    async def _elect(self, members: list[Member], own: Member | None) -> tuple[Member, str]:
        if len(members) == 1:
            self._degrade(f"Only {members[0].model} answered, so this step is its alone.")
            return members[0], "single"
        bloc = self._bloc(members)
        if 2 * len(bloc) > len(members):
            return (own if own and own in bloc else self._central(bloc)), "majority"
        await self._judge(judge.choice(self._request, members, self._seat("judge")))
        if chosen := self._preferred(members):
            return chosen, "judged"
        chosen = own if own and own in members and len(bloc) == 1 else self._central(bloc)
        self._degrade(
            f"With no majority and no choice by the judge, this is {chosen.model}'s step."
        )
        return chosen, "best_member"

    async def _judge(self, request: Request) -> None:
        report(self._runtime, "stage", stage="judge", models=[request.model])
        reply = await attempt(self._runtime, request)
        if isinstance(reply, ChimeraError):
            self._degrade(f"The judge failed, so the answers were not compared. {reply}")
            return
        self._findings, self._used["judge"] = Findings.read(reply.text), reply.model
        labels = {member.label: member.index for member in self._panel.answered}
        report(
            self._runtime, "findings", model=reply.model, labels=labels, **asdict(self._findings)
        )

    def _first(self, least: int) -> int:
        size = len(self._roles.panel)
        return (
            size if self._full else min(size, max(least, self._runtime.settings[_settings.PROBE_K]))
        )

    def _seat(self, role: str) -> str:
        """Return a role's model. One that nobody named gives way if it just let the panel down."""
        setting = _settings.JUDGE if role == "judge" else _settings.SYNTHESIZER
        model = self._roles.judge if role == "judge" else self._roles.synthesizer
        if model in self._panel.absent and not self._runtime.settings[setting]:
            return self._panel.answered[0].model
        return model

    def _only_reads(self, message: Message) -> bool:
        reading = {tool.name for tool in self._request.tools if tool.read_only}
        return bool(message.tool_calls) and all(c.name in reading for c in message.tool_calls)

    def _likeness(self, first: Member, second: Member) -> float:
        a, b = first.message, second.message
        if a.tool_calls or b.tool_calls:
            return float(_calls(a) == _calls(b))
        return agreement(a.content, b.content, self._question)

    def _bloc(self, members: Sequence[Member]) -> list[Member]:
        """Return the largest group whose proposals all agree with each other."""
        blocs: list[list[Member]] = []
        for member in members:
            for bloc in blocs:
                score = min(self._likeness(member, other) for other in bloc)
                if score >= self._threshold and score > 0:
                    bloc.append(member)
            blocs.append([member])
        return max(blocs, key=len)

    def _central(self, members: Sequence[Member]) -> Member:
        """Return the whole answer that is most like the others; the panel's order breaks ties."""

        def rank(member: Member) -> tuple[bool, float, int]:
            whole = bool(member.reply and not member.reply.shortfall)
            return whole, sum(self._likeness(member, other) for other in members), -member.index

        return max(members, key=rank)

    def _preferred(self, members: Sequence[Member]) -> Member | None:
        return next((m for m in members if self._findings and m.label == self._findings.best), None)

    def _take(self, member: Member, outcome: str, stream: bool) -> Completion:
        self._chosen, self._outcome = member, outcome
        assert member.reply
        return show(self._runtime, member.reply, stream)

    def _announce(self) -> None:
        roles = self._roles
        report(self._runtime, "start", panel=list(roles.panel), sampled=roles.sampled)
        said: set[str] = self._runtime.shared("fusion.sampled", set)
        if roles.sampled and roles.panel[0] not in said:
            said.add(roles.panel[0])
            text = f"With one model, the panel is {len(roles.panel)} samples of {roles.panel[0]}."
            self._runtime.emit(Notice(f"{text} Name others in CHIMERA_FUSION_PANEL."))

    def _degrade(self, label: str) -> None:
        self._degraded.append(label)
        self._runtime.emit(Notice(label, "warning"))

    def _summary(self) -> str:
        answered = self._panel.answered
        if self._outcome == "majority":
            return f"fusion: {len(self._bloc(answered))} of {len(answered)} proposals agree"
        if self._outcome == "judged" and self._chosen:
            return f"fusion: no majority; the judge chose {self._chosen.model}'s proposal"
        if self._outcome != "synthesized":
            return ""
        fused = "were judged and fused" if self._findings else "were fused without a judge"
        how = "agreed, so the rest was skipped" if self._early else fused
        return f"fusion: {len(answered)} of {len(self._roles.panel)} answers {how}"

    def _watch(self, event: Event) -> None:
        self._streamed |= isinstance(event, TextDelta)


def _calls(message: Message) -> list[tuple[str, Any]]:
    return [(call.name, json.loads(call.sendable_arguments)) for call in message.tool_calls]
