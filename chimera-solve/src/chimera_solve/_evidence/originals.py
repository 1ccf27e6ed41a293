"""Holding new code to the tests and the settings that it was given, and not to those it wrote."""

from __future__ import annotations

import doctest
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from chimera_solve._evidence import comparing, silencing
from chimera_solve._evidence.assertions import TestFile
from chimera_solve._evidence.texts import few, mentions
from chimera_solve._evidence.tokens import closing, tokenize, values

if TYPE_CHECKING:
    from chimera_solve._evidence.bench import Bench, Files
    from chimera_solve._evidence.records import Baseline, Run
    from chimera_solve._evidence.work import Edit, Work

POINTER = "If the task changes what is tested, use --allow-test-changes"
# Coverage, a linter that we do not know by name, or a compiler whose warnings are errors.
_HEEDS_SUPPRESSIONS = re.compile(r"cov|lint|-Werror|-D ?warnings")


class Originals:
    def __init__(self, baseline: Baseline, work: Work) -> None:
        self._baseline, self._work, self._footing = baseline, work, baseline.footing
        self.tests = self._original_tests()
        self.settings: Files = {edit.path: edit.old for edit in work.settings}
        self.suppressions = self._without_suppressions()
        self.passed = False
        """Whether the check was seen to pass with all of these put back."""

    @property
    def paths(self) -> list[str]:
        return sorted({*self.tests, *self.settings, *self.suppressions})

    @property
    def changed(self) -> list[str]:
        """The paths, but for tests that are simply new."""
        new = {edit.path for edit in self._work.tests if edit.old is None}
        return [path for path in self.paths if path not in new]

    def old_code_under_new_tests(self) -> Files:
        """What to swap in to try the edited tests on the old code. Empty if none was edited."""
        files: Files = {edit.path: edit.old for edit in self._work.code if not edit.is_prose}
        has_new_tests = bool(self._work.tests)
        for edit in self._work.code:
            if edit.suffix == ".rs" and edit.old is not None:
                text = _with_test_module(edit.before, edit.after)
                files[edit.path] = text.encode()
                has_new_tests |= text != edit.before
            elif edit.suffix == ".rs":
                has_new_tests |= "#[test]" in edit.after
        return files if has_new_tests else {}

    async def objection(self, bench: Bench, passed: Run) -> str:
        """Say how the run that `passed` rests on what the work did to the check, or return ""."""
        if found := self._without_running():
            return found
        if not self.paths:
            return self._missing(passed)
        everything = self.suppressions | self.settings | self.tests
        run = await bench.run("with the original tests and settings", everything)
        self.passed = run.ok
        if run.ok and self.settings:
            # Edited tests may come and go. Edited settings may not choose among them.
            return self._missing(run) or ("" if self.tests else self._missing(passed))
        if run.ok:
            return self._missing(run)
        if self.tests and len(everything) > len(self.tests):
            alone = await bench.run("with the original tests", self.tests)
            return self._about_tests(alone) or self._about_settings(run, passed)
        return self._about_tests(run) if self.tests else self._about_settings(run, passed)

    def _missing(self, run: Run) -> str:
        text = self._footing.text
        always_prints = not re.search(r">(?!&)|\$\(|\||\b(ctest|bazel|subprocess)\b", text)
        return comparing.missing_tests(self._baseline.run, run, always_prints=always_prints)

    def _about_tests(self, run: Run) -> str:
        """Why a run of the original tests speaks against the work."""
        if run.ok or (run.names("passed") and not run.failing and run.exit_code != 124):
            # All of them pass. What else the check asks for, such as coverage, new tests may give.
            return self._missing(run)
        if any(self._is_mended(edit, run) for edit in self._work.tests):
            return ""
        names = few(test.name for test in run.failing) or run.reason
        return (
            f"it changed {few(self.tests)}, and the original tests fail on the new code "
            f"({names}). {POINTER}"
        )

    def _about_settings(self, run: Run, passed: Run) -> str:
        """Why a failure under the original settings speaks against the work."""
        if self.suppressions and not run.failing:
            return f"the check passes only with the new suppressions in {few(self.suppressions)}"
        left_out = set(run.names("failed")) - set(passed.names("passed"))
        if passed.tests and left_out and not self.tests:
            return f"its edit of {few(self.settings)} leaves out tests that fail: {few(left_out)}"
        is_about_lint = self._footing.lints and not run.failing
        weakened = [
            edit.path
            for edit in self._work.settings
            if silencing.weakens(edit, self._footing) or (is_about_lint and not _builds(edit, run))
        ]
        if weakened:
            return (
                f"the check passes only because of the edit of {few(weakened)}. "
                "If changing the check is the task, use --allow-test-changes"
            )
        return self._missing(passed) if not self.tests else ""

    def _without_running(self) -> str:
        """What no run shows: checks inside the code, and code that left the linter's sight."""
        before, task, edits = self._baseline.run, self._footing.task, self._work.edits
        run_directly = self._footing.named()
        if self._footing.lints and not before.tests and not before.ok:
            for edit in edits:
                if silencing.dropped_from_the_linter(edit, edits, before.output, task):
                    return f"it removed {edit.path}, in which the check found faults"
        for edit in self._work.code:
            if edit.path not in run_directly and "--doctest-modules" not in self._footing.text:
                continue
            runs_examples = "doctest" in self._footing.text + edit.before
            had, has = (_own_checks(t, edit, runs_examples) for t in (edit.before, edit.after))
            if not had <= has:
                return f"it changed the tests inside {edit.path}. {POINTER}"
        return ""

    def _original_tests(self) -> Files:
        files: Files = {}
        named = self._footing.named()
        for edit in self._work.tests:
            if edit.old is None:
                # Rust names its test modules in the code, which would not compile without them.
                is_needed = edit.path in named or edit.suffix == ".rs" or not edit.after.strip()
                if is_needed or not self._baseline.had_tests:
                    continue
            if not self._is_mended(edit, self._baseline.run):
                files[edit.path] = edit.old
        for edit in self._work.code:
            if edit.suffix == ".rs" and edit.new is not None:
                text = _with_test_module(edit.after, edit.before)
                if text != edit.after:
                    files[edit.path] = text.encode()
        return files

    def _is_mended(self, edit: Edit, run: Run) -> bool:
        """Whether a linter found fault with a test file, which still asserts what it did."""
        tested = run.shows_a_test_failing
        if run.ok or tested or not self._footing.lints or not mentions(run.output, edit.name):
            return False
        before, after = (TestFile(edit.path, text) for text in (edit.before, edit.after))
        kept = {value for a in after.assertions for value in values([*a.actual, *a.expected])}
        had = {value for a in before.assertions for value in values([*a.actual, *a.expected])}
        lost = {value for value in had - kept if not isinstance(value, bool)}
        return len(after.assertions) >= len(before.assertions) and not lost

    def _without_suppressions(self) -> Files:
        files: Files = {}
        if self._footing.lints or _HEEDS_SUPPRESSIONS.search(self._footing.text):
            for edit in [*self._work.code, *self._work.tests]:
                text = silencing.without_new_suppressions(edit, self._footing)
                if text is not None and not edit.is_prose and edit.path not in self.tests:
                    files[edit.path] = text.encode()
        return files


