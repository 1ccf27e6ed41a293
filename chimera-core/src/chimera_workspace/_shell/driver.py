"""The driver `shell`: what `chimera.shell` calls to run a command."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from chimera.shell import ShellResult
from chimera_workspace._shell.background import Process
from chimera_workspace._shell.command import Command
from chimera_workspace._shell.output import Live, Output
from chimera_workspace._shell.process import Job
from chimera_workspace._snapshots.step import command_step
from chimera_workspace._temp import scratch, temp_for

__all__ = ["Command", "Process", "run", "scratch", "temp_for"]


def run(
    command: Command, timeout: float, limit: int, show: Callable[[str], None] | None
) -> ShellResult:
    """Run a command to its end, as part of the current step if there is one."""
    output, live = Output(limit), Live(show, command.mask)

    def take(data: bytes) -> None:
        output.add(data)
        live.add(data)

    result = command.run(Job(take, timeout), command_step.get())
    text = output.text(command.mask)
    return command.explained(replace(result, output=text), text)
