"""Checks on shell commands: what they do, where they run, and whether they get the network."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.governance import Action, Check, Level, Verdict
from chimera_guard import _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_guard._analyser import Assessment


class Commands:
    """What several checks need to know about a command. The analyser loads with the first one."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._last: tuple[Action, Assessment] | None = None

    def assess(self, action: Action) -> Assessment:
        """Analyse the action's command, once however many checks ask."""
        from chimera_guard._analyser import assess_command, policy

        if self._last is None or self._last[0] is not action:
            # Read each time, so that a new rule binds a server that is already running.
            rules = policy.load(self.runtime.settings)
            self._last = action, assess_command(action.command or "", self.runtime.workspace, rules)
        return self._last[1]

    @property
    def sandboxed(self) -> bool:
        from chimera import shell

        return shell.sandbox(self.runtime) is not None

    @property
    def always_online(self) -> bool:
        from chimera import shell

        return shell.always_online(self.runtime)

    @staticmethod
    def wants_network(action: Action) -> bool:
        return bool(action.arguments.get(action.tool.network_argument or ""))


class _CommandCheck(Check):
    def __init__(self, commands: Commands) -> None:
        self._commands = commands


class ShellAnalyser(_CommandCheck):
    """Gives the analyser's verdict, which includes the owner's policy."""

    name = "kernel"  # Audit logs hold this name, and other plugins' checks look for it.

    def judge(self, action: Action) -> Verdict | None:
        if action.command is None:
            return None
        found = self._commands.assess(action)
        if found.level is Level.ALLOW:
            return None
        return Verdict(found.level, found.reason)

    def denies(self, action: Action) -> str:
        if action.command is None:
            return ""
        return self._commands.assess(action).denied


class HostExec(_CommandCheck):
    """Applies `CHIMERA_HOST_EXEC` to the model's commands when there is no sandbox."""

    name = "host-exec"

    def judge(self, action: Action) -> Verdict | None:
        if action.command is None or action.by_owner or self._commands.sandboxed:
            return None
        mode = self._commands.runtime.settings[_options.HOST_EXEC]
        if mode == "deny":
            return Verdict(Level.BLOCK, "there is no sandbox, and CHIMERA_HOST_EXEC is deny")
        if mode == "allow" or self._commands.assess(action).listed:
            return None
        reason = "it would run with no sandbox (CHIMERA_HOST_EXEC=allow stops this question)"
        return Verdict(Level.REVIEW, reason)


class Network(_CommandCheck):
    """Asks before a sandboxed command gets the network, unless the policy allows the command."""

    name = "network"

    def judge(self, action: Action) -> Verdict | None:
        commands = self._commands
        if not commands.wants_network(action) or commands.always_online:
            return None
        if commands.assess(action).listed:
            return None
        return Verdict(Level.REVIEW, "the command asks for the network")
