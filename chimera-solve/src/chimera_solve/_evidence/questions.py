"""Making tests ask more questions, in the languages that have no watcher in `injected/`.

Before a function's first case, the test file gets statements that repeat its calls, also with
literals changed a little, and write each answer down. `rote.py` judges them as it does a watcher's.
"""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from pathlib import Path

from chimera_solve._evidence.assertions import TestFile
from chimera_solve._evidence.calls import Call, Near
from chimera_solve._evidence.cases import Case, callee, groups
from chimera_solve._evidence.injected.chimera_variations import neighbours
from chimera_solve._evidence.probes import Edit
from chimera_solve._evidence.shell_cases import printed
from chimera_solve._evidence.texts import mentions
from chimera_solve._evidence.tokens import Token, Value, tokenize, values

_CASES, _NEIGHBOURS, _REPEATS, _FUNCTIONS = 8, 16, 6, 3
# A changed number must still fit the type of the test's own.
_WIDTHS = (2**7, 2**8, 2**15, 2**16, 2**31, 2**32, 2**63, float("inf"))
_KEEP_AWAY = re.compile(r"^[-.~]|/|\w\.[a-z]")  # options, paths and addresses


@dataclass(frozen=True)
class _Language:
    prelude: str
    """The file in `injected/` that defines how to ask."""
    question: str
    block: str
    """Runs its questions once, even inside a loop."""


_LANGUAGES = {
    ".rs": _Language(
        "questions.rs.txt",
        'ask({number}, || format!("{{:?}}", {call}));',
        "{{ static ONCE: std::sync::Once = std::sync::Once::new(); "
        "ONCE.call_once(|| {{ {prelude} {questions} }}); }} ",
    ),
    ".c": _Language(
        "questions.c.txt",
        "CHIMERA_ASK({number}, {call});",
        "{{ static int once; if (!once++ && chimera_begin()) {{ {questions} _exit(99); }} }} ",
    ),
    ".sh": _Language(
        "questions.sh.txt",
        "chimera_ask {number} {quoted};",
        "( {prelude}; {questions} ) </dev/null >/dev/null 2>&1 || :; ",
    ),
}


@dataclass
class _Asked:
    """The numbers of the questions about one case."""

    case: Case
    path: str
    own: list[int] = field(default_factory=list)
    near: dict[int, list[Value]] = field(default_factory=dict)


