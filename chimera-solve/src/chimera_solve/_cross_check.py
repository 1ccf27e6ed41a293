"""`--cross-check`: tests that a second model writes from the task, before there is any diff."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.agent import Agent
from chimera.contracts import Router
from chimera.errors import UsageError
from chimera.events import Attempt, Notice
from chimera_solve import _files, _prompts
from chimera_solve._evidence import Baseline, Check, run_once
from chimera_solve._result import with_evidence

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.snapshots import Journal
    from chimera_solve._holdout import Holdout
    from chimera_solve._journals import Journals
    from chimera_solve._options import Options

_ROLE = (
    "Someone else will do the task. You only write tests for it, in new files, in the manner of "
    "the project's own tests. They must pass for every correct solution, so test only what the "
    "task states, with other inputs than the existing tests use. Do not do the task, and change "
    "no existing file. End with one line: COMMAND: and the shell command that runs just your tests."
)
_STEPS = 20


@dataclass(frozen=True)
class Tests:
    """A second model's tests. They are in the workspace only while they run."""

    runtime: Runtime
    journals: Journals
    model: str
    files: dict[str, str]
    check: Check

    async def examine(self, attempt: Attempt, baseline: Baseline) -> Attempt:
        """Return the attempt, disputed if these tests fail on it."""
        if not self.files:
            return self._inconclusive(attempt, "it wrote no tests")
        try:
            async with self.journals.scratch("the cross-check") as journal:
                await blocking.in_thread(partial(self._place, journal), grace=None)
                run = await run_once(self.runtime, self.check, journal)
        except UsageError as error:
            return self._inconclusive(attempt, str(error).rstrip("."))
        if run.tests and run.tests.keys() <= baseline.run.tests.keys():
            return self._inconclusive(attempt, f"`{self.check.command}` ran none of its tests")
        redact = self.runtime.settings.redact_all
        facts = redact({"model": self.model, "passed": run.ok, "tests": self.files})
        whose = f"the tests that {self.model} wrote from the task"
        if run.ok:
            return with_evidence(attempt, f"Cross-check: {whose} pass.", cross_check=facts)
        shown = [*_listing(facts["tests"]), "They printed:", *_indented(run.output, last=20)]
        attempt = with_evidence(attempt, *shown, cross_check={**facts, "output": run.output})
        reasons = filter(None, [attempt.reason, f"{whose} fail"])
        return replace(attempt, status="disputed", reason=", and ".join(reasons))

    def _inconclusive(self, attempt: Attempt, why: str) -> Attempt:
        line = f"The cross-check by {self.model} shows nothing: {why}."
        return with_evidence(attempt, line, cross_check={"model": self.model, "passed": None})

    def _place(self, journal: Journal) -> None:
        workspace = self.runtime.workspace
        with journal.step([workspace / path for path in self.files]):
            for path, text in self.files.items():
                file = workspace / path
                if file.resolve() != file:
                    raise UsageError(f"the work made {path} a link")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, encoding="utf-8")


def other_model(runtime: Runtime, author: str) -> str:
    for model in runtime.one(Router, "fusion").roles(runtime).get("panel", ()):
        if model != author:
            return model
    raise UsageError(f"--cross-check needs a model besides {author}. Set CHIMERA_FUSION_PANEL.")


async def write(
    runtime: Runtime, options: Options, journals: Journals, holdout: Holdout, author: str
) -> Tests:
    """Have a model other than `author` write tests. The workspace is left as it was."""
    model = other_model(runtime, author)
    runtime.emit(Notice(f"{model} writes tests from the task alone."))
    async with holdout.hidden() as view, journals.scratch("writing tests") as journal:
        listing = await blocking.in_thread(partial(_files.listing, runtime.workspace, runtime.home))
        parts = [
            _prompts.repository_map(listing),
            f"The project's check is `{options.verify}`.",
            f"The task to write tests for: {options.task}",
        ]
        agent = Agent(
            view.derive(memory=False),
            model=model,
            role=_ROLE,
            tools=[*_files.reading_tools(runtime), "write_file"],
            max_steps=_STEPS,
            journal=journal,
            stream=False,
            stage="cross-check",
            inner=True,
        )
        turn = await agent.run("\n\n".join(parts))
        added = [c.path for c in journal.changes if c.kind == "added" and not c.folder]
        files = {path: _files.read_text(runtime.workspace / path) for path in added}
    check = Check.of(options)
    _, named, rest = turn.text.rpartition("COMMAND:")
    if named and (command := rest.strip("*`\n ").partition("\n")[0].strip("` ")):
        check = Check(command, options.task, by_owner=False)
    return Tests(runtime, journals, model, files, check)


def _listing(files: dict[str, str]) -> list[str]:
    lines = []
    for path, text in files.items():
        lines += [f"{path}:", *_indented(text, last=60)]
    return lines


def _indented(text: str, *, last: int) -> list[str]:
    return [f"  {line}".rstrip() for line in text.splitlines()[-last:]]
