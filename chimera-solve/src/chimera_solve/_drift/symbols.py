"""Whether source code defines a name. A mention in a comment, a string or a call does not."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import PurePosixPath

_SLASHES = "js jsx mjs cjs ts tsx go rs java kt swift cs c h cc cpp hpp scala dart php".split()  # noqa: SIM905
_HASHES = ("rb", "sh", "bash", "pl", "ex", "exs")
_STRING = r'"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\''
_PROSE_AFTER_SLASHES = re.compile(rf"//.*|/\*[\s\S]*?(?:\*/|\Z)|`[^`]*`|{_STRING}")
_PROSE_AFTER_HASH = re.compile(rf"(?<![$\w{{])#.*|{_STRING}")
_KEYWORDS = (
    r"function\*?|class|interface|type|enum|struct|trait|union|record|object|module|mod|fn|fun|"
    r"func(?: *\([^)\n]{0,200}\))?|defp?|defmodule|sub|const|let|var|val|static|define|protocol"
)


def definition(path: str, text: str, symbol: str) -> int | None:
    """Return the line on which the file defines `symbol`, which may be `Owner.member`."""
    if symbol.rpartition(".")[2] not in text:
        return None
    suffix = PurePosixPath(path).suffix[1:].lower()
    if suffix in ("py", "pyi") or re.match(r"#!.*python", text):
        return _in_python(text, symbol)
    if suffix not in (*_SLASHES, *_HASHES):
        return None
    prose = _PROSE_AFTER_HASH if suffix in _HASHES else _PROSE_AFTER_SLASHES
    code = prose.sub(lambda match: '""' + "\n" * match[0].count("\n"), text)
    lines = [_declared(code, name) for name in symbol.split(".")]
    return lines[-1] if all(lines) else None


def _declared(code: str, name: str) -> int | None:
    word = rf"(?<![\w$]){re.escape(name)}(?![\w$])"
    by_keyword = rf"\b(?:{_KEYWORDS})[ \t]+(?:self\.)?{word}(?!\s*=\s*require\()"
    with_body = (
        rf"^(?![ \t]*(?:if|else|while|for|switch|match|return|new)\b)[\w \t<>\[\],*&:?]{{0,200}}"
        rf"{word}[ \t]*\([^;{{}}()]{{0,500}}\)[\w \t:<>\[\],.|]{{0,200}}\n?[ \t]*\{{"
    )
    exported = rf"\bexports\.{word}[ \t]*=(?!=)"
    found = re.search(f"{by_keyword}|{with_body}|{exported}", code, re.MULTILINE)
    return code.count("\n", 0, found.start()) + 1 if found else None


def _in_python(text: str, symbol: str) -> int | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            names = list(_python_names(ast.parse(text), ""))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return next((line for name, line in names if name.endswith(f".{symbol}")), None)


def _python_names(scope: ast.AST, owner: str) -> Iterator[tuple[str, int]]:
    """Yield the names of a module and of its classes. A function's locals are nobody's to use."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield f"{owner}.{node.name}", node.lineno
            if isinstance(node, ast.ClassDef):
                yield from _python_names(node, f"{owner}.{node.name}")
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield f"{owner}.{node.id}", node.lineno
        elif not isinstance(node, ast.comprehension):
            yield from _python_names(node, owner)
