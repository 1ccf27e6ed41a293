"""`/processes`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.errors import UsageError
from chimera.threads import SlashCommand

if TYPE_CHECKING:
    from chimera.conversation import Conversation


class ProcessesCommand(SlashCommand):
    name = "processes"
    usage = "[stop] [ID]"
    help = "List the background processes, show one's last output, or stop it."

    async def run(self, conversation: Conversation, argument: str) -> str:
        runtime = conversation.runtime
        match argument.split():
            case []:
                return (await runtime.invoke("processes", {})).output
            case ["stop", id] if id.isdecimal() and len(id) < 10:
                return (await runtime.invoke("processes", {"stop": int(id)})).output
            case [id]:
                for found in (await runtime.invoke("processes", {})).data["processes"]:
                    if str(found["id"]) == id:
                        return f"Process {id} {found['state']}.\n{found['output']}".rstrip()
        raise UsageError("Give the number of a process from /processes, or stop and that number.")
