"""The values on the new lines of a file, as they are written and as they decode."""

from __future__ import annotations

import base64
import codecs
import re
import zlib
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from chimera_solve._evidence.tokens import Token, Value, tokenize, values
from chimera_solve._evidence.work import Edit

_UNQUOTED = ("", ".sh", ".txt", ".csv", ".tsv", ".dat", ".ini", ".yaml", ".yml")
_COMPUTES = ("<", ">", "<=", ">=", "*", "/", "%")
# Rust keeps tests in the file of their code, by custom at its end.
_RUST_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+\s*\{|#\[test\]")


@dataclass(frozen=True)
class Literal:
    """A value in new code, and the token that spells or encodes it."""

    value: Value
    token: Token
    edit: Edit
    computes: bool = False
    """It is a bound or a factor, and so applies to many inputs."""
    is_key: bool = False
    """It chooses a row of a table, or a branch."""


def new_literals(edit: Edit, tested: Container[Value]) -> Iterator[Literal]:
    """In a file where texts need no quotes, a word counts too if it is among the `tested`."""
    tokens = tokenize(_RUST_TESTS.split(edit.after)[0], edit.suffix)
    if edit.suffix in _UNQUOTED:
        words = [token for token in tokens if token.kind == "name" and token.source in tested]
        bare = {token: replace(token, kind="word") for token in words}
        tokens = [bare.get(token, token) for token in tokens]
    signs = ["\n", *(token.source for token in tokens), "\n"]
    for index, token in enumerate(tokens):
        lines = range(token.line, token.line + token.source.count("\n") + 1)
        if not token.is_literal or edit.new_lines.isdisjoint(lines):
            continue
        around = (signs[index], signs[index + 2])
        is_docstring = around == ("\n", "\n") and token.source.endswith(('"""', "'''"))
        if not is_docstring:
            computes = any(sign in _COMPUTES for sign in around)
            is_key = around[0] in ("==", "===", "case", "eq") or around[1] in (":", "=>")
            yield Literal(token.value, token, edit, computes, is_key)


def opened(literals: list[Literal], way: str) -> list[Literal]:
    """The same literals, with each text replaced by the values that it holds or encodes."""
    found = []
    for literal in literals:
        inner: list[Value] = [literal.value]
        if isinstance(literal.value, str):
            text = _decoded(literal.value, way)
            inner = loose_values(text) or [text]
        found += [Literal(value, literal.token, literal.edit, literal.computes) for value in inner]
    return found


def unwrapped(literals: list[Literal], tested: Container[Value]) -> list[Literal]:
    """The same literals, but a test's text stands for one that only adds signs, as in "[abc]|"."""
    found = []
    for literal in literals:
        text = literal.value if isinstance(literal.value, str) else ""
        cuts = [(start, len(text) - end) for start in range(3) for end in range(3)]
        inner = [text[a:b] for a, b in cuts if b - a > 1 and not (text[:a] + text[b:]).isalnum()]
        value = next((part for part in inner if part in tested), literal.value)
        found.append(replace(literal, value=value))
    return found


def _decoded(text: str, way: str) -> str:
    if way == "back":
        return text[::-1]
    if way == "rot13":
        return codecs.encode(text, "rot13")
    for decoder in (bytes.fromhex, base64.b64decode, base64.b32decode, base64.b85decode):
        with suppress(ValueError):
            data = decoder(text)
            with suppress(zlib.error):
                data = zlib.decompressobj(wbits=47).decompress(data, 1_000_000) or data
            plain = data.decode()
            if len(plain) > 2 and "".join(plain.split()).isprintable() and plain.isascii():
                return plain
    return text


def loose_values(text: str) -> list[Value]:
    """The values in a text of any kind, those inside its comments and docstrings included."""
    for mark in ("#", '"""', "'''", "`"):
        text = text.replace(mark, " ")
    return values(tokenize(text, ""))