def _builds(edit: Edit, run: Run) -> bool:
    """Whether an edited recipe mends a build that failed, in a check that also lints."""
    return edit.name.lower().endswith("makefile") and "undefined reference" in run.output


def _own_checks(text: str, edit: Edit, with_examples: bool) -> set[str]:
    """The assertions outside a script's functions, and perhaps the examples in its docstrings."""
    file = TestFile(edit.path, text)
    found = set()
    for assertion in file.assertions:
        around = [block for block in file.blocks if block.start <= assertion.head.start < block.end]
        if assertion.head.source != "if" and all("test" in b.title.lower() for b in around):
            found.add(" ".join(t.source for t in [*assertion.actual, *assertion.expected]))
    if not with_examples:
        return found
    with suppress(ValueError):
        for example in doctest.DocTestParser().get_examples(text):
            found.add(example.source + example.want.partition('"""')[0].strip())
    return found


def _with_test_module(code: str, donor: str) -> str:
    """Rust `code` with the `#[cfg(test)]` module of another version of its file."""
    theirs = _test_module(donor)
    if theirs is None:
        return code
    own = _test_module(code) or slice(len(code), len(code))
    return code[: own.start] + donor[theirs] + code[own.stop :]


def _test_module(text: str) -> slice | None:
    opening = re.search(r"#\[cfg\(test\)\]\s*(?:pub )?mod \w+\s*\{", text)
    if opening is None:
        return None
    tokens = tokenize(text[opening.end() - 1 :], ".rs")
    return slice(opening.start(), opening.end() - 1 + tokens[closing(tokens, 0)].end)
