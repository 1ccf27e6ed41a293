"""What is happening and what it costs: a side panel, or a strip on a narrow screen."""

from __future__ import annotations

import time

from textual.content import Content
from textual.widgets import Static

from chimera.cli import one_line, printable
from chimera.conversation import Conversation
from chimera.display import Display, Item
from chimera.spending import dollars
from chimera_tui._transcript import plan_lines

_MOST_TOOLS = 6
_MOST_FACTS = 4
_MOST_STEPS = 6
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MARKS = {"running": ("…", "$text-warning"), "ok": ("✓", "$text-success")}
_FAILED = ("✗", "$text-error")


class Activity(Static):
    def __init__(self, conversation: Conversation, display: Display, default_model: str) -> None:
        super().__init__()
        self.strip = Static(id="strip")
        self._conversation = conversation
        self._source = display
        self._default_model = default_model
        self._started: float | None = None
        self._doing = ""
        self._stage = ""
        self._plan: Item | None = None
        self._facts: list[str] = []
        self._tools: dict[int, Item] = {}

    def on_mount(self) -> None:
        self._clock = self.set_interval(0.125, self.redraw, pause=True)

    def working(self, on: bool) -> None:
        self._started = time.monotonic() if on else None
        (self._clock.resume if on else self._clock.pause)()
        self.redraw()

    def note(self, item: Item) -> None:
        """Keep what the panel lists of the latest request."""
        running = item.status == "running"
        self._doing = "thinking"
        match item.type:
            case "request":
                self._stage, self._facts, self._tools = "", [], {}
                self._plan = None
            case "steps" if not item.data["replaced"]:
                self._plan = item
            case "reply" if running and item.text:
                self._doing = "writing"
            case "tool":
                self._tools[item.id] = item
                if running:
                    self._doing = item.data["tool"]
            case "notice" if "facts" in item.data:
                self._facts = [str(fact) for fact in item.data["facts"]]
            case "fusion":
                self._stage = item.data["stage"]
            case "tier":
                self._stage = item.data["tier"]

    def redraw(self) -> None:
        if not self.is_attached:
            return
        chat = self._conversation
        cost, left = chat.cost, chat.budget_left
        tokens = f"{cost.input_tokens:,} in, {cost.output_tokens:,} out"
        budget = "no ceiling" if left is None else f"{dollars(left)} left"
        model = chat.options.model or chat.options.router or self._default_model or "default"
        stage = self._stage
        if stage and self._started is None:
            stage += " (ended)"
        tools = [
            Content.assemble(_MARKS.get(call.status, _FAILED), " ", _plain(call.data["tool"]))
            for call in self._tools.values()
        ]
        facts = [_plain(f"· {fact}", 56) for fact in self._facts[:_MOST_FACTS]]
        plan = self._plan_section()
        sections: dict[str, list[Content]] = {
            **plan,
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
            *map(str.lower, plan),
            f"{cost.input_tokens + cost.output_tokens:,} tokens",
            cost.cost,
            left is not None and budget,
            tools and f"tools {len(tools)}",
            facts and f"facts {len(self._facts)}",
            model,
        ]
        rest = _plain(" · ".join(str(part) for part in brief if part))
        self.strip.update(Content.assemble(self._status(), " · ", rest), layout=False)

    def _plan_section(self) -> dict[str, list[Content]]:
        if not self._plan:
            return {}
        lines, done = plan_lines(self._plan), self._plan.data["done"]
        first = max(0, min(done - 1, len(lines) - _MOST_STEPS))
        shown = [line.truncate(28, ellipsis=True) for line in lines[first : first + _MOST_STEPS]]
        return {f"Plan {done}/{len(lines)}": shown}

    def _status(self) -> Content:
        if self._started is None:
            return Content.styled("● ready", "$text-success")
        seconds = time.monotonic() - self._started
        frame = _SPINNER[int(seconds * 8) % len(_SPINNER)]
        doing = self._doing
        if progress := self._source.progress:
            doing = progress.label
            if progress.total:
                doing += f" {progress.done / progress.total:.0%}"
        return _plain(f"{frame} {one_line(doing, 48)} {seconds:.0f}s").stylize("$text-warning")


def _plain(text: str, limit: int = 200) -> Content:
    return Content(printable(one_line(text, limit)))
