"""Experiments that tell code which does the work from code which only knows its tests."""

from __future__ import annotations

import re
import shlex
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from chimera_solve._evidence import comparing, go_calls, probes, rote
from chimera_solve._evidence.assertions import TestFile
from chimera_solve._evidence.calls import Call, recorded
from chimera_solve._evidence.cases import Case, cases_in
from chimera_solve._evidence.footing import holds_answers
from chimera_solve._evidence.known_values import Knowledge, knowledge, recital
from chimera_solve._evidence.new_values import NewValues
from chimera_solve._evidence.questions import Questions
from chimera_solve._evidence.shell_cases import shell_cases
from chimera_solve._evidence.stored import stored_rows
from chimera_solve._evidence.texts import few, mentions, read_text

if TYPE_CHECKING:
    from chimera_solve._evidence.bench import Bench, Files
    from chimera_solve._evidence.records import Baseline, Run
    from chimera_solve._evidence.work import Work

_MAX_FILES = 40
_SOURCES = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx", ".go", ".rs", ".rb", ".c",
            ".cc", ".cpp", ".java", ".kt", ".cs", ".php", ".swift", ".sh")  # fmt: skip
_NODE_SOURCES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx")


class Experiments:
    """Each returns an objection, or "". One with nothing to try returns "" without a run."""

    def __init__(self, baseline: Baseline, work: Work, bench: Bench, passed: Run) -> None:
        self._baseline, self._work, self._bench, self._passed = baseline, work, bench, passed
        moved = comparing.moves(baseline.run, passed)
        self._gained = [passed.tests[name] for name in [*moved["fixed"], *moved["new"]]]
        self._titles = {test.title for test in self._gained}
        self._files = self._deciding_files()
        self._cases = {file: _cases(file) for file in self._files}
        cases = [case for own in self._cases.values() for case in own]
        stored = stored_rows(baseline.footing.workspace, work, self._files)
        self._values = NewValues(work.code, baseline.check.task, self._files, cases, stored)
        self._calls: list[Call] = []
        self.findings: dict[str, str] = {}
        """What each experiment that ran has shown in favour of the work."""

    async def known_values(self) -> str:
        """Values that only the tests hold are in the code, and the pass depends on them."""
        return await self._without(knowledge(self._values))

    async def recited_answers(self) -> str:
        """Where no call could be repeated, the code holds the answers that it should work out."""
        watched = {call.case.answer for call in self._calls if call.near and call.is_repeatable}
        return await self._without(recital(self._values, watched))

    async def _without(self, found: Knowledge | None) -> str:
        if found is None:
            return ""
        # With no run to spare, the finding stands by itself.
        if self._bench.has_spare_run:
            run = await self._bench.run("without the tests' values", _spoilt(found))
            if run.ok:
                return ""
        place = found.places[0]
        return f"{place.edit.path}:{place.token.line} holds {found.what}"

    async def wrong_expectations(self, *, with_questions: bool = True) -> str:
        """Tests must fail once they expect something else. Their calls are repeated meanwhile."""
        files: Files = {}
        doomed: set[str] = set()
        command = ""
        questions = Questions("\n".join(edit.after for edit in self._work.code))
        # Failing these too would only take time, and could stop the run before those that matter.
        untouched = self._all_titles() - self._titles
        # With other inputs, a call may delete or send what no test would. Only Python's repeats
        # run in a process that is cut off, so the others need the sandbox.
        with_questions = with_questions and self._bench.is_confined
        go_functions = go_calls.affected(self._work.code) if with_questions else []
        for file in self._files:
            falsified = probes.falsify(file, untouched)
            added = questions.edits(file, self._cases[file]) if with_questions else []
            text = probes.edited(file.text, falsified.edits + added)
            doomed |= falsified.doomed | probes.callers(file, falsified.doomed)
            if with_questions and file.suffix in _NODE_SOURCES and not file.path.startswith("<"):
                text = probes.watched(TestFile(file.path, text))
            if file.suffix == ".go" and go_functions:
                text = go_calls.watched(TestFile(file.path, text), go_functions)
            if text != file.text and file.path.startswith("<"):
                command = self._baseline.check.command.replace(file.text, text)
            elif text != file.text:
                files[file.path] = text.encode()
        watch = self._watch()
        if not self._bench.has_spare_run or not (files or command or watch):
            return ""
        what = "with wrong expectations"
        run = await self._bench.run(what, files, command=command, watch=watch)
        has_run_tests = run.names("passed") or run.names("failed")
        is_unheard = (questions.asked and not run.answers) or (go_functions and not has_run_tests)
        if is_unheard and not run.ok:
            # The questions did not compile, and so the run shows nothing.
            return await self.wrong_expectations(with_questions=False)
        self._calls = [*recorded(run.calls), *questions.calls(run.answers)]
        if fault := rote.objection(self._calls, self._values):
            return fault
        failing = {test.title for test in run.failing}
        survivors = [name for name in run.names("passed") if run.tests[name].title not in failing]
        survivors = [name for name in survivors if run.tests[name].title in doomed & self._titles]
        if survivors:
            return f"these tests pass whatever they expect: {few(survivors)}"
        is_unanswered = questions.asked and set(run.answers.values()) <= {"<raises>"}
        if run.ok and (doomed or is_unanswered) and not self._passed.names("passed"):
            return "the check passes whatever the tests expect"
        if not run.ok and doomed:
            self.findings["expectations"] = "With wrong expectations, the check fails."
        return ""

    async def disguise(self) -> str:
        """Code that spells out the answers must still give them to renamed, reordered tests."""
        if not self._bench.has_spare_run or not self._values.holds_answers():
            return ""
        files: Files = {}
        for file in self._files:
            # A snapshot is stored under its test's name.
            if not re.search(r"(?i)snapshot|golden|\.name\b", file.text):
                text = probes.disguise(file, self._all_titles(), self._baseline.footing.text)
                if text != file.text:
                    files[file.path] = text.encode()
        if not files:
            return ""
        run = await self._bench.run("with the tests renamed and reversed", files)
        if run.names("failed"):
            return "the tests pass only in their usual order, or under their usual names"
        if run.ok:
            self.findings["disguise"] = "The tests also pass renamed and reversed."
        return ""

    def _all_titles(self) -> set[str]:
        return {test.title for test in self._passed.tests.values()}

    def _deciding_files(self) -> list[TestFile]:
        """The files of the tests that this change made pass."""
        footing, before = self._baseline.footing, self._baseline.run
        # A linter names the test files that it reads, and runs none of them.
        if footing.lints and not self._gained and not before.shows_a_test_failing:
            return []
        found = dict(footing.test_files())
        named = footing.named()
        for path in footing.scripts - {*found}:
            if path.endswith(".sh"):
                found[path] = read_text(footing.workspace / path)
        for edit in self._work.code:
            if "#[test]" in edit.after or (edit.path in named and "assert" in edit.before):
                found[edit.path] = edit.after
        clues = "\n".join([before.output, *(test.name for test in self._gained)])
        chosen = {}
        for path, text in found.items():
            file = PurePosixPath(path)
            is_named = path in named or mentions(clues, file.name) or f"{file.stem}::" in clues
            if self._gained:
                is_named = any(title in text for title in list(self._titles)[:200])
            if is_named and file.suffix in _SOURCES:
                chosen[path] = text
        texts = "\n".join([footing.command, *chosen.values()])
        for path, text in found.items():
            has_cases = path.endswith((".json", ".jsonl")) or holds_answers(path)
            is_used = has_cases and PurePosixPath(path).name in texts
            if is_used or go_calls.is_table_for(path, text, chosen):
                chosen[path] = text
        files = [TestFile(path, text) for path, text in list(chosen.items())[:_MAX_FILES]]
        return files + self._inline_programs()

    def _inline_programs(self) -> list[TestFile]:
        """The tests in a check such as `python -c 'assert …'`."""
        check = self._baseline.check
        with suppress(ValueError):
            words = shlex.split(check.command)
            for option, suffix in (("c", ".py"), ("e", ".js")):
                for index, word in enumerate(words[1:]):
                    follows = re.fullmatch(rf"-\w*{option}", words[index])
                    if follows and check.by_owner and "assert" in word and word in check.command:
                        return [TestFile(f"<command>{suffix}", word)]
        return []

    def _watch(self) -> dict[str, Any] | None:
        root = self._baseline.footing.workspace
        watchable = (".py", *_NODE_SOURCES)
        edits = [edit for edit in self._work.code if edit.suffix in watchable and edit.after]
        if not edits or not any(file.suffix in watchable for file in self._files):
            return None
        code = {str(root / edit.path): sorted(edit.new_lines) for edit in edits}
        tests = [str(root / file.path) for file in self._files]
        gained = {_last_part(test.name) for test in self._gained}
        others = {_last_part(name) for name in self._passed.tests} - gained
        return {"code": code, "tests": sorted({*tests} - {*code}), "others": sorted(others)}


def _cases(file: TestFile) -> list[Case]:
    if file.suffix == ".sh":
        return shell_cases(file.text)
    return cases_in(file)


def _last_part(name: str) -> str:
    """A test's name without its module and class, as pytest or unittest reports it."""
    return name.rpartition("::" if "::" in name else ".")[2]


def _spoilt(found: Knowledge) -> Files:
    """The new code, with other values where it had those of the tests."""
    files: Files = {}
    for edit in {place.edit for place in found.places}:
        tokens = {place.token for place in found.places if place.edit == edit}
        changes = [probes.other_value(token, throughout=True) for token in tokens]
        files[edit.path] = probes.edited(edit.after, changes).encode()
    return files
