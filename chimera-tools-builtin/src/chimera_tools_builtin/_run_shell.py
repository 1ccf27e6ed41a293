"""The `run_shell` tool."""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chimera.tools.base import Effect, progress
from chimera_tools_builtin import _options
from chimera_tools_builtin._base import BuiltinTool, schema

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.shell import Host

_MAX_SECONDS = 3600
_STARTING_SECONDS = 5
_HEAD, _TAIL = 5000, 10_500
_SHOWN = 16_000
_SAVED_OUTPUTS = 20


class RunShell(BuiltinTool):
    name = "run_shell"
    description = (
        "Run bash in the workspace. timeout is in seconds. Offline but for the hosts that you "
        "name, or all if network is true. To keep a server running, use background, not &."
    )
    parameters = schema("command", timeout="number", network="boolean", background="boolean")
    parameters["properties"]["hosts"] = {"type": "array", "items": {"type": "string"}}
    effects = (Effect.RUNS,)
    command_argument = "command"
    network_argument = "network"
    hosts_argument = "hosts"

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        if _hosts(arguments.get("hosts") or ()) or arguments.get("network"):
            return (Effect.RUNS, Effect.READS_OUTSIDE, Effect.SENDS)
        return self.effects

    def work(
        self,
        command: str,
        timeout: float = 0,
        network: bool = False,
        background: bool = False,
        hosts: Sequence[str] = (),
    ) -> str:
        from chimera import blocking, shell
        from chimera_tools_builtin._background import controls, processes

        runtime, running = self.runtime, processes.Processes.of(self.runtime)
        if background:
            if command.rstrip().endswith("&"):  # The shell would exit, and end what it started.
                command += "\nwait"
            entry = running.start(runtime, command, network, _hosts(hosts))
            processes.wait_for_news(entry, _STARTING_SECONDS)
            if blocking.interrupted():
                entry.stop()
            return controls.report(entry)
        usual = runtime.settings[_options.SHELL_TIMEOUT] or _options.SHELL_TIMEOUT.default
        seconds = min(timeout, max(usual, _MAX_SECONDS)) if timeout > 0 else usual
        with running.reachable(runtime, network, _hosts(hosts)) as way_out:
            result = shell.run(
                runtime,
                command,
                timeout=seconds,
                network=network,
                limit=processes.OUTPUT_LIMIT,
                show=progress,
                bridge=way_out.bridge if way_out else None,
            )
        output = fitted(runtime, result.output)
        if way_out and (grant := way_out.grant):
            result = replace(result, note=f"{grant.note} {result.note}".strip())
            if grant.proxy.used and not grant.asked:  # Else the executor knows, by its effects.
                output = runtime.ledger.admit(output, self.name)
        if result.timed_out:
            status = (
                f"error: stopped after {seconds:g} s. "
                "Pass a larger timeout if it needs longer, or background if it never ends."
            )
        elif result.interrupted:
            status = "error: interrupted."
        else:
            status = "" if result.ok else f"error: exit code {result.exit_code}"
        if not status and output.startswith("error:"):
            return f"exit code 0\n{output.rstrip()}\n{result.note}".rstrip()
        # The first line of an error is what the user sees, and they are the one with the settings.
        heading = f"{status.rstrip('.')}. {result.note}" if status and result.note else status
        parts = (heading, output.rstrip("\n"), "" if status else result.note)
        return "\n".join(filter(None, parts)) or "(no output)"


def _hosts(names: Sequence[str]) -> Sequence[Host]:
    from chimera.shell import Host

    return Host.parse_all(names)


def fitted(runtime: Runtime, output: str) -> str:
    """Cut the middle out of long output, and say how to read it."""
    if len(output) <= _SHOWN:
        return output
    head, tail = output[:_HEAD], output[-_TAIL:]
    first, last = head.count("\n") + 1, output.count("\n", 0, -_TAIL) + 1
    gap = f"{len(output) - _HEAD - _TAIL:,} characters are left out, in lines {first} to {last}"
    try:
        file = _save(runtime, output)
    except OSError as error:
        return f"{head}\n[… {gap}, and could not be saved: {error.strerror} …]\n{tail}"
    onward = f"tail -c +{len(head.encode()) + 1} {file} | head -c {_HEAD + _TAIL}"
    return f"{head}\n[… {gap}. In the shell, grep this file or read on: {onward} …]\n{tail}"


def _save(runtime: Runtime, output: str) -> str:
    from chimera import shell

    folder = shell.temp(runtime)
    with suppress(OSError):
        earlier = sorted(folder.glob("chimera-output-*"), key=lambda file: file.lstat().st_mtime)
        for file in earlier[: 1 - _SAVED_OUTPUTS]:
            file.unlink()
    descriptor, name = tempfile.mkstemp(prefix="chimera-output-", dir=folder)
    with open(descriptor, "wb") as saved:
        saved.write(output.encode())
    return name
