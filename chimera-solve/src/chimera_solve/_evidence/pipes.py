"""Making a pipeline fail when any stage does, unless the stage only lost its reader."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

# 141 is the status of a command that SIGPIPE ended, as `yes | head -1` ends `yes`.
_FORGIVE = b"{ trap '[ $? != 141 ] || exit 0' EXIT; "
_SEQUENCES = ("list", "pipeline", "negated_command")


def with_pipefail(command: str) -> str:
    """Return `command` as a bash script under `pipefail`, in which SIGPIPE is no failure."""
    return f"set -o pipefail; {_forgiving(command)}"


def _forgiving(command: str) -> str:
    if "|" not in command:
        return command
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    source = command.encode(errors="surrogateescape")
    root = Parser(Language(tree_sitter_bash.language())).parse(source).root_node
    if root.has_error:
        return command
    insertions = []
    for stage in _writing_stages(root):
        insertions += [(_start_of(stage), _FORGIVE), (stage.end_byte, b"; }")]
    for position, text in sorted(insertions, reverse=True):
        source = source[:position] + text + source[position:]
    return source.decode(errors="surrogateescape")


def _writing_stages(node: Node) -> Iterator[Node]:
    """Every command that has a pipe after it."""
    for child in node.children:
        if node.type == "pipeline" and child.type in ("|", "|&") and child.prev_sibling:
            yield child.prev_sibling
        yield from _writing_stages(child)


def _start_of(stage: Node) -> int:
    """The parser reads `a && b 2>&1 | c` as if the pipe took all of `a && b`. It takes `b`."""
    if stage.type == "redirected_statement":
        return _start_of(stage.children[0])
    if stage.type in _SEQUENCES:
        return _start_of(stage.children[-1])
    return stage.start_byte
