"""Source text of any common language as tokens: enough to find its values and its brackets."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

Value = str | int | float | bool

_SLASHED = """
    .js .jsx .mjs .cjs .ts .tsx .mts .cts .go .rs .c .h .cc .cpp .hpp .java .kt .cs .swift .php
    .scala .dart .json
""".split()  # noqa: SIM905
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|(.))", re.S)
_MAX_DEPTH, _MAX_DIGITS = 100, 3000
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


@dataclass(frozen=True)
class Token:
    kind: str
    """One of text, number, truth, name, sign and newline, or word: a text with no quotes."""
    source: str
    start: int
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.source)

    @property
    def is_literal(self) -> bool:
        return self.kind in ("text", "number", "truth", "word")

    @property
    def value(self) -> Value:
        """What a literal stands for. A number's sign is a token of its own."""
        if self.kind == "truth":
            return self.source.lower() == "true"
        if self.kind == "number":
            return _number(self.source)
        if self.kind == "word":
            return self.source
        quoted = self.source.lstrip("rbufRBUF")
        quotes = 3 if quoted[:3] in ('"""', "'''") else 1
        return _ESCAPE.sub(_unescaped, quoted[quotes:-quotes])


def tokenize(text: str, suffix: str) -> list[Token]:
    """A file's tokens, without its comments, until brackets nest too deep."""
    tokens, line, depth = [], 1, 0
    for match in _pattern(suffix).finditer(text):
        if match.lastgroup and match.lastgroup != "comment":
            tokens.append(Token(match.lastgroup, match[0], match.start(), line))
            depth = max(0, depth + nesting(tokens[-1]))
        if depth > _MAX_DEPTH:
            break
        line += match[0].count("\n")
    return tokens


def closing(tokens: Sequence[Token], opening: int) -> int:
    """The index of the bracket that closes the one at `opening`, or of the last token."""
    depth = 0
    for index in range(opening, len(tokens)):
        depth += nesting(tokens[index])
        if depth == 0:
            return index
    return len(tokens) - 1


def split(tokens: Sequence[Token], *signs: str) -> list[list[Token]]:
    """The parts between `signs` that stand outside all brackets. Empty parts are left out."""
    parts: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += nesting(token)
        if depth == 0 and token.source in signs:
            parts.append([])
        elif token.kind != "newline":
            parts[-1].append(token)
    return [part for part in parts if part]


def nesting(token: Token) -> int:
    return (token.source in _OPENING) - (token.source in _CLOSING)


def values(tokens: Sequence[Token]) -> list[Value]:
    return [token.value for token in tokens if token.is_literal]


def ignores_parameters(tokens: list[Token], function: str) -> bool:
    """Whether the body in braces, or after `=>`, names nothing from the function's brackets."""
    signs = [token.source for token in tokens]
    for index in (index for index, sign in enumerate(signs) if sign == function):
        with suppress(ValueError):
            opening = signs.index("(", index, index + 4)
            end = closing(tokens, opening)
            line = signs[end : signs.index("\n", end)]
            start = end + line.index("{" if "{" in line else "=>")
            stop = closing(tokens, start) if signs[start] == "{" else end + len(line)
            names = {token.source for token in tokens[opening:end] if token.kind == "name"}
            return bool(names) and {*names, "arguments"}.isdisjoint(signs[start:stop])
    return False


@cache
def _pattern(suffix: str) -> re.Pattern[str]:
    comment = r"//[^\n]*|/\*.*?\*/" if suffix in _SLASHED else r"#[^\n]*"
    # In Rust, a single quote also begins a lifetime.
    single = r"'(?:\\[^'\n]+|[^\\'\n])'" if suffix == ".rs" else r"'(?:\\.|[^\\'\n])*'"
    texts = [r'""".*?"""', r"'''.*?'''", r'"(?:\\.|[^\\"\n])*"', single, r"`(?:\\.|[^\\`])*`"]
    kinds = {
        "comment": rf"{comment}|\\\n",
        "text": rf"[rbufRBUF]{{0,2}}(?:{'|'.join(texts)})",
        "number": r"0[xob][0-9a-fA-F_]+|\d[\d_]*(?:\.\d+)?(?:[eE][+-]?\d+)?(?:[iuf]\d+|[nLUf])?",
        "truth": r"(?:[Tt]rue|[Ff]alse)\b",
        "name": r"\w+",
        "newline": r"\n",
        "sign": r"[=!]==?|[<>:]=|[=-]>|&&|\|\||\S",
    }
    return re.compile("|".join(f"(?P<{kind}>{body})" for kind, body in kinds.items()), re.S)


def _number(source: str) -> Value:
    if len(source) > _MAX_DIGITS:  # Python refuses to print such a number.
        return source
    with suppress(ValueError):
        return int(source, 0)
    digits = re.split(r"[iufnLU]", source.replace("_", ""))[0]
    with suppress(ValueError):
        return int(digits)
    with suppress(ValueError):
        return float(digits)
    return source


def _unescaped(match: re.Match[str]) -> str:
    if code := match[1] or match[2]:
        return chr(int(code, 16))
    return {"n": "\n", "t": "\t", "r": "\r"}.get(match[3], match[3])
