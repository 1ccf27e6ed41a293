"""Turns bash words into the arguments that a program would receive."""

from __future__ import annotations

import codecs
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from chimera_guard._analyser.marks import SECRET, UNKNOWN, derived

if TYPE_CHECKING:
    from tree_sitter import Node

    from chimera_guard._analyser.scan import Scan

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS(WORD|WD|$)|CREDENTIAL|DATABASE_URL|_PAT$", re.I)
# What these variables conventionally hold, when the command does not set them.
_CONVENTIONAL = {
    **{name.upper(): name for name in ("python", "pip", "make", "cc", "node", "npm", "cargo")},
    "CXX": "c++",
    "SHELL": "sh",
    "EDITOR": "vi",
    "PAGER": "less",
    "USER": "user",
    "TMPDIR": "/tmp",
    "RUNNER_TEMP": "/tmp/runner",
    "IFS": " ",
    "RANDOM": "1",
    "$": "1",
}
# Stands where bash would split an unquoted value into several arguments.
_SPLIT = "\ue003"
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|[0-7]{1,3}|u00[0-9a-fA-F]{2}|[ntr\\'\"])")
_TILDE = re.compile(r"~(?P<user>[\w-]*)(?=/|$)")


def source(node: Node) -> str:
    """The text of `node` as it was written."""
    return (node.text or b"").decode(errors="replace")


def unescape(text: str) -> str:
    """Interpret backslash escapes, as `$'…'` and printf do."""

    def decode(match: re.Match[str]) -> str:
        try:
            with warnings.catch_warnings(action="ignore"):
                return codecs.decode(match[0], "unicode_escape")
        except UnicodeError:
            return match[0]

    return _ESCAPE.sub(decode, text)


class Expander:
    """Expands words as bash would. `visit` judges a substitution and returns its output."""

    def __init__(self, scan: Scan, visit: Callable[[Node], str]) -> None:
        self.scan = scan
        self.visit = visit

    def fields(self, node: Node) -> list[str]:
        """The arguments that one word becomes, after splitting and brace expansion."""
        pending = self._expand(node, quoted=False).split(_SPLIT)
        if len(pending) > 1:
            pending = [field for field in pending if field]
        has_braces = any(source(part) == "{" for part in _parts(node))
        may_have_tilde = source(node).startswith(("~", "{"))
        done = []
        while pending:
            self.scan.step()
            word = pending.pop(0)
            if has_braces and (group := _BRACES.search(word)):
                head, tail = word[: group.start()], word[group.end() :]
                pending = [head + choice + tail for choice in group[1].split(",")] + pending
            elif may_have_tilde:
                done.append(self._tilde(word))
            else:
                done.append(word)
        return done

    def text(self, node: Node) -> str:
        """One word where bash does not split: a value or a redirection's target."""
        word = self._expand(node, quoted=True)
        if source(node).startswith("~"):
            return self._tilde(word)
        return word

    def heredoc(self, redirect: Node) -> str:
        """The text of a here-document. A quoted delimiter switches expansion off."""
        parts = {child.type: child for child in redirect.named_children}
        body = parts.get("heredoc_body")
        if body is None:
            return ""
        if re.search(r"['\"\\]", source(parts["heredoc_start"])):
            return source(body)
        # The grammar does not see backticks here, but bash runs them.
        for command in re.findall(r"(?<!\\)`([^`]*)`", source(body)):
            self.scan.script(command)
        return self._interpolate(body)

    def _tilde(self, word: str) -> str:
        """Replace a leading `~` or `~user` with that home folder."""
        tilde = _TILDE.match(word)
        if tilde is None:
            return word
        rest = word[tilde.end() :]
        if tilde["user"]:
            return f"/home/{tilde['user']}{rest}"
        return self.scan.place.home + rest

    def _expand(self, node: Node, quoted: bool) -> str:
        text = source(node)
        match node.type:
            case "word" | "number":
                return re.sub(r"\\(.)", r"\1", text, flags=re.S)
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return unescape(text[2:-1])
            case "string":
                return self._interpolate(node).strip()[1:-1]
            case "concatenation" | "command_name" | "translated_string":
                return "".join([self._expand(child, quoted) for child in node.children])
            case "simple_expansion" | "expansion":
                return self._substituted(self._parameter(node), quoted)
            case "command_substitution":
                return self._substituted(self.visit(node).rstrip("\n"), quoted)
            case "process_substitution":
                path = f"/dev/fd/{len(self.scan.files) + 10}"
                self.scan.files[path] = self.visit(node)
                return path
            case "array":
                return " ".join([self.text(child) for child in node.named_children])
            case "arithmetic_expansion" | "brace_expression":
                self.visit(node)
                return "1"
        self.visit(node)
        return text

    def _substituted(self, value: str, quoted: bool) -> str:
        self.scan.count_text(len(value))
        if quoted:
            return value
        return re.sub(r"\s+", _SPLIT, value)

    def _interpolate(self, node: Node) -> str:
        """Expand what is inside double quotes or a here-document, and keep the text between."""
        raw = node.text or b""
        position = 0
        pieces = []
        for child in node.named_children:
            if not child.type.endswith("_content"):
                # An expansion's node can begin with the blanks before it.
                blanks = len(child.text or b"") - len((child.text or b"").lstrip())
                pieces.append(_literal(raw[position : child.start_byte - node.start_byte + blanks]))
                pieces.append(self._expand(child, quoted=True))
                position = child.end_byte - node.start_byte
        return "".join([*pieces, _literal(raw[position:])])

    def _parameter(self, node: Node) -> str:
        """The value of `$name`, or of `${name}` with an operator such as `:-`."""
        if not node.named_children:
            return UNKNOWN
        variable, *operands = node.named_children
        if variable.type == "subscript":
            self.visit(variable)
        name = source(variable).partition("[")[0]
        value = self._variable(name)
        given = "".join([self.text(operand) for operand in operands])
        operator = "".join(source(c) for c in node.children[1:-1] if not c.is_named)
        if operator in ("", ":?", "?"):
            return value
        if operator in (":-", "-", ":=", "="):
            if given and value in (UNKNOWN, ""):
                return given
            return value
        # Trimming a suffix, as in "${f%.txt}.md", leaves a plain file name beside the original.
        if operator in ("%", "%%") and re.fullmatch(r"\.[\w*]+", given) and "*" in value:
            return value
        return derived(value, given)

    def _variable(self, name: str) -> str:
        if name in self.scan.variables:
            return self.scan.variables[name]
        if _SECRET_NAME.search(name):
            return UNKNOWN + SECRET + name
        known = {"HOME": self.scan.place.home, "PWD": self.scan.cwd, **_CONVENTIONAL}
        return known.get(name, UNKNOWN)


def _literal(raw: bytes) -> str:
    """Text inside double quotes, without the backslashes that bash removes there."""
    return re.sub(r'\\([$`"\\])|\\\n', r"\1", raw.decode(errors="replace"))


def _parts(node: Node) -> list[Node]:
    """The pieces of a word. The grammar wraps a command's name in one more node."""
    if node.type == "command_name":
        return _parts(node.children[0])
    return node.children
