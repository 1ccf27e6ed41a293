"""Walks bash's syntax tree, handing each simple command to the scan with its input."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from chimera.governance import Level
from chimera_guard._analyser.expansion import Expander, source
from chimera_guard._analyser.marks import UNKNOWN, derived

if TYPE_CHECKING:
    from chimera_guard._analyser.scan import Scan

_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
# Variables whose value some ordinary program runs as a command.
_EXECUTED = re.compile(r"GIT_(SSH_COMMAND|EXTERNAL_DIFF|\w*EDITOR|PAGER)|PAGER|PROMPT_COMMAND")


@functools.cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def evaluate(text: str, stdin: str | None, scan: Scan) -> str:
    """Judge `text` as a bash script, and return what it would print."""
    # Bash joins a word across a continued line; the grammar would split it.
    text = re.sub(r"(?<=[^\s\\])\\\n(?=\S)", "", text)
    root = Parser(_language()).parse(text.encode(errors="replace")).root_node
    if root.has_error:
        scan.report(Level.REVIEW, "cannot be parsed as a shell command, so its effects are unknown")
    return _Walker(scan).visit(root, stdin)


def _redirects_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type in _REDIRECTS]


class _Walker:
    """Each method judges a node, given what is piped in, and returns what the node would print."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.expander = Expander(scan, self.visit)

    def visit(self, node: Node, stdin: str | None = None) -> str:
        self.scan.step()
        match node.type:
            case "command" | "redirected_statement":
                return self._redirected(node, [], stdin)
            case "pipeline":
                return self._pipe(node.named_children, stdin)
            case "subshell" | "command_substitution" | "process_substitution":
                with self.scan.subshell():
                    return self._children(node, stdin)
            case "variable_assignment":
                self._assign(node)
            case "for_statement":
                return self._loop(node, stdin)
            case "function_definition":
                self._function(node)
            case "file_redirect":  # only in `$(< file)`
                return self.scan.read(self.expander.text(node.named_children[-1]))
            case _:
                return self._children(node, stdin)
        return ""

    def _children(self, node: Node, stdin: str | None) -> str:
        return "".join([self.visit(child, stdin) for child in node.named_children])

    def _pipe(self, stages: list[Node], stdin: str | None) -> str:
        for stage in stages:
            if stage.type != "comment":
                with self.scan.subshell():
                    stdin = self.visit(stage, stdin)
        return stdin or ""

    def _redirected(self, node: Node, outer: list[Node], stdin: str | None) -> str:
        """Find which command the redirections of `node`, and those around it, belong to."""
        redirects = _redirects_of(node) + outer
        body: Node | None = node
        if node.type != "command":
            body = node.child_by_field_name("body")
        if body is None or body.type not in ("list", "pipeline", "redirected_statement"):
            return self._apply(body, redirects, stdin)
        if body.type == "redirected_statement":
            return self._redirected(body, redirects, stdin)
        # The grammar hangs `a | b > f` on the whole pipeline; bash gives it to `b` alone.
        *first, last = body.named_children
        if body.type == "pipeline":
            return self._apply(last, redirects, self._pipe(first, stdin))
        output = "".join([self.visit(statement, stdin) for statement in first])
        return output + self._apply(last, redirects, stdin)

    def _apply(self, body: Node | None, redirects: list[Node], stdin: str | None) -> str:
        """Judge `body` under its redirections."""
        if body is not None and body.type == "command":
            redirects = [own for own in _redirects_of(body) if own not in redirects] + redirects
        # The grammar makes whatever follows `<<EOF` on its line a child of the here-document.
        heredocs = [redirect for redirect in redirects if redirect.type == "heredoc_redirect"]
        for heredoc in heredocs:
            redirects = redirects + heredoc.children_by_field_name("redirect")
        stdin, targets, extra = self._plumbing(redirects, stdin)
        if body is None:
            output = ""
        elif body.type == "command":
            output = self._command(body, extra, stdin)
        else:
            output = self.visit(body, stdin)
        output = self._write_out(output, targets)
        for heredoc in heredocs:
            output = self._rest_of_line(heredoc, output)
        return output

    def _write_out(self, output: str, targets: list[tuple[str, Node]]) -> str:
        """Judge each output redirection, and return what is left on standard output."""
        left = output
        for operator, target in targets:
            content = UNKNOWN  # Standard error cannot be foreseen.
            if not operator.startswith("2"):
                content, left = output, ""
            if target.type == "process_substitution":
                self.visit(target, output)
            else:
                self.scan.write(self.expander.text(target), content, append=">>" in operator)
        return left

    def _rest_of_line(self, heredoc: Node, output: str) -> str:
        """Judge the `| sh` or `&& make` that follows `<<EOF`."""
        for rest in heredoc.named_children:
            if rest.type == "pipeline":
                output = self.visit(rest, output)
            elif rest.type not in _REDIRECTS and not rest.type.startswith("heredoc"):
                output = self.visit(rest)
        return output

    def _plumbing(
        self, redirects: list[Node], stdin: str | None
    ) -> tuple[str | None, list[tuple[str, Node]], list[Node]]:
        """The input, the outputs, and arguments that stand after a redirection."""
        targets, extra = [], []
        for redirect in redirects:
            if redirect.type == "heredoc_redirect":
                stdin = self.expander.heredoc(redirect)
                extra += redirect.children_by_field_name("argument")
            elif redirect.type == "herestring_redirect":
                stdin = self.expander.text(redirect.named_children[-1])
            elif destinations := redirect.children_by_field_name("destination"):
                target = destinations[0]
                extra += destinations[1:]
                operator = "".join(source(c) for c in redirect.children if c not in destinations)
                if "&" in operator and target.type == "number":
                    continue
                if ">" in operator:
                    targets.append((operator, target))
                else:
                    stdin = self.scan.read(self.expander.text(target))
        return stdin, targets, extra

    def _command(self, node: Node, extra: list[Node], stdin: str | None) -> str:
        argv: list[str] = []
        assignments = []
        for child in [*node.named_children, *extra]:
            if child.type == "variable_assignment":
                assignments.append(child)
            elif child.type == "subshell":
                self.visit(child, stdin)
            elif child.type not in _REDIRECTS:
                argv += self.expander.fields(child)
        if not assignments:
            return self.scan.run(argv, stdin)
        # `A=1 cmd` sets A for cmd only, after cmd's own words were expanded.
        before = dict(self.scan.variables)
        names = [self._assign(assignment) for assignment in assignments]
        output = self.scan.run(argv, stdin)
        for name in names:
            if name in before:
                self.scan.variables[name] = before[name]
            else:
                self.scan.variables.pop(name, None)
        return output

    def _assign(self, node: Node) -> str:
        """Set a variable, and return its name."""
        name = source(node.children[0])
        self.scan.unlisted = True  # A variable such as PATH changes what an allowed command does.
        given = node.child_by_field_name("value")
        value = self.expander.text(given) if given else ""
        if _EXECUTED.fullmatch(name):
            self.scan.script(value)
        # Either assignment may be the one that ran, since branches are not evaluated.
        earlier = self.scan.variables.get(name, value)
        appends = source(node.children[1]) != "="
        if earlier != value or appends:
            value = derived(earlier, value)
        self.scan.variables[name] = value
        return name

    def _loop(self, node: Node, stdin: str | None) -> str:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if variable is None or body is None:
            return self._children(node, stdin)
        values = []
        for word in node.children_by_field_name("value"):
            values += self.expander.fields(word)
        output = ""
        for value in values or [UNKNOWN]:
            self.scan.variables[source(variable)] = value
            with self.scan.subshell():
                output += self.visit(body, stdin)
        self.visit(body, stdin)  # Once more, for the variables and the folder that it leaves.
        return output

    def _function(self, node: Node) -> None:
        name = re.escape(source(node.named_children[0]))
        if re.search(rf"(?<![\w-]){name}\s*[|&]\s*{name}(?![\w-])", source(node)):
            self.scan.report(Level.BLOCK, "is a fork bomb")
        self._children(node, None)
