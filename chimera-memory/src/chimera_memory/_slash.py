"""`/profile` and `/remember`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.errors import UsageError
from chimera.threads import SlashCommand

if TYPE_CHECKING:
    from chimera.conversation import Conversation
    from chimera.runtime import Runtime


class ProfileCommand(SlashCommand):
    name = "profile"
    usage = "KIND: FACT"
    help = "Keep a standing fact: name, preference, project or context. Bare shows them."

    async def run(self, conversation: Conversation, argument: str) -> str:
        from chimera_memory import _profile_command

        runtime = _remembering(conversation)
        if not argument.strip():
            shown = await blocking.in_thread(lambda: _profile_command.shown(runtime))
            return shown.output
        kind, fact = re.split(r"\s*[:：]\s*|\s+", f"{argument.strip()} ", maxsplit=1)
        return await _add(runtime, [fact], _profile_command.kind_named(kind))


class RememberCommand(SlashCommand):
    name = "remember"
    usage = "[FACT]"
    help = "Remember a fact. Bare keeps what was just suggested."

    async def run(self, conversation: Conversation, argument: str) -> str:
        reports = [report for turn in conversation.turns[-1:] for report in turn.reports]
        suggested = [report.data["fact"] for report in reports if report.topic == "suggestion"]
        if not (argument.strip() or suggested):
            raise UsageError("Nothing was suggested. Say what to keep: /remember FACT")
        facts = [argument] if argument.strip() else suggested
        return await _add(_remembering(conversation), facts, "fact")


def _remembering(conversation: Conversation) -> Runtime:
    if not conversation.runtime.memory:
        raise UsageError("Memory is off in this conversation. Start it without --no-memory.")
    return conversation.runtime


async def _add(runtime: Runtime, facts: Sequence[str], kind: str) -> str:
    from chimera_memory import _commands

    return await blocking.in_thread(
        lambda: "\n".join(_commands.add(runtime, fact, kind).output for fact in facts)
    )