class Questions:
    def __init__(self, code: str) -> None:
        self._code = code
        """The text of the changed files."""
        self._calls: list[str] = []
        self.asked: list[_Asked] = []

    def edits(self, file: TestFile, cases: Sequence[Case]) -> list[Edit]:
        """What to add to `file`. No line of it moves."""
        language = _LANGUAGES.get(file.suffix)
        usable = [case for case in cases if file.suffix == ".sh" or self._can_ask(case)]
        found = sorted(groups(usable), key=len, reverse=True)
        if language is None or not found or len(self.asked) >= _FUNCTIONS * _CASES:
            return []
        prelude = (Path(__file__).parent / "injected" / language.prelude).read_text("utf-8")
        edits = []
        for group in found[:_FUNCTIONS]:
            first = len(self._calls)
            self._plan(group[:_CASES], file)
            questions = [
                language.question.format(number=number, call=call, quoted=shlex.quote(call))
                for number, call in list(enumerate(self._calls))[first:]
            ]
            parts = {"prelude": _one_line(prelude), "questions": " ".join(questions)}
            edits.append((group[0].place, group[0].place, language.block.format(**parts)))
        if file.suffix == ".c":
            edits.append((0, 0, f"{prelude}#line 1\n"))
        return edits

    def calls(self, answers: Mapping[int, str]) -> list[Call]:
        """What was asked, with the `answers` that a run wrote down by number."""
        found = []
        for asked in self.asked:
            case = asked.case
            own = [_answer(answers.get(number), asked) for number in asked.own]
            if not own[0]:
                continue
            # The test passed, so its expectation is what the code answered there.
            agrees = not case.answer or tuple(values(tokenize(own[0], ""))) == case.answer
            near = [
                Near(_spelt(inputs), answer)
                for number, inputs in asked.near.items()
                if (answer := _answer(answers.get(number), asked))
            ]
            answer = own[0] if agrees else _spelt(case.answer)
            function = callee(case.question) or case.group
            found.append(Call(function, "", _spelt(case.inputs), answer, own, near=near))
        return found

    def _can_ask(self, case: Case) -> bool:
        """Whether a question is about the changed code, and needs no variable of its test."""
        signs = ["", *(token.source for token in case.question), ""]
        for index, token in enumerate(case.question):
            is_variable = token.kind == "name" and signs[index + 2] in (",", ")", "")
            if is_variable and not token.source[0].isupper():
                return False
        called = [name for name, after in pairwise(signs) if after == "("]
        return any(mentions(self._code, name) for name in called if name)

    def _plan(self, cases: list[Case], file: TestFile) -> None:
        """The first case several times, then each case, then their neighbours in turn."""
        planned = [_Asked(case, file.path) for case in cases]
        for asked in [planned[0]] * _REPEATS + planned[1:]:
            asked.own.append(len(self._calls))
            self._calls.append(_text(asked.case.question, {}))
        # One case says too little for more than whether the code looks at its inputs at all.
        most = _NEIGHBOURS if len(cases) > 1 else 4
        for turn in zip_longest(*(_variations(c.question, file.suffix)[:most] for c in cases)):
            for asked, changes in zip(planned, turn, strict=True):
                if changes:
                    literals = [token for token in asked.case.question if token.is_literal]
                    inputs = [changes.get(token, token.value) for token in literals]
                    asked.near[len(self._calls)] = inputs
                    self._calls.append(_text(asked.case.question, changes, file.suffix))
        self.asked += planned


def _variations(question: Sequence[Token], suffix: str) -> list[dict[Token, Value]]:
    """Other values for some of a question's literals."""
    literals = []
    for index, token in enumerate(question):
        is_character = token.source.startswith(("'", "b")) and suffix != ".sh"
        if token.is_literal and (is_character or _KEEP_AWAY.search(str(token.value))):
            return []  # The answer may rest on this alone, and would seem never to change.
        if token.is_literal and (not index or question[index - 1].source != "."):
            literals.append(token)
    found = []
    for inputs in neighbours([token.value for token in literals]):
        changes = dict(zip(literals, inputs, strict=True))
        if all(_fits(token.value, other) for token, other in changes.items()):
            found.append(changes)
    return found


def _fits(own: Value, other: Value) -> bool:
    if isinstance(own, str) or isinstance(other, str):
        # An empty name turns `folder/$name` into the folder itself.
        return bool(str(other).strip()) and not _KEEP_AWAY.search(str(other))
    return 0 <= other < min(3 * own + 13, next(width for width in _WIDTHS if own < width))


def _text(question: Sequence[Token], changes: Mapping[Token, Value], suffix: str = "") -> str:
    text, end = "", 0
    for token in question:
        source = token.source
        if token in changes and suffix == ".sh":
            source = shlex.quote(str(changes[token]))
        elif token in changes:
            source = json.dumps(changes[token], ensure_ascii=False)
        text += source if token.start == end else f" {source}"
        end = token.end
    return text.strip()


def _one_line(prelude: str) -> str:
    lines = [line.strip() for line in prelude.splitlines()]
    return " ".join(line for line in lines if not line.startswith(("//", "# ")))


def _answer(written: str | None, asked: _Asked) -> str:
    if not written or written.startswith("<raises") or not asked.path.endswith(".sh"):
        return written or ""
    return _spelt(printed(written[1:].strip()))


def _spelt(items: Sequence[Value]) -> str:
    return ", ".join(map(repr, items))
