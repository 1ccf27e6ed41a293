"""Walks bash's syntax tree, handing each simple command to the scan with its input."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from chimera.governance import Level
from chimera_guard._analyser.expansion import Expander, source
from chimera_guard._analyser.marks import derived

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
        scan.find(Level.REVIEW, "cannot be parsed as a shell command, so its effects are unknown")
    return _Walker(scan).visit(root, stdin)


class _Walker:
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
        redirects = [c for c in node.named_children if c.type in _REDIRECTS] + outer
        body = node if node.type == "command" else node.child_by_field_name("body")
        if body is None or body.type not in ("list", "pipeline", "redirected_statement"):
            return self._apply(body, redirects, stdin)
        if body.type == "redirected_statement":
            return self._redirected(body, redirects, stdin)
        # The grammar hangs `a | b > f` on the whole pipeline; bash gives it to `b` alone.
        *first, last = body.named_children
        if body.type == "pipeline":
            return self._apply(last, redirects, self._pipe(first, stdin))
        return "".join([self.visit(c, stdin) for c in first]) + self._apply(last, redirects, stdin)

    def _apply(self, body: Node | None, redirects: list[Node], stdin: str | None) -> str:
        """Run `body` under its redirections."""
        if body is not None and body.type == "command":
            own = [c for c in body.named_children if c.type in _REDIRECTS and c not in redirects]
            redirects = own + redirects
        heredocs = [r for r in redirects if r.type == "heredoc_redirect"]
        redirects = redirects + [r for h in heredocs for r in h.children_by_field_name("redirect")]
        stdin, targets, extra = self._plumbing(redirects, stdin)
        if body is None:
            output = ""
        elif body.type == "command":
            output = self._command(body, extra, stdin)
        else:
            output = self.visit(body, stdin)
        for operator, target in targets:
            if target.type == "process_substitution":
                self.visit(target, output)
            else:
                content = derived() if operator.startswith("2") else output
                self.scan.write(self.expander.text(target), content, append=">>" in operator)
        if any(not operator.startswith("2") for operator, _ in targets):
            output = ""
        # What follows `<<EOF` on its line is a child of the here-document.
        for rest in (c for h in heredocs for c in h.named_children):
            if rest.type not in _REDIRECTS and not rest.type.startswith("heredoc"):
                output = self.visit(rest, output if rest.type == "pipeline" else None)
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
        prefix = []
        for child in [*node.named_children, *extra]:
            if child.type == "variable_assignment":
                prefix.append(child)
            elif child.type == "subshell":
                self.visit(child, stdin)
            elif child.type not in _REDIRECTS:
                argv += self.expander.fields(child)
        # `A=1 cmd` sets A for cmd only, after cmd's own words were expanded.
        before = dict(self.scan.variables) if prefix else {}
        names = [self._assign(assignment) for assignment in prefix]
        output = self.scan.run(argv, stdin)
        for name in names:
            self.scan.variables.pop(name, None)
        self.scan.variables.update({name: before[name] for name in names if name in before})
        return output

    def _assign(self, node: Node) -> str:
        name = source(node.children[0])
        self.scan.unlisted = True  # A variable such as PATH changes what an allowed command does.
        given = node.child_by_field_name("value")
        value = self.expander.text(given) if given else ""
        if _EXECUTED.fullmatch(name):
            self.scan.script(value)
        # Either assignment may be the one that ran, since branches are not evaluated.
        earlier = self.scan.variables.get(name, value)
        certain = earlier == value and source(node.children[1]) == "="
        self.scan.variables[name] = value if certain else derived(earlier, value)
        return name

    def _loop(self, node: Node, stdin: str | None) -> str:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if variable is None or body is None:
            return self._children(node, stdin)
        values = [v for n in node.children_by_field_name("value") for v in self.expander.fields(n)]
        output = ""
        for value in values or [derived()]:
            self.scan.variables[source(variable)] = value
            with self.scan.subshell():
                output += self.visit(body, stdin)
        self.visit(body, stdin)  # once more, for what it leaves behind
        return output

    def _function(self, node: Node) -> None:
        name = re.escape(source(node.named_children[0]))
        if re.search(rf"(?<![\w-]){name}\s*[|&]\s*{name}(?![\w-])", source(node)):
            self.scan.find(Level.BLOCK, "is a fork bomb")
        self._children(node, None)
