"""The `run_shell` tool."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from chimera.tools.base import Effect
from chimera_tools_builtin import _options
from chimera_tools_builtin._base import BuiltinTool, schema

_MAX_SECONDS = 3600


class RunShell(BuiltinTool):
    name = "run_shell"
    description = (
        "Run bash in the workspace. Background jobs end with it. timeout is in seconds. "
        "Offline unless network is true."
    )
    parameters = schema("command", timeout="number", network="boolean")
    effects = (Effect.RUNS,)
    command_argument = "command"
    network_argument = "network"

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        if arguments.get("network"):
            return (Effect.RUNS, Effect.READS_OUTSIDE, Effect.SENDS)
        return self.effects

    def work(self, command: str, timeout: float = 0, network: bool = False) -> str:
        from chimera import shell

        usual = self.runtime.settings[_options.SHELL_TIMEOUT] or _options.SHELL_TIMEOUT.default
        seconds = min(timeout, max(usual, _MAX_SECONDS)) if timeout > 0 else usual
        result = shell.run(self.runtime, command, timeout=seconds, network=network)
        if result.timed_out:
            status = (
                f"error: stopped after {seconds:g} s. Pass a larger timeout if it needs longer."
            )
        elif result.interrupted:
            status = "error: interrupted."
        else:
            status = "" if result.ok else f"error: exit code {result.exit_code}"
        if not status and result.output.startswith("error:"):
            return f"exit code 0\n{result.output.rstrip()}\n{result.note}".rstrip()
        # The first line of an error is what the user sees, and they are the one with the settings.
        heading = f"{status.rstrip('.')}. {result.note}" if status and result.note else status
        parts = (heading, result.output.rstrip("\n"), "" if status else result.note)
        return "\n".join(filter(None, parts)) or "(no output)"
