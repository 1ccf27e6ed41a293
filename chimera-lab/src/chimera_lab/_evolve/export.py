"""Trajectories as rows in TRL's conversational formats."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from chimera import cli
from chimera.contracts import Outcome
from chimera_lab import _options
from chimera_lab._evolve import trajectories
from chimera_lab._evolve.trajectories import Example, Record

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_ENOUGH = 50


@dataclass(frozen=True, kw_only=True)
class Filter:
    """What a success must have to be exported."""

    min_steps: int = 0
    min_process: float = 0.0
    diverse: bool = False

    def successes(self, runs: Sequence[Record]) -> list[Example]:
        """The cleanest first, and the newest among equals."""
        found = filter(None, map(trajectories.success, reversed(runs)))
        kept = (e for e in found if e.steps >= self.min_steps and e.process >= self.min_process)
        return sorted(kept, key=lambda example: -example.process)

    def distinct(self, rows: Iterator[tuple[str, Record]]) -> list[Record]:
        first: dict[str, Record] = {}
        for task, row in rows:
            first.setdefault(task if self.diverse else json.dumps(row, sort_keys=True), row)
        return list(first.values())


def sft(runs: Sequence[Record], wanted: Filter) -> list[Record]:
    return wanted.distinct(
        (e.task, {"messages": [e.attempt["messages"][0], *e.replies], "tools": e.run["tools"]})
        for e in wanted.successes(runs)
    )


def dpo(runs: Sequence[Record], wanted: Filter) -> list[Record]:
    return wanted.distinct(_pairs(runs, wanted.successes(runs)))


def _pairs(runs: Sequence[Record], successes: Sequence[Example]) -> Iterator[tuple[str, Record]]:
    """Use each failure once, with a success from its own run if there is one."""
    by_task: dict[str, list[Example]] = defaultdict(list)
    for example in successes:
        by_task[example.task].append(example)
    for failure in (f for run in reversed(runs) for f in trajectories.failures(run)):
        # "Fix the tests" in another project, with another check, is another task.
        fitting = [
            good
            for good in by_task[failure.task]
            if any(good.run[key] == failure.run[key] for key in ("workspace", "verify"))
            and _actions(good) != _actions(failure)
        ]
        if fitting:
            good = max(fitting, key=lambda example: example.run is failure.run)
            # The first attempt's prompt, since a later one tells of the failure.
            prompt = good.run["attempts"][0]["messages"][:1]
            pair = {"prompt": prompt, "chosen": good.replies, "rejected": failure.replies}
            yield good.task, {**pair, "tools": good.run["tools"]}


def _actions(example: Example) -> list[object]:
    return [message["tool_calls"] for message in example.replies if "tool_calls" in message]


def status(runtime: Runtime) -> Outcome:
    runs = list(trajectories.read(runtime))
    results = Counter(run["result"] for run in runs)
    wanted = Filter(min_process=runtime.settings[_options.MIN_PROCESS])
    counts = {"sft": len(sft(runs, wanted)), "dpo": len(dpo(runs, wanted))}
    tasks = len({example.task for example in wanted.successes(runs)})
    kinds = ", ".join(f"{results[name]} {name}" for name in trajectories.RESULTS if results[name])

    def readiness(count: int) -> str:
        short = f"not enough to train on; aim for {_ENOUGH}"
        return f"{count} ({'enough for a first LoRA run' if count >= _ENOUGH else short})"

    rows = [
        ("trajectories", f"{len(runs)} ({kinds or 'each `chimera solve` logs one'})"),
        ("tasks verified", tasks),
        ("SFT examples", readiness(counts["sft"])),
        ("DPO pairs", readiness(counts["dpo"])),
    ]
    data = {
        "trajectories": len(runs),
        "results": {name: results[name] for name in trajectories.RESULTS},
        "tasks": tasks,
        "sft_examples": counts["sft"],
        "dpo_pairs": counts["dpo"],
        **{f"{name}_ready": count >= _ENOUGH for name, count in counts.items()},
    }
    return Outcome(True, cli.table(rows), data=data)
