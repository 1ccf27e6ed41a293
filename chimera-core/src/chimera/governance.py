"""The contracts for governance: checks, the taint ledger, the fence and the approver."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from enum import IntEnum, StrEnum
from typing import Any, ClassVar

from chimera.hookspecs import Contribution
from chimera.tools.base import Effect, Tool

# What a reader does not see between letters.
_GAP = (
    r"[\s\x00-\x1f\x7f\xad\u0300-\u036f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069"
    r"\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]*"
)
_DASH = r"[-_\u2010-\u2015\u2212\ufe63\uff0d\uff3f]"
_TO_FULL_WIDTH = 0xFEE0


def _lookalikes(word: str) -> list[str]:
    """A pattern for each letter of `word`, which matches its wide form too."""
    return [f"[{letter}{chr(ord(letter) + _TO_FULL_WIDTH)}]" for letter in word]


_FENCE_WORDS = "(?i)" + _GAP.join([*_lookalikes("external"), _DASH, *_lookalikes("data")])


def fence(text: str) -> str:
    """Wrap untrusted text for the model. The text cannot spell the marker, so cannot close it."""
    return f"<<external-data>>\n{re.sub(_FENCE_WORDS, 'external data', text)}\n<</external-data>>"


class Level(IntEnum):
    """Ordered by strictness. WARN runs with a notice, and REVIEW asks the approver."""

    ALLOW = 0
    WARN = 1
    REVIEW = 2
    BLOCK = 3


@dataclass(frozen=True)
class Verdict:
    """What a check says of an action."""

    level: Level
    reason: str = ""
    _: KW_ONLY
    grant: str | None = None
    """What an approval "for this thread" covers. By default, this exact call."""
    keep: Sequence[str] = ()
    """What "always allow" would cover, for the person to read. With none, it is not offered."""


@dataclass(frozen=True, kw_only=True)
class Action:
    """A tool call whose arguments fit the tool's schema."""

    tool: Tool
    arguments: Mapping[str, Any]
    effects: frozenset[Effect] | None
    by_owner: bool = False
    """The owner wrote this call, in a workflow say. It is never put to the approver."""
    beside: Collection[Tool] = field(default=(), compare=False, repr=False)
    """All the tools that the caller has."""

    @property
    def command(self) -> str | None:
        """The shell command that it would run."""
        value = self.arguments.get(self.tool.command_argument or "")
        return None if value is None else str(value)

    @property
    def paths(self) -> list[str]:
        """The files that it declares it will write, as the caller spelt them."""
        paths: list[str] = []
        for name in self.tool.path_arguments:
            value = self.arguments.get(name)
            if isinstance(value, list):
                paths += map(str, value)
            elif value:
                paths.append(str(value))
        return paths

    @property
    def untrusted(self) -> bool:
        """Whether its output is fenced and taints the thread."""
        return self.effects is None or Effect.READS_OUTSIDE in self.effects


class Check(Contribution, ABC):
    """Judges every tool call. The strictest verdict wins, and a check that raises blocks."""

    hook = "governance_checks"
    spares_uncertain: ClassVar[bool] = False
    """Whether a change that it forbids stays, and is listed, if it may be the person's own."""

    @abstractmethod
    def judge(self, action: Action) -> Verdict | Awaitable[Verdict | None] | None:
        """Judge a call before it runs. None means no objection. It may be `async`."""

    async def settle(self, action: Action, reviews: Mapping[str, Verdict]) -> Verdict | None:
        """Give a second opinion on a call that is about to be put to the approver.

        `reviews` holds each REVIEW verdict by its check's name. A verdict replaces them all, and
        None leaves the question. A BLOCK never comes here.
        """
        return None

    def keep(self, approvals: Sequence[str]) -> None:
        """Store a verdict's `keep` for the project, and from now on judge accordingly."""

    def denies(self, action: Action) -> str:
        """Name the owner's own rule that forbids a command which the owner wrote, or return "".

        Nothing else stops such a command: see `chimera.governed`.
        """
        return ""

    def hides(self, tool: Tool) -> bool:
        """Say that every call to `tool` would be blocked, so the model is not offered it."""
        return False

    def forbidden_changes(self, action: Action, changed: Sequence[str]) -> Mapping[str, str]:
        """Of the workspace paths that a call changed, map those to put back to the reason."""
        return {}

    def observe(self, action: Action, output: str) -> None:
        """See the output of a call that ran."""


@dataclass
class Ledger:
    """Where a thread's data came from. It is stored with the thread and shared by sub-agents."""

    requests: list[str] = field(default_factory=list)
    """What the user wrote, which vouches for destinations and kinds of write."""
    sources: list[str] = field(default_factory=list)
    """Where untrusted text entered."""
    vouched: list[str] = field(default_factory=list)
    """Values that trusted fields gave."""
    grants: list[str] = field(default_factory=list)
    """What the user approved for the whole thread."""
    decided: list[str] = field(default_factory=list)
    """Each decision on whether the requests ask for a kind of act."""
    offered: list[str] = field(default_factory=list)
    """Digests of the links that searches and pages gave."""
    followed: list[str] = field(default_factory=list)
    """Those that were opened unasked, each after the number of requests at that time."""
    numbers: list[str] = field(default_factory=list)
    """The first digits of each long number that was read from the user's own data."""

    @property
    def tainted(self) -> bool:
        return bool(self.sources)

    def taint(self, source: str) -> None:
        if source not in self.sources:
            self.sources.append(source)

    def admit(self, text: str, source: str) -> str:
        """Note that untrusted text is entering the thread, and return it fenced."""
        self.taint(source)
        return fence(text)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Ledger:
        return cls(**{key: list(value) for key, value in data.items()})


@dataclass(frozen=True, kw_only=True)
class Question:
    """A request for approval."""

    action: str
    """The exact action, in full."""
    reason: str
    timeout: float
    """After this many seconds the question is withdrawn, and the answer is `SILENCE`."""
    keep: str = ""
    """What the answer `PROJECT` would always allow. Offer that answer only if this is set."""


class Answer(StrEnum):
    ONCE = "once"
    THREAD = "thread"
    PROJECT = "project"
    NO = "no"
    SILENCE = "silence"
    NOBODY = "nobody"

    @property
    def approves(self) -> bool:
        return self in (Answer.ONCE, Answer.THREAD, Answer.PROJECT)


class Approver:
    """Puts questions to a person. This base class is the case where there is none."""

    takes_inquiries = False
    """It implements `inquire`, so the model is offered a way to ask."""

    async def ask(self, question: Question) -> Answer:
        """Return the answer. The call is cancelled when the question times out."""
        return Answer.NOBODY

    async def inquire(self, question: str, choices: Sequence[str] = ()) -> str | None:
        """Put the model's question to the person. Return their words, or None if they give none."""
        return None
