"""One program with its arguments, as a rule sees it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from chimera.governance import Level

if TYPE_CHECKING:
    from chimera_guard._analyser.scan import Scan


@dataclass
class Call:
    """`stdin` is None when nothing is piped in. Flag lists are space-separated strings."""

    name: str
    args: list[str]
    stdin: str | None
    scan: Scan

    def warn(self, reason: str) -> None:
        self.scan.find(Level.WARN, f"{self.name} {reason}")

    def review(self, reason: str) -> None:
        self.scan.find(Level.REVIEW, f"{self.name} {reason}")

    def block(self, reason: str) -> None:
        self.scan.find(Level.BLOCK, f"{self.name} {reason}")

    @property
    def rehearses(self) -> bool:
        """Whether it only says what it would do."""
        return self.has("--dry-run --dryrun --help --what-if") or self.args[-1:] == ["help"]

    def has(self, flags: str) -> bool:
        """Whether any of `flags` is given: alone, in a cluster, abbreviated, or with `=value`."""
        for arg in self.args:
            if arg == "--":
                break
            if arg.startswith("-") and any(_spells(arg, flag) for flag in flags.split()):
                return True
        return False

    def values(self, flags: str) -> list[str]:
        """What follows each of `flags`, as `-f X`, `-fX`, `-abf X` or `--flag=X`."""
        found = []
        for arg, after in zip(self.args, [*self.args[1:], ""], strict=False):
            for flag in flags.split():
                short = len(flag) == 2
                if arg == flag or (short and re.fullmatch(f"-[A-Za-z]{{1,5}}{flag[1]}", arg)):
                    found.append(after)
                elif arg.startswith(flag if short else flag + "="):
                    found.append(arg[len(flag) + (not short) :])
        return found

    def operands(self, valued: str = "") -> list[str]:
        """The arguments that are neither flags nor the values of the `valued` flags."""
        found: list[str] = []
        rest = iter(self.args)
        for arg in rest:
            if arg == "--":
                found.extend(rest)
            elif _takes_value(arg, valued):
                next(rest, None)
            elif arg == "-" or not arg.startswith("-"):
                found.append(arg)
        return found

    def after_flags(self, valued: str = "") -> list[str]:
        """The arguments from the first operand on: what a wrapper or subcommand receives."""
        index = 0
        while index < len(self.args) and self.args[index].startswith("-"):
            if self.args[index] == "--":
                return self.args[index + 1 :]
            index += 2 if _takes_value(self.args[index], valued) else 1
        return self.args[index:]

    def subcommand(self, valued: str = "") -> tuple[str, Call]:
        """The first operand, and a call holding what follows it."""
        word, *rest = self.after_flags(valued) or [""]
        return word, Call(f"{self.name} {word}", rest, self.stdin, self.scan)


Rule = Callable[[Call], str | None]
"""Records a call's effects. It may return the call's output, where that can be foreseen."""


def each(names: str | Iterable[str], rule: Rule) -> dict[str, Rule]:
    """Table rows that give several programs one rule."""
    return dict.fromkeys(names.split() if isinstance(names, str) else names, rule)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _spells(arg: str, flag: str) -> bool:
    if len(flag) == 2:
        return bool(re.match(f"-[A-Za-z0-9]*{re.escape(flag[1])}", arg))
    name, _, value = arg.partition("=")
    abbreviated = flag.startswith("--") and len(name) > 3 and flag.startswith(name)
    # `--force` is a flag of its own wherever `--force-with-lease` exists.
    whole_word = flag[len(name) : len(name) + 1] == "-"
    return (name == flag or (abbreviated and not whole_word)) and value not in ("false", "none")


def _takes_value(arg: str, valued: str) -> bool:
    flags = valued.split()
    if re.fullmatch("-[A-Za-z]{2,6}", arg) and arg not in flags:
        return [f"-{letter}" in flags for letter in arg[1:]] == [False] * (len(arg) - 2) + [True]
    return arg in flags
