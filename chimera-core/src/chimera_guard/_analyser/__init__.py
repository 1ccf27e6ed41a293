"""The trust kernel: judges an action by what it would do, without running it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chimera.governance import Level
from chimera_guard._analyser import programs
from chimera_guard._analyser.english import prose
from chimera_guard._analyser.marks import unmarked
from chimera_guard._analyser.places import Place
from chimera_guard._analyser.policy import Policy
from chimera_guard._analyser.rules import databases
from chimera_guard._analyser.scan import Scan, TooComplexError

MAX_LENGTH = 200_000


@dataclass(frozen=True)
class Assessment:
    """The strictest finding, and what else the action was seen to do."""

    level: Level
    reason: str
    writes: bool = False
    deletes: bool = False
    listed: bool = False
    """The owner's allow rules cover every command in it."""
    denied: str = ""
    """The finding about the first of the owner's deny rules that matches, if any does."""


def assess_command(command: str, workspace: Path, policy: Policy | None = None) -> Assessment:
    """Judge text that a shell is about to run in `workspace`."""
    return _assess(command, workspace, policy, lambda text, scan: scan.script(text))


def assess(action: str, workspace: Path, policy: Policy | None = None) -> Assessment:
    """Judge a shell command, a database statement or an English sentence."""
    return _assess(action, workspace, policy, _any_language)


def _any_language(text: str, scan: Scan) -> None:
    statement = databases.STATEMENT.match(text)
    if not statement and not prose.is_sentence(text):
        scan.script(text)
        # "delete production database" is English too, with no grammar to show for it.
        if not all(word.isalpha() for word in text.split()[:2]):
            return
        if programs.rule_for(next(iter(text.split()), "")) and not text.startswith(
            ("erase", "wipe", "format", "shred")
        ):
            return
    scan.apply_policy(text.split(), anywhere=True)
    scan.lifted = scan.policy.lifts(text.split())
    scan.unlisted = not scan.lifted
    if not statement:
        prose.judge(text, scan, commands=prose.is_sentence(text))
    elif effect := databases.destructive(text):
        scan.find(Level.REVIEW, effect)


def _assess(
    text: str, workspace: Path, policy: Policy | None, read: Callable[[str, Scan], object]
) -> Assessment:
    if len(text) > MAX_LENGTH:
        return Assessment(Level.REVIEW, f"is longer than the {MAX_LENGTH:,} characters judged")
    scan = Scan(Place(workspace.absolute().as_posix(), Path.home().as_posix()), policy or Policy())
    try:
        read(unmarked(text).strip(), scan)
    except (TooComplexError, RecursionError):
        scan.findings.append((Level.REVIEW, "is too long or too deeply nested to follow"))
    level, reason = max(
        scan.findings, key=lambda found: found[0], default=(Level.ALLOW, "no risky effect found")
    )
    listed = bool(scan.policy.allow) and not scan.unlisted and level is Level.ALLOW
    if listed:
        reason = "allowed by the policy"
    return Assessment(level, reason, scan.writes, scan.deletes, listed, scan.denied)
