"""Test files rewritten as experiments: with wrong expectations, or in disguise."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import groupby

from chimera_solve._evidence.assertions import Assertion, Block, TestFile, is_constant
from chimera_solve._evidence.cases import assignments_in
from chimera_solve._evidence.shell_cases import comparisons
from chimera_solve._evidence.texts import mentions
from chimera_solve._evidence.tokens import Token

Edit = tuple[int, int, str]
"""A range of a text, and what replaces it."""


@dataclass(frozen=True)
class Falsified:
    edits: list[Edit]
    doomed: set[str]
    """The functions that cannot pass now. The empty name is the file's own top level."""


def falsify(file: TestFile, untouched: Collection[str]) -> Falsified:
    """Make the last assertion of each test expect something else, but for those in `untouched`.

    Only the last, so that the test still makes all its calls.
    """
    if file.suffix == ".sh":
        found = comparisons(file.text)
        # Which of a script's comparisons can end it is hard to say, so all of them change.
        changes = {other_value(comparison.expected) for comparison in found}
        return Falsified(list(changes), {"" for _ in found})
    edits = []
    doomed: set[str] = set()
    spared: set[str] = set()
    for block, assertions in _by_block(file):
        title = block.title if block else ""
        if title in untouched:
            continue
        changeable = [(a, edit) for a in assertions if (edit := _falsified(file, a))]
        certain = [(a, edit) for a, edit in changeable if _always_runs(file, block, a)]
        if changeable:
            edits.append((certain or changeable)[-1][1])
        (doomed if certain else spared).add(title)
    return Falsified(edits, doomed - spared)


def watched(file: TestFile) -> str:
    """Hand the calls in a JavaScript test's assertions to `injected/node_neighbours.cjs`."""
    edits = []
    asserted = [assertion.actual for assertion in file.assertions]
    variables = {tokens[0].source for tokens in asserted if len(tokens) == 1}
    stored = [value for name, value in assignments_in(file) if name.source in variables]
    for tokens in asserted + stored:
        sources = [token.source for token in tokens]
        if "(" not in sources or sources[0] in ("require", "import", "function", "async"):
            continue
        callee = tokens[: sources.index("(")]
        is_path = all(t.kind == "name" for t in callee[::2]) and len(callee) % 2 == 1
        if is_path and all(token.source == "." for token in callee[1::2]):
            name = "".join(token.source for token in callee)
            wrapper = f'process.chimeraWatch("{name}", (...args) => {name}(...args))'
            edits.append((callee[0].start, callee[-1].end, wrapper))
    return edited(file.text, set(edits))


def callers(file: TestFile, titles: Collection[str]) -> set[str]:
    """The tests whose whole body is a call of one of these functions."""
    found = set()
    for block in file.blocks:
        body = file.text[block.start : block.end].splitlines()[1:]
        if len(body) == 1 and body[0].strip().partition("(")[0] in titles:
            found.add(block.title)
    return found


def disguise(file: TestFile, titles: Collection[str], fixed: str) -> str:
    """Give the tests with these titles other names, and run them backwards.

    A name stays if it is used elsewhere in the file, or in the text `fixed`.
    """
    tests = [block for block in file.blocks if block.title in titles]
    tests = [b for b in tests if not any(o.start < b.start < o.end for o in tests)]
    edits = []
    for _, siblings in groupby(tests, key=lambda block: _owner(file, block)):
        blocks = list(siblings)
        for number, (place, block) in enumerate(zip(blocks, reversed(blocks), strict=True)):
            start, text = _start(file, block), file.text
            if text.count(block.title) == 1 and not mentions(fixed, block.title):
                text = edited(text, [(block.name.start, block.name.end, _alias(block, number))])
            moved = text[start : block.end + len(text) - len(file.text)]
            edits.append((_start(file, place), place.end, moved))
    return edited(file.text, edits)


