"""`${{ … }}` in a workflow: inputs and earlier steps' results, as values and never as code."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from chimera.errors import UsageError

if TYPE_CHECKING:
    from tree_sitter import Node

# Without the dollar it must begin like one of ours, so that other template languages pass.
_REFERENCE = re.compile(
    r"\$\{\{\s*([^{}]{0,200}?)\s*\}\}|\{\{\s*((?:inputs?|steps?|prev)\.[^{}]{0,200}?)\s*\}\}"
)
_VARIABLE = "STEP_VALUE_{}"
_MAX_VALUE_BYTES = 120_000
_RUNS_ITS_ARGUMENTS = {"eval", "let", "trap", "alias", "source", ".", "ssh", "watch"}
_INTERPRETER = re.compile(r"(.*/)?((ba|da|z|k)?sh|python[\d.]*|node|perl|ruby)")
_ARITHMETIC = {"arithmetic_expansion", "subscript", "c_style_for_statement"}


@dataclass(frozen=True)
class Value:
    text: str
    sources: tuple[str, ...] = ()
    """Where its taint came from. Empty for the owner's own."""


def references(given: Any) -> list[str]:
    """Return the names that a step's argument refers to, at any depth."""
    if isinstance(given, dict | list):
        items = given.values() if isinstance(given, dict) else given
        return [name for item in items for name in references(item)]
    return [m[1] or m[2] or "" for m in _REFERENCE.finditer(given)] if type(given) is str else []


def check_closed(given: Any) -> None:
    """Raise for a `${{` that begins no reference, which would otherwise pass as plain text."""
    if "${{" in str(fill(given, lambda _: "")):
        raise UsageError("a `${{` is not closed. Write a value as ${{ inputs.NAME }}.")


def fill(given: Any, text_of: Callable[[str], str]) -> Any:
    """Put text in place of each reference, once: what is put in is not read again."""
    if isinstance(given, dict):
        return {key: fill(item, text_of) for key, item in given.items()}
    if isinstance(given, list):
        return [fill(item, text_of) for item in given]
    if isinstance(given, str):
        return _REFERENCE.sub(lambda match: text_of(match[1] or match[2] or ""), given)
    return given


def bind(command: str, text_of: Callable[[str], str], variables: dict[str, str]) -> str:
    """Return the command with a quoted variable for each reference, and add those to `variables`.

    An input that stands alone is the owner's own command. Otherwise this raises `UsageError` for
    a place where bash would run even a quoted variable as code.
    """
    names = references(command)
    if not names:
        return command
    if names[0].startswith("inputs.") and _REFERENCE.fullmatch(command.strip()):
        return text_of(names[0])
    marks = [f"chimera{number}value" for number in range(len(names))]
    unused = iter(marks)
    marked: str = fill(command, lambda _: next(unused))
    root = _parse(marked)
    bound = marked
    for name, mark in zip(names, marks, strict=True):
        variable = _VARIABLE.format(len(variables) + 1)
        value = text_of(name).replace("\0", "")
        if len(value.encode(errors="replace")) > _MAX_VALUE_BYTES:
            raise UsageError(f"{name} is over the {_MAX_VALUE_BYTES:,} bytes that a command takes.")
        variables[variable] = value
        start = marked.encode().index(mark.encode())
        path = list(_upwards(root.descendant_for_byte_range(start, start + len(mark))))
        if place := _as_code(path):
            raise UsageError(
                f"{name} would be code, not data, {place}. Pass it as an argument of its own."
            )
        bound = bound.replace(mark, _quoted(f"${{{variable}}}", path), 1)
    return bound


def _parse(command: str) -> Node:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    root = Parser(Language(tree_sitter_bash.language())).parse(command.encode()).root_node
    if root.has_error:
        raise UsageError("the command is not valid bash, so no value can be put in it safely.")
    return root


def _upwards(node: Node | None) -> Iterator[Node]:
    while node:
        yield node
        node = node.parent


def _quoted(expansion: str, path: list[Node]) -> str:
    for node in path:
        if node.type == "raw_string":
            return f"'\"{expansion}\"'"
        if node.type == "ansi_c_string":
            return f"'\"{expansion}\"$'"
        if node.type in ("string", "heredoc_body"):
            return expansion
        if node.type in ("command", "command_substitution"):
            break
    return f'"{expansion}"'


def _as_code(path: list[Node]) -> str:
    """Name the place, if it is one in which a value cannot stay a value."""
    for inner, node in pairwise(path):
        text = _text(node)
        compares = text.startswith("[[") and re.search(r"\s-(eq|ne|lt|le|gt|ge|v)\s", text)
        if node.type in _ARITHMETIC or text.startswith("((") or compares:
            if node.type not in ("program", "list", "pipeline"):
                return "in arithmetic"
        elif node.type == "command_name":
            return "as the name of a command"
        elif node.type == "declaration_command" and re.match(r"\w+\s+-\w*[inaA]", text):
            return "in this declaration"
        elif node.type == "heredoc_redirect" and inner.type == "heredoc_body":
            if re.match(r"\d*<<-?\s*\S*['\"\\]", text):
                return "in a quoted here-document"
            if node.parent and _INTERPRETER.fullmatch(_text(node.parent).split()[0]):
                return "in a script"
        elif node.type == "command" and (program := _interpreter_of(inner, node)):
            return f"in the argument of {program}"
    return ""


def _interpreter_of(argument: Node, command: Node) -> str:
    words = [_text(n) for n in command.named_children if n.end_byte <= argument.start_byte]
    words = [word for word in words if "=" not in word]
    if words and words[0] in _RUNS_ITS_ARGUMENTS:
        return words[0]
    if words and re.fullmatch(r"-[a-z]*[ce]", words[-1]):
        return next((f"{w} {words[-1]}" for w in words if _INTERPRETER.fullmatch(w)), "")
    return ""


def _text(node: Node) -> str:
    return (node.text or b"").decode()
