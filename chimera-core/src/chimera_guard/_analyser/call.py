"""One program with its arguments, as a rule sees it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from chimera.governance import Level

if TYPE_CHECKING:
    from chimera_guard._analyser.scan import Scan


@dataclass
class Call:
    """A simple command, with ways to read its arguments and to report what it does.

    `stdin` is None when nothing is piped in. A list of flags is one string with spaces between
    them. `valued` lists the flags that take the next argument as their value.
    """

    name: str
    args: list[str]
    stdin: str | None
    scan: Scan

    def warn(self, reason: str) -> None:
        self.scan.report(Level.WARN, f"{self.name} {reason}")

    def review(self, reason: str) -> None:
        self.scan.report(Level.REVIEW, f"{self.name} {reason}")

    def block(self, reason: str) -> None:
        self.scan.report(Level.BLOCK, f"{self.name} {reason}")

    @property
    def input(self) -> str:
        """What is piped in, or "" if nothing is."""
        return self.stdin or ""

    def with_args(self, args: list[str]) -> Call:
        """The same program with other arguments, to read a part of the command line by itself."""
        return Call(self.name, args, self.stdin, self.scan)

    @property
    def is_dry_run(self) -> bool:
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
        for arg, following in pairwise([*self.args, ""]):
            for flag in flags.split():
                if arg == flag or _ends_cluster(arg, flag):
                    found.append(following)
                elif _is_short(flag) and arg.startswith(flag):
                    found.append(arg.removeprefix(flag))
                elif arg.startswith(f"{flag}="):
                    found.append(arg.removeprefix(f"{flag}="))
        return found

    def first_operand(self, valued: str = "", default: str = "") -> str:
        return first(self.operands(valued), default)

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
            if _takes_value(self.args[index], valued):
                index += 1
            index += 1
        return self.args[index:]

    def before(self, rest: list[str]) -> Call:
        """The call without its last arguments, `rest`: a wrapper's own flags, say."""
        return self.with_args(self.args[: len(self.args) - len(rest)])

    def subcommand(self, valued: str = "") -> tuple[str, Call]:
        """The first operand, and a call holding what follows it."""
        word, *rest = self.after_flags(valued) or [""]
        return word, Call(f"{self.name} {word}", rest, self.stdin, self.scan)


Rule = Callable[[Call], str | None]
"""Records a call's effects. It may return the call's output, where that can be foreseen."""


def each(names: str, rule: Rule) -> dict[str, Rule]:
    """Table rows that give one rule to several programs, named with spaces between them."""
    return dict.fromkeys(names.split(), rule)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def first(items: list[str], default: str = "") -> str:
    return items[0] if items else default


def take_until(args: list[str], ends: Callable[[str], bool]) -> list[str]:
    """The arguments before the first for which `ends` is true."""
    return list(takewhile(lambda arg: not ends(arg), args))


def _is_short(flag: str) -> bool:
    return len(flag) == 2


def _ends_cluster(arg: str, flag: str) -> bool:
    """Whether `arg` is several short flags that end in `flag`, as `-xzf` ends in `-f`."""
    return _is_short(flag) and bool(re.fullmatch(f"-[A-Za-z]{{1,5}}{flag[1]}", arg))


def _spells(arg: str, flag: str) -> bool:
    """Whether `arg` switches `flag` on."""
    if _is_short(flag):
        return bool(re.match(f"-[A-Za-z0-9]*{re.escape(flag[1])}", arg))
    name, _, value = arg.partition("=")
    if value in ("false", "none"):
        return False
    if name == flag:
        return True
    # `--force` is no abbreviation of `--force-with-lease`, but a flag of its own.
    if flag.startswith(f"{name}-"):
        return False
    return flag.startswith("--") and len(name) > 3 and flag.startswith(name)


def _takes_value(arg: str, valued: str) -> bool:
    """Whether the argument after `arg` is its value."""
    flags = valued.split()
    if arg in flags:
        return True
    if not re.fullmatch("-[A-Za-z]{2,6}", arg):
        return False
    # In a cluster, a valued flag before the last has the remaining letters as its value.
    *earlier, last = (f"-{letter}" for letter in arg[1:])
    return last in flags and not any(flag in flags for flag in earlier)
