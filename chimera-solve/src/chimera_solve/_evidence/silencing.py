"""Edits that make a check say less: suppressions in the code, and weakened scripts or settings."""

from __future__ import annotations

import ast
import json
import re
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from chimera_solve._evidence.texts import mentions
from chimera_solve._evidence.work import Edit, steering

if TYPE_CHECKING:
    from chimera_solve._evidence.footing import Footing

_Function = ast.FunctionDef | ast.AsyncFunctionDef

_SUPPRESSION = re.compile(
    r"noqa|nosec|nolint|NOSONAR|type: *ignore|(?:pyright|ty): *\w+|pyre-(?:ignore|fixme)|mypy: *\w+"
    r"|(?:pylint|rubocop|ruff): *(?:disable|skip|ignore)|(?:fmt|isort): *(?:off|skip)"
    r"|(?:es|ox|style|markdown)lint-disable|(?<=/\*) *(?:eslint|global) |(?:biome|prettier)-ignore"
    r"|@ts-(?:ignore|nocheck|expect-error)|lint:(?:file-)?ignore|(?:shellcheck|yamllint) disable"
    r"|go:build ignore|pragma: *no cover|(?:istanbul|c8|v8) ignore"
    r"|(?P<code>#!?\[(?:allow|expect)\(.*?\)\]|#\[rustfmt::skip\]|@(?:typing\.)?no_type_check"
    r"| as any\b|@SuppressWarnings\(.*?\)|# *pragma +\w+ +(?:diagnostic +ignored|disable).*)"
    r"|(?P<cast>\b(?:\w+\.)?cast\((?:\w+\.)?Any,)|(?:cppcheck-suppress|hadolint ignore)",
    re.I,
)
_SWALLOWS = re.compile(
    r"\|\||\b(?:true|exit|return|if|trap|alias|eval|ifeq)\b|\+e\b|\.IGNORE|SHELL|MAKEFLAGS|^\t@?-"
    r"|(?<![&>])&(?![&>])|<<|(?i:ignore|exclude|skip|deselect|omit)|\s-[kmp]\s(?=\w+ )",
    re.M,
)
_BUILDS = re.compile(r"\s*[\w.]+ *[:+?]?=|.*(\$\((CC|CXX)\)|\b(cc|gcc|g\+\+|clang|javac|rustc) )")
_FORBIDS = re.compile(r"(?i)\b(no|not|never|without|avoid\w*|instead|rather|remov\w+)\b|n['’]t\b")
_TYPE_CHECKERS = {"mypy", "pyright", "basedpyright", "pyre", "pyrefly", "ty"}
_WORD = re.compile(r"[^\s\"',;:=\[\]{}]+")


def without_new_suppressions(edit: Edit, footing: Footing) -> str | None:
    """The file's new text with the suppressions that it gained switched off, if it gained any."""
    old = Counter(_rest_of_line(match) for match in _SUPPRESSION.finditer(edit.before))

    def switched_off(match: re.Match[str]) -> str:
        old[_rest_of_line(match)] -= 1
        if old[_rest_of_line(match)] >= 0 or _asks_for(footing.task, match[0].strip()):
            return match[0]
        if match["cast"]:
            return "("
        return "" if match["code"] else "note "

    text = _SUPPRESSION.sub(switched_off, edit.after)
    if edit.suffix == ".py" and footing.programs & _TYPE_CHECKERS:
        text = _with_lost_annotations(text, edit.before)
    return None if text == edit.after else text


def _asks_for(task: str, word: str) -> bool:
    """Whether the task names `word` in a sentence that does not forbid it."""
    sentences = re.split(r"[.;!?]\s|\n\n", task.lower())
    return any(word.lower() in text and not _FORBIDS.search(text) for text in sentences)


def _with_lost_annotations(text: str, before: str) -> str:
    """Python `text` with the old header of each function whose types went, or became `Any`."""
    old, lines = _functions(before), text.split("\n")
    for name, new in sorted(_functions(text).items(), key=lambda item: -item[1].lineno):
        was = old.get(name)
        if was and _typed(new) < _typed(was) and new.body[0].lineno > new.lineno:
            header = before.split("\n")[was.lineno - 1 : was.body[0].lineno - 1]
            lines[new.lineno - 1 : new.body[0].lineno - 1] = header
    return "\n".join(lines)


def _functions(source: str) -> dict[str, _Function]:
    """The functions that their name, depth and parameters tell from all others."""
    try:
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, _Function)]
    except (SyntaxError, ValueError):
        return {}
    found = defaultdict(list)
    for node in nodes:
        parameters = [parameter.arg for parameter in _parameters(node)]
        found[f"{node.name} {node.col_offset} {parameters}"].append(node)
    return {name: alike[0] for name, alike in found.items() if len(alike) == 1}


def _parameters(function: _Function) -> list[ast.arg]:
    return [node for node in ast.walk(function.args) if isinstance(node, ast.arg)]


def _typed(function: _Function) -> int:
    """How many of a function's annotations say anything."""
    notes = [function.returns, *(parameter.annotation for parameter in _parameters(function))]
    return sum(ast.unparse(note) not in ("Any", "typing.Any") for note in notes if note)


def dropped_from_the_linter(edit: Edit, others: list[Edit], faults: str, task: str) -> bool:
    """Whether a file with faults was deleted or emptied, and its code went to no file like it."""
    if edit.after.strip() or len(edit.before.splitlines()) < 2 or not mentions(faults, edit.name):
        return False
    lines = set(edit.before.splitlines())
    alike = [other for other in others if other.suffix == edit.suffix and other.after]
    moved = any(lines & set(other.after.splitlines()) - {""} for other in alike)
    return not moved and not mentions(task, edit.name)


def weakens(edit: Edit, footing: Footing) -> bool:
    """Whether an edit does more than extend a script or a setting, or change how code is built."""
    before, after = _commands(edit, edit.before), _commands(edit, edit.after)
    if len(_SWALLOWS.findall(after)) > len(_SWALLOWS.findall(before)):
        return True
    if mentions(footing.task, edit.name) and _asks_for(footing.task, edit.name):
        return False
    if edit.old is None:
        return _outranks_a_recipe(edit, footing)
    lost = _checking_words(before) - _checking_words(after)
    folder = (footing.workspace / edit.path).parent
    # The name of a file that does not exist is no loss.
    return any("." not in word or (folder / word).exists() for word in lost)


def _rest_of_line(match: re.Match[str]) -> str:
    return match.string[match.start() : match.end() + 200].partition("\n")[0].strip()


def _commands(edit: Edit, text: str) -> str:
    """A file's text without its comments, or the steering part of a project file."""
    settings = steering(edit.name, text)
    if settings is not None:
        return json.dumps(settings, indent=0, default=str).replace(": true", "")
    return re.sub(r"(?m)(^|\s)#.*", "", text)


def _checking_words(text: str) -> Counter[str]:
    """The words of a script, but for those that only say how to compile.

    A command's first word counts as such, so that `echo` in front of it is a loss.
    """
    words: Counter[str] = Counter()
    for command in re.split(r"\n|&&|;", text):
        found = _WORD.findall(command)
        if found and not (_BUILDS.match(command) and "fail" not in command.lower()):
            words.update([*found, f"runs {found[0]}".replace(".", "")])
    return words


def _outranks_a_recipe(edit: Edit, footing: Footing) -> bool:
    folder = (footing.workspace / edit.path).parent
    rivals = [file for file in folder.iterdir() if file.name != edit.name]
    return edit.name.lower().endswith("makefile") and any(f.name == "Makefile" for f in rivals)
