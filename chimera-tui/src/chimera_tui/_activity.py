"""What is happening and what it costs: a side panel, or a strip on a narrow screen."""

from __future__ import annotations

import time

from textual.content import Content
from textual.widgets import Static

from chimera import events
from chimera.cli import one_line, printable
from chimera.conversation import Conversation
from chimera.spending import dollars
from chimera_tui._transcript import Typed

_MOST_TOOLS = 6
_MOST_FACTS = 4
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {"…": "$text-warning", "✓": "$text-success", "✗": "$text-error"}


class Activity(Static):
    def __init__(self, conversation: Conversation, default_model: str) -> None:
        super().__init__()
        self.strip = Static(id="strip")
        self._conversation = conversation
        self._default_model = default_model
        self._started: float | None = None
        self._doing = ""
        self._stage = ""
        self._facts: list[str] = []
        self._tools: dict[str, tuple[str, str]] = {}

    def on_mount(self) -> None:
        self._clock = self.set_interval(0.125, self.redraw, pause=True)

    def working(self, on: bool) -> None:
        self._started = time.monotonic() if on else None
        if not on:
            self._tools = {i: (m.replace("…", "✗"), name) for i, (m, name) in self._tools.items()}
        (self._clock.resume if on else self._clock.pause)()
        self.redraw()

    def note(self, event: events.Event) -> None:
        match event:
            case Typed():
                self._doing, self._stage, self._facts, self._tools = "thinking", "", [], {}
            case events.TextDelta():
                self._doing = "writing"
            case events.Progress(label, done, total):
                self._doing = f"{label} {done / total:.0%}" if total else label
            case events.ToolStarted(call_id=id, tool=tool):
                self._doing, self._tools[id] = tool, ("…", tool)
            case events.ToolFinished(call_id=id, tool=tool):
                self._doing, self._tools[id] = "thinking", ("✓" if event.ok else "✗", tool)
            case events.Report("memory", _, data):
                self._facts = [str(fact) for fact in data.get("facts", ())]
            case events.Report("fusion", _, {"stage": stage} | {"tier": stage}):
                self._stage = str(stage)

    def redraw(self) -> None:
        if not self.is_attached:
            return
        chat = self._conversation
        cost, left = chat.cost, chat.budget_left
        tokens = f"{cost.input_tokens:,} in, {cost.output_tokens:,} out"
        budget = "no ceiling" if left is None else f"{dollars(left)} left"
        model = chat.options.model or chat.options.router or self._default_model or "default"
        stage = self._stage and self._stage + " (ended)" * (self._started is None)
        tools = [Content.assemble((m, _MARKS[m]), " ", _plain(n)) for m, n in self._tools.values()]
        facts = [_plain(f"· {fact}", 56) for fact in self._facts[:_MOST_FACTS]]
        sections: dict[str, list[Content]] = {
            "Thread": [_plain(chat.thread), _plain(model)],
            "Tokens and cost": [_plain(tokens), _plain(cost.cost), _plain(budget)],
            f"Tools ({len(tools)})": tools[-_MOST_TOOLS:],
            f"Facts recalled ({len(self._facts)})": facts,
            "Fusion stage": [_plain(stage)] if stage else [],
        }
        lines = [self._status()]
        for title, body in sections.items():
            lines += [Content(), Content.styled(title, "bold $text-primary")]
            lines += body or [Content.styled("none", "dim")]
        self.update(Content("\n").join(lines))
        brief = [
            self._started is not None and stage,
            f"{cost.input_tokens + cost.output_tokens:,} tokens",
            cost.cost,
            left is not None and budget,
            tools and f"tools {len(tools)}",
            facts and f"facts {len(self._facts)}",
            model,
        ]
        rest = _plain(" · ".join(str(part) for part in brief if part))
        self.strip.update(Content.assemble(self._status(), " · ", rest), layout=False)

    def _status(self) -> Content:
        if self._started is None:
            return Content.styled("● ready", "$text-success")
        seconds = time.monotonic() - self._started
        frame = _SPINNER[int(seconds * 8) % len(_SPINNER)]
        return _plain(f"{frame} {one_line(self._doing, 48)} {seconds:.0f}s").stylize(
            "$text-warning"
        )


def _plain(text: str, limit: int = 200) -> Content:
    return Content(printable(one_line(text, limit)))
