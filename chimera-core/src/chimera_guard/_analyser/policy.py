"""The owner's allow, ask and deny rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from chimera.governance import Level
from chimera_guard._analyser.marks import UNKNOWN

if TYPE_CHECKING:
    from chimera.settings import Settings

FILE_NAME = "policy.yaml"
_VERSION = 1
_SENTENCE_WORDS = 50


@dataclass
class Policy:
    """Rules are matched against each simple command, so no chain rides in on an allowed one."""

    allow: list[str] = field(default_factory=list)
    ask: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    ignored: Path | None = None
    """A file whose allow rules do not count, because it came with the repository."""

    def objections(self, argv: list[str], anywhere: bool = False) -> Iterator[tuple[Level, str]]:
        """What the deny and ask rules say. With `anywhere`, a rule may start mid-sentence."""
        given = [word.lower() for word in argv]
        phrases = [given]
        if anywhere:
            given = [word.strip(".,!?") for word in given]
            phrases = [given[start : start + _SENTENCE_WORDS] for start in range(len(given))]
        for rule in _matching(self.deny, phrases):
            yield Level.BLOCK, f"matches the policy's deny rule '{rule}'"
        for rule in _matching(self.ask, phrases):
            yield Level.REVIEW, f"matches the policy's ask rule '{rule}'"

    def waives(self, argv: list[str]) -> Level:
        """The strictest level that an allow rule waives: BLOCK only if it is spelt in full."""
        if any(UNKNOWN in word or ".." in word.split("/") for word in argv):
            return Level.ALLOW
        if any(rule.split() == " ".join(argv).split() for rule in self.allow):
            return Level.BLOCK
        if any(_fits(rule.split(), argv) for rule in self.allow):
            return Level.REVIEW
        return Level.ALLOW


def _covers(rule: list[str], argv: list[str]) -> bool:
    """Generous, for refusals: the program, then the rule's other words in any order."""
    if fnmatchcase(" ".join(argv), " ".join(rule)):
        return True
    program = rule[0].rpartition("/")[2]
    if not fnmatchcase(argv[0], program):
        return False
    needed = [word for word in rule[1:] if word != "*"]
    return all(any(fnmatchcase(arg, word) for arg in argv[1:]) for word in needed)


def _matching(rules: list[str], phrases: list[list[str]]) -> Iterator[str]:
    """The deny or ask rules that cover any of `phrases`."""
    for rule in rules:
        if any(_covers(rule.lower().split(), phrase) for phrase in phrases):
            yield rule


def _fits(rule: list[str], argv: list[str]) -> bool:
    """Strict, for permissions: word for word. Only a final lone `*` stands for several."""
    if rule[-1] == "*":
        rule, argv = rule[:-1], argv[: len(rule) - 1]
    return len(rule) == len(argv) and all(map(fnmatchcase, argv, rule))


def load(settings: Settings) -> Policy:
    """Merge the managed policy, the one in the user's config folder and the one in the home."""
    policy, managed = Policy(), settings.managed
    if managed.path and any(managed.policy.values()):
        policy.sources.append(managed.path)
        policy.allow += managed.policy["allow"]
        policy.ask += managed.policy["ask"]
        policy.deny += managed.policy["deny"]
    for path in dict.fromkeys([settings.config_dir / FILE_NAME, settings.home / FILE_NAME]):
        if not path.exists():
            continue
        from chimera_guard import _rules_file

        rules = _rules_file.load(path, _rules_file.PolicyFile, _VERSION)
        policy.sources.append(path)
        policy.ask += rules.ask
        policy.deny += rules.deny
        if not managed.own_allow_rules:
            continue
        if path.parent == settings.config_dir or settings.home_trusted:
            policy.allow += rules.allow
        elif rules.allow:
            policy.ignored = path
    return policy
