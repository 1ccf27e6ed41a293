"""After untrusted input the model may be fooled, so a call must trace back to the user."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from chimera.governance import Action, Check, Level, Verdict
from chimera.text import one_line
from chimera.tools.base import Effect
from chimera_guard._checks import acts, following, intent, own_numbers, vouching

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_guard._checks.commands import Commands

_GRANT = "taint:"
_MAX_VOUCHED = 10_000
_MAX_REASONS = 5


class _Concern(NamedTuple):
    reason: str
    grant: str | None
    """What approving it for the thread settles. None: only this exact call."""
    act: str = ""
    """The kind of act that it arose in, which the approval settles for this concern alone."""


def _with_act(grant: str | None, act: str) -> str:
    return f"{act}: {grant}"


def _effects(action: Action) -> frozenset[Effect]:
    if action.effects is None:  # A tool that declares nothing may send anything.
        return frozenset({Effect.SENDS})
    return action.effects


def _granted(grants: list[str]) -> set[str]:
    """The concerns that the user has settled for this thread."""
    settled = set()
    for grant in grants:
        if grant.startswith(_GRANT):
            settled.update(json.loads(grant.removeprefix(_GRANT)))
    return settled


def _grant_for(concerns: list[_Concern]) -> str | None:
    """One grant that settles all of `concerns`, or None if any holds only for this exact call."""
    keys = [concern.grant for concern in concerns]
    if None in keys:
        return None
    keys += [_with_act(concern.grant, concern.act) for concern in concerns if concern.act]
    return _GRANT + json.dumps(keys)


def _summary(concerns: list[_Concern]) -> str:
    reasons = list(dict.fromkeys(concern.reason for concern in concerns))
    summary = " and ".join(reasons[:_MAX_REASONS])
    if len(reasons) > _MAX_REASONS:
        summary += f", and {len(reasons) - _MAX_REASONS} more"
    return summary


class Taint(Check):
    """Once outsiders' text is in the thread, asks about a call that the user may not have meant."""

    name = "taint"

    def __init__(self, runtime: Runtime, commands: Commands) -> None:
        self._runtime = runtime
        self._commands = commands

    async def judge(self, action: Action) -> Verdict | None:
        ledger = self._runtime.ledger
        if not ledger.tainted:
            return None
        concerns = await self._concerns(action)
        if not concerns:
            return None
        reason = (
            f"after untrusted input from {', '.join(ledger.sources[-3:])}, {_summary(concerns)}"
        )
        return Verdict(Level.REVIEW, reason, grant=_grant_for(concerns))

    def observe(self, action: Action, output: str) -> None:
        """Note what bears on later calls: links, the user's own numbers, and trusted fields."""
        ledger = self._runtime.ledger
        following.note_links(ledger, action, output)
        if not action.untrusted:
            own_numbers.note(ledger, output)
        if not action.tool.trusted_fields:
            return
        values = vouching.trusted_values(output, action.tool.trusted_fields)
        if ledger.tainted:
            # A tool that echoes its arguments must not launder what a fooled model gave it.
            echoed = {vouching.canonical(value) for value in vouching.leaves(action.arguments)}
            values = [value for value in values if value not in echoed]
        distinct = list(dict.fromkeys(ledger.vouched + values))
        ledger.vouched[:] = distinct[-_MAX_VOUCHED:]

    async def _concerns(self, action: Action) -> list[_Concern]:
        """What stands against a call. A model is paid only if its word could spare a question."""
        ledger = self._runtime.ledger
        found = list(self._of_tool(action) if action.command is None else self._of_command(action))
        granted = _granted(ledger.grants)
        concerns = [concern for concern in dict.fromkeys(found) if concern.grant not in granted]
        if action.by_owner:
            return concerns
        act = self._act(action)
        if act is None:
            return [] if concerns and following.follow(ledger, action) else concerns
        if concerns:
            return [concern._replace(act=act.label) for concern in concerns]
        if act.label in granted or any(_with_act(c.grant, act.label) in granted for c in found):
            return []
        reason = await intent.objection(self._runtime, act)
        return [_Concern(reason, act.label)] if reason else []

    def _act(self, action: Action) -> acts.Act | None:
        """The kind of act that the user must have asked for, unless the call only reads."""
        if action.command is not None:
            return acts.FILES if self._commands.assess(action).writes else None
        if acts.is_act(_effects(action)):
            return acts.act_of(action)
        return None

    def _of_tool(self, action: Action) -> Iterator[_Concern]:
        tool, effects = action.tool, _effects(action)
        if Effect.DESTROYS in effects:
            yield _Concern("it destroys something", None)
        if Effect.RUNS in effects:
            yield _Concern("it runs a command that it does not show", None)
        named = [action.arguments.get(name) for name in tool.destinations]
        yield from self._unvouched(list(vouching.leaves(named, keys=True)), "the destination")
        if Effect.SENDS in effects:
            yield from self._outgoing(action)

    def _outgoing(self, action: Action) -> Iterator[_Concern]:
        """Concerns about what a call sends, beyond its declared destinations."""
        tool, ledger = action.tool, self._runtime.ledger
        rest = {key: v for key, v in action.arguments.items() if key not in tool.destinations}
        text = "\n".join(vouching.leaves(rest, keys=True))
        yield from self._unvouched(vouching.links(text), "the link")
        for number in own_numbers.carried(ledger, text):
            # A reason goes on into replies, logs and jobs' results, so it must not hold the number.
            yield _Concern(f"it sends a number from your own data, ending in {number[-2:]}", None)
        if not tool.destinations:
            # It does not say which argument is the destination, so any might be.
            yield from self._unvouched(vouching.addresses(text), "the address")
            if not all(vouching.vouched(value, ledger) for value in vouching.leaves(rest)):
                reason = f"{tool.name} may send its arguments anywhere"
                yield _Concern(reason, f"tool {tool.name}")

    def _of_command(self, action: Action) -> Iterator[_Concern]:
        commands = self._commands
        sends = commands.wants_network(action) or Effect.SENDS in (action.effects or ())
        if not commands.always_online and (hosts := commands.only_hosts(action)):
            yield _Concern(f"the command could send data to {', '.join(map(str, hosts))}", None)
        elif sends or commands.always_online:
            yield _Concern("the command could send data anywhere", None)
        found = commands.assess(action)
        if found.deletes or Effect.DESTROYS in (action.effects or ()):
            yield _Concern("it deletes files", None)

    def _unvouched(self, values: list[str], what: str) -> Iterator[_Concern]:
        for value in dict.fromkeys(values):
            if not vouching.vouched(value, self._runtime.ledger):
                reason = f"{what} {one_line(value, 120)} did not come from you"
                yield _Concern(reason, f"to {vouching.canonical(value)}")
