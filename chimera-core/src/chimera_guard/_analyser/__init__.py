"""The shell analyser: judges an action by what it would do, without running it.

`shell` walks a command's syntax tree, and `expansion` turns its words into arguments. Each simple
command then becomes a `Call`, which goes to the rule for its program in `rules`. The rules report
to one `Scan`, whose strictest finding is the verdict. The owner's `policy` adds findings or waives
them.
"""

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
# Programs whose names are also verbs that destroy.
_DESTRUCTIVE_VERBS = ("erase", "wipe", "format", "shred")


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
    asked: bool = False
    """An ask rule matches, or may match a part that could not be followed."""


def assess_command(command: str, workspace: Path, policy: Policy | None = None) -> Assessment:
    """Judge text that a shell is about to run in `workspace`."""
    return _assess(command, workspace, policy, _read_as_shell)


def assess(action: str, workspace: Path, policy: Policy | None = None) -> Assessment:
    """Judge a shell command, a database statement or an English sentence."""
    return _assess(action, workspace, policy, _read_any_language)


def _read_as_shell(text: str, scan: Scan) -> None:
    scan.script(text)


def _read_any_language(text: str, scan: Scan) -> None:
    if databases.STATEMENT.match(text):
        _apply_policy_to_words(text, scan)
        if effect := databases.destructive(text):
            scan.report(Level.REVIEW, effect)
    elif prose.is_sentence(text):
        _apply_policy_to_words(text, scan)
        prose.judge(text, scan, commands=True)
    else:
        scan.script(text)
        if _may_be_terse_english(text):
            _apply_policy_to_words(text, scan)
            prose.judge(text, scan, commands=False)


def _may_be_terse_english(text: str) -> bool:
    """Whether it is like "delete production database": English with no grammar to show for it."""
    opening = text.split()[:2]
    if not all(word.isalpha() for word in opening):
        return False
    names_a_program = bool(opening) and programs.rule_for(opening[0]) is not None
    return not names_a_program or text.startswith(_DESTRUCTIVE_VERBS)


def _apply_policy_to_words(text: str, scan: Scan) -> None:
    """Apply the policy to text that has no simple commands to match it against."""
    scan.apply_policy(text.split(), anywhere=True)
    scan.waived = scan.policy.waives(text.split())
    scan.unlisted = scan.waived is Level.ALLOW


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
        scan.asked = True
    level, reason = max(
        scan.findings, key=lambda found: found[0], default=(Level.ALLOW, "no risky effect found")
    )
    listed = bool(scan.policy.allow) and not scan.unlisted and level is Level.ALLOW
    if listed:
        reason = "allowed by the policy"
    return Assessment(level, reason, scan.writes, scan.deletes, listed, scan.denied, scan.asked)