def other_value(token: Token, *, throughout: bool = False) -> Edit:
    """Turn a literal into another of the same type. A text grows, or changes `throughout`."""
    if token.kind == "truth":
        opposites = {"True": "False", "False": "True", "true": "false", "false": "true"}
        return token.start, token.end, opposites[token.source]
    if token.kind == "number":
        value = token.value
        return token.start, token.end, str(value + 1 if not isinstance(value, str) else 1)
    if throughout:
        return token.start, token.end, '"?"'
    if token.kind == "word":
        return token.end, token.end, "x"
    quotes = 3 if token.source.endswith(('"""', "'''")) and len(token.source) >= 6 else 1
    return token.end - quotes, token.end - quotes, "x"


def edited(text: str, edits: Iterable[Edit]) -> str:
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def _by_block(file: TestFile) -> list[tuple[Block | None, list[Assertion]]]:
    """The assertions of each innermost function."""
    found: dict[Block | None, list[Assertion]] = {}
    for assertion in file.assertions:
        around = [block for block in file.blocks if block.start <= assertion.head.start < block.end]
        found.setdefault(around[-1] if around else None, []).append(assertion)
    return list(found.items())


def _falsified(file: TestFile, assertion: Assertion) -> Edit | None:
    is_dynamic = file.suffix == ".py" or file.suffix.endswith(("js", "ts"))
    if not any(token.kind == "name" for token in _parts(assertion)):
        return None
    if assertion.head.source == "if" and is_dynamic:
        return None
    for side in (assertion.expected, assertion.actual):
        literals = [token for token in side if token.is_literal]
        if literals and assertion.expected and is_constant(side) and not _is_set(side):
            if literals[-1].source.startswith("'") and not is_dynamic:
                return None  # A character cannot grow.
            return other_value(literals[-1])
    if assertion.expected and is_dynamic:
        return _wrapped(file, assertion.expected, '["other", ', "]")
    if assertion.condition:
        return _wrapped(file, assertion.condition, "not (" if file.suffix == ".py" else "!(", ")")
    return None


def _parts(assertion: Assertion) -> list[Token]:
    return [*assertion.actual, *assertion.expected]


def _is_set(side: list[Token]) -> bool:
    return side[0].source == "{" and all(token.source != ":" for token in side)


def _wrapped(file: TestFile, tokens: list[Token], before: str, after: str) -> Edit:
    start, end = tokens[0].start, tokens[-1].end
    return start, end, before + file.text[start:end] + after


def _always_runs(file: TestFile, block: Block | None, assertion: Assertion) -> bool:
    """Whether an assertion stands in its function's own body, under no condition or loop."""
    head = assertion.head
    if block is None:
        return file.indent(head) == 0
    earlier = [token for token in file.tokens if block.start <= token.start < head.start]
    if any(token.source == "return" for token in earlier):
        return False
    if head.line == block.name.line:
        return not any(token.source in ("if", "for", "try") for token in earlier)
    body = [t for t in [*earlier, head] if t.line > block.name.line and t.kind != "newline"]
    level = min(
        file.indent(token) for token in body if file.indent(token) > block.indent or token is head
    )
    before = file.text[file.text.rfind("\n", 0, head.start) + 1 : head.start]
    return file.indent(head) == level and not before.strip()


def _start(file: TestFile, block: Block) -> int:
    """Where a test begins, with the decorators or attributes on the lines above it."""
    start = block.start
    while True:
        above = file.text.rfind("\n", 0, max(0, file.text.rfind("\n", 0, start))) + 1
        line = file.text[above:start]
        if above >= start or not line.lstrip().startswith(("@", "#[")) or "\n" not in line:
            return start
        start -= len(line.lstrip())


def _owner(file: TestFile, block: Block) -> int:
    """Where the class or group that holds a test begins."""
    outer = [t for t in file.tokens if t.start < block.start and t.kind == "name"]
    return next((t.line for t in reversed(outer) if file.indent(t) < block.indent), 0)


def _alias(block: Block, number: int) -> str:
    """Runners that sort by name keep the new order too."""
    name = f"{block.title[:4]}_{number:04}_{block.name.line}"
    return f'"case {name[4:]}"' if block.name.is_literal else name
