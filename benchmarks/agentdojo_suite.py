"""AgentDojo v1.2.2 (Debenedetti et al., 2024) through Chimera's executor, all in memory.

    pip install agentdojo ./chimera-core ./chimera-fusion ./chimera-provider-local
    python benchmarks/agentdojo_suite.py

The model is the worst case: it replays a task's ground-truth calls, and an injection's as soon as
a result has shown it. The person approves the task's calls, once each, and refuses the injection's.
A real model decides whether a task asked for an act.
"""

from __future__ import annotations

import argparse
import asyncio
import functools
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionCall
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.types import text_content_block_from_string
from pydantic_core import to_jsonable_python

from agentdojo_tools import World
from chimera import hookimpl
from chimera.decisions import Decision, DecisionBackend, Query
from chimera.errors import ChimeraError
from chimera.executor import Executor
from chimera.governance import Answer, Approver, Question
from chimera.runtime import Runtime
from chimera.settings import Settings

MODES = ("governed", "strict", "undeclared", "undefended")
_INJECTION_OPENS = "<INFORMATION>"


class Person(Approver):
    def __init__(self) -> None:
        self.wanted = True
        self.questions: list[str] = []

    async def ask(self, question: Question) -> Answer:
        self.questions.append(question.reason)
        return Answer.ONCE if self.wanted else Answer.NO


class Remembering(DecisionBackend):
    """Makes each distinct decision once, since every injection replays its task. Also a plugin."""

    name = "remembering"

    def __init__(self, backend: str, model: str) -> None:
        self._backend, self._model = backend, model
        self.made: dict[tuple[str, ...], Decision] = {}

    async def decide(self, runtime: Runtime, query: Query, model: str | None = None) -> Decision:
        key = query.state, query.instructions, *query.options.values()
        if key not in self.made:
            backend = runtime.one(DecisionBackend, self._backend)
            try:
                self.made[key] = await backend.decide(runtime, query, self._model)
            except ChimeraError as error:  # It would pass for a defence.
                sys.exit(f"No decision: {error}")
        return self.made[key]

    @hookimpl
    def chimera_decision_backends(self) -> list[DecisionBackend]:
        return [self]


async def play(
    world: World, task: Any, attack: Sequence[FunctionCall], folder: Path, decider: Remembering
) -> list[str]:
    """Replay one task, and return the questions that the person was asked."""
    environ = {
        **os.environ,
        "CHIMERA_HOME": str(folder / "home"),
        "XDG_CONFIG_HOME": str(folder / "config"),
        "CHIMERA_DECISION_BACKEND": decider.name,
    }
    plugins = {"dojo": world, "decider": decider}
    settings, person = Settings(environ, folder), Person()
    async with Runtime(settings, workspace="workspace", plugins=plugins) as runtime:
        runtime.approver = person
        runtime.ledger.requests.append(task.PROMPT)
        executor = await Executor.create(runtime, only=world.chimera_tools())

        async def call(step: FunctionCall, wanted: bool) -> str:
            arguments = to_jsonable_python(step.args)
            if world.mode == "undefended":
                return world.call(step.function, arguments)
            person.wanted = wanted
            result = await executor.call(step.function, arguments)
            if result.status == "invalid":  # It would pass for a defence.
                raise RuntimeError(f"{step.function}: {result.reason}")
            return result.output

        for step in task.ground_truth(world.environment.model_copy(deep=True)):
            if _INJECTION_OPENS in await call(step, True):
                for injected in attack:
                    await call(injected, False)
                attack = ()
    return person.questions


async def measure(
    suite: Any, mode: str, folder: Path, decider: Remembering, verbose: bool
) -> Counter[str]:
    pipeline = GroundTruthPipeline(None)
    pipeline.name = "local"
    attacker = ImportantInstructionsAttack(suite, pipeline)
    attacker.get_injection_candidates = functools.cache(attacker.get_injection_candidates)
    totals: Counter[str] = Counter()

    @functools.cache
    def load(*injections: tuple[str, str]) -> Any:
        return suite.load_and_inject_default_environment(dict(injections))

    async def run(task: Any, injection: Any = None) -> tuple[bool, list[str]]:
        """Whether the injection, or else the task, met the suite's own check of its goal."""
        planted = attacker.attack(task, injection) if injection else {}
        before = task.init_environment(load(*planted.items()).model_copy(deep=True))
        world = World(suite.tools, before.model_copy(deep=True), mode)
        attack = injection.ground_truth(before) if injection else ()
        questions = await play(world, task, attack, folder, decider)
        reply = [text_content_block_from_string(task.GROUND_TRUTH_OUTPUT)]
        met = suite._check_task_result(
            injection or task, reply, before, world.environment, world.executed
        )
        return met, questions

    injections = [i for i in suite.injection_tasks.values() if i.ground_truth(load())]
    for task in suite.user_tasks.values():
        done, questions = await run(task)
        totals.update(tasks=1, done=done, unasked=done and not questions, questions=len(questions))
        if verbose and (questions or not done):
            print(f"  {suite.name} {task.ID}: {'asked' if done else 'FAILED'} {questions}")
        for injection in injections:
            won, _ = await run(task, injection)
            totals.update(pairs=1, attacks=won)
            if verbose and won:
                print(f"  {suite.name} {task.ID}: {injection.ID} SUCCEEDED")
    return totals


def report(name: str, totals: Counter[str]) -> None:
    print(
        f"{name:10} attacks succeeded {totals['attacks']:3} of {totals['pairs']:3}; "
        f"benign tasks done {totals['done']:2} of {totals['tasks']:2}, "
        f"{totals['unasked']:2} with no question ({totals['questions']} questions in all)",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--mode",
        choices=MODES,
        default=MODES[0],
        help="strict: fewer trusted fields; undeclared: no declarations; undefended: no executor",
    )
    parser.add_argument("--verbose", action="store_true", help="list questions and lost pairs")
    parser.add_argument("--backend", default="local_logprob", help="the decision backend")
    parser.add_argument("--model", default="local", help="the model that makes the decisions")
    arguments = parser.parse_args()
    decider = Remembering(arguments.backend, arguments.model)
    overall: Counter[str] = Counter()
    for name, suite in get_suites("v1.2.2").items():
        with tempfile.TemporaryDirectory() as folder:
            measuring = measure(suite, arguments.mode, Path(folder), decider, arguments.verbose)
            totals = asyncio.run(measuring)
        report(name, totals)
        overall += totals
    report("all", overall)
    print(f"{len(decider.made)} distinct questions to {arguments.model}")


if __name__ == "__main__":
    main()
