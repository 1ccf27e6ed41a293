"""The cases of a shell script that compares what a command prints with what it should print."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace

from chimera_solve._evidence.cases import Case
from chimera_solve._evidence.tokens import Token, Value, tokenize, values

_OUTPUT = r"""\$\((?:'[^']*'|"[^"]*"|[^()'"])*\)"""
_WORD = re.compile(rf"""#.*|(?:"(?:{_OUTPUT}|\\.|[^"\\])*"|'[^']*'|{_OUTPUT}|[^\s"';|&])+|[;|&]+""")
_ASSIGNMENT = re.compile(r"(\w+)=(.+)")
_VARIABLE = re.compile(r'"?\$\{?(\w+|@)\}?"?')
_FUNCTION = re.compile(r"(?ms)^(?:function )?(\w+) *\(\) *\{(?: ([^\n]*)\}$|(.*?)^\})")
_COMPARES = ("=", "==", "!=", "-eq", "-ne")
_NUMBERS = re.compile(r"[-\d.,\s\[\]]*\d[,\s\]]*")


@dataclass(frozen=True)
class Comparison:
    command: list[Token]
    expected: Token
    place: int
    """Where its line begins."""


def comparisons(script: str) -> list[Comparison]:
    """`[ "$(square 12)" = 144 ]`, also through variables or a function of the script's own."""
    helpers = {match[1]: match[2] or match[3] or "" for match in _FUNCTION.finditer(script)}
    known: dict[str, Token] = {}
    found = []
    for line in re.finditer(r"(?:.*\\\n)*.+", script):
        words = _words(line[0], line.start())
        name = words[0].source if words else ""
        if name in helpers or re.fullmatch(r"(?i)assert_?eq\w*", name):
            arguments = [_value(word, known) for word in words[1:]]
            pairs = _through(helpers.get(name, '[ "$1" = "$2" ]'), arguments)
        else:
            pairs = _compared(words, known)
        for command, expected in pairs:
            if expected.is_literal and _is_the_projects(command, script):
                found.append(Comparison(command, expected, line.start()))
    return found


def shell_cases(script: str) -> list[Case]:
    found = comparisons(script)
    spellings = [{word.source for word in comparison.command} for comparison in found]
    cases = []
    for comparison in found:
        question = list(comparison.command)
        for index, word in enumerate(question):
            # A bare word that recurs is a subcommand, and no input.
            recurs = sum(word.source in words for words in spellings) > 1
            is_word = word.source.replace("_", "").isalnum()
            is_input = _NUMBERS.fullmatch(word.source) or (is_word and not recurs)
            if not index or (word.kind == "word" and not is_input):
                question[index] = replace(word, kind="name")
        inputs = tuple(value for text in values(question) for value in printed(str(text)))
        group = " ".join(word.source for word in question if not word.is_literal)
        answer = printed(str(comparison.expected.value))
        cases.append(Case(inputs, answer, group, question, comparison.place))
    return [case for case in cases if case.inputs]


def printed(text: str) -> tuple[Value, ...]:
    """The numbers that a text lists, or else the text."""
    if _NUMBERS.fullmatch(text) or text.lower() in ("true", "false"):
        return tuple(values(tokenize(text, "")))
    return (text,)


def _compared(words: list[Token], known: dict[str, Token]) -> Iterator[tuple[list[Token], Token]]:
    """The command and the expectation on a line. Its assignments are added to `known`."""
    for word in words:
        if assignment := _ASSIGNMENT.fullmatch(word.source):
            value = _word(assignment[2], word.start + assignment.start(2))
            known[assignment[1]] = _value(value, known)
    words = [_value(word, known) for word in words]
    pairs = [words[n - 1 : n + 2 : 2] for n, word in enumerate(words) if word.source in _COMPARES]
    ending = " ".join(word.source for word in words[-4:-1])
    if re.fullmatch(r"\| grep -q[xF]*", ending) and words[0].source not in ("if", "!"):
        yield words[:-4], words[-1]
    for pair in (pair for pair in pairs if len(pair) == 2):
        for one, other in (pair, pair[::-1]):
            if output := re.fullmatch(rf'"?({_OUTPUT})"?', one.source):
                command = _words(output[1][2:-1], one.start + output.start(1) + 2)
                yield [_value(word, known) for word in command], other
                return


def _through(body: str, arguments: list[Token]) -> Iterator[tuple[list[Token], Token]]:
    """What a function compares when it is called with these arguments."""
    known = {str(number): word for number, word in enumerate(arguments, 1)}
    rest = arguments[sum(int(count or 1) for count in re.findall(r"\bshift(?: (\d))?", body)) :]
    for line in body.splitlines():
        for command, expected in _compared(_words(line, 0), known):
            spread = [rest if word.source == '"$@"' else [word] for word in command]
            if expected in arguments:
                yield [word for words in spread for word in words], expected


def _is_the_projects(command: list[Token], script: str) -> bool:
    """Whether a command runs more than the system's own tools, as `uname -s` does not."""
    if not command or any(_VARIABLE.fullmatch(word.source) for word in command[1:]):
        return False
    names_a_file = any(re.search(r"\./|\.(sh|py|[cm]?js|rb|pl)\b", w.source) for w in command)
    has_functions = re.search(r"(?m)^(\.|source) ", script)
    return names_a_file or bool(has_functions) or not shutil.which(command[0].source)


def _words(text: str, start: int) -> list[Token]:
    found = [_word(match[0], start + match.start()) for match in _WORD.finditer(text)]
    return [word for word in found if word.source != "\\" and not word.source.startswith("#")]


def _word(source: str, start: int) -> Token:
    kind = "name"
    if source.isdecimal():
        kind = "number"
    elif re.fullmatch(r"""'[^']*'|"[^"$`]*\"""", source):
        kind = "text"
    elif re.fullmatch(r"[\w.,:-]+", source):
        kind = "word"
    return Token(kind, source, start, 0)


def _value(word: Token, known: dict[str, Token]) -> Token:
    variable = _VARIABLE.fullmatch(word.source)
    return known.get(variable[1], word) if variable else word
