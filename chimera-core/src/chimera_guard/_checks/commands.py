"""Checks on shell commands: what they do, where they run, and whether they get the network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera.governance import Action, Check, Level, Verdict
from chimera_guard import _kept, _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.shell import Host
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
        """Whether it asks for all of the network, or for some hosts."""
        names = (action.tool.network_argument, action.tool.hosts_argument)
        return any(action.arguments.get(name or "") for name in names)

    @staticmethod
    def only_hosts(action: Action) -> Sequence[Host]:
        """The hosts that it asks for, unless it asks for all of the network."""
        from chimera.shell import Host

        if action.arguments.get(action.tool.network_argument or ""):
            return ()
        return Host.parse_all(action.arguments.get(action.tool.hosts_argument or "") or ())


class _CommandCheck(Check):
    """Only these checks heed kept approvals, so none answers a question of taint's."""

    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._runtime = commands.runtime

    def keep(self, approvals: Sequence[str]) -> None:
        _kept.add(self._runtime, approvals)

    def _ask(self, reason: str, approvals: Sequence[str], grant: str | None = None) -> Verdict:
        """Ask, unless the owner has kept all of `approvals`. With none, nothing can be kept."""
        if not (approvals and _kept.applies(self._runtime)):
            return Verdict(Level.REVIEW, reason, grant=grant)
        kept = _kept.listed(self._runtime)
        if missing := tuple(approval for approval in approvals if approval not in kept):
            return Verdict(Level.REVIEW, reason, grant=grant, keep=missing)
        return Verdict(Level.ALLOW, f"always allowed in this project: {', '.join(approvals)}")

    def _named(self, action: Action, how: str, *, any_packages: bool = False) -> list[str]:
        """The approval that would cover running this command in that way, if one can."""
        name = _kept.phrase(self._runtime, action.command or "", any_packages=any_packages)
        return [f"{name} {how}"] if name else []


class ShellAnalyser(_CommandCheck):
    """Gives the analyser's verdict, which includes the owner's policy."""

    name = "kernel"  # Audit logs hold this name, and other plugins' checks look for it.

    def judge(self, action: Action) -> Verdict | None:
        if action.command is None:
            return None
        found = self._commands.assess(action)
        if found.level is Level.ALLOW:
            return None
        # Taint leaves a risky command to this question, so it then stands whatever was kept.
        if found.level is Level.REVIEW and not (found.asked or self._runtime.ledger.tainted):
            return self._ask(found.reason, self._named(action, "despite the guard's warning"))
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
        return self._ask(reason, self._named(action, "with no sandbox", any_packages=True))


class Network(_CommandCheck):
    """Asks before a sandboxed command gets the network or a host, unless the policy allows it."""

    name = "network"

    def judge(self, action: Action) -> Verdict | None:
        commands = self._commands
        if not commands.wants_network(action) or commands.always_online:
            return None
        if commands.assess(action).listed:
            return None
        if hosts := commands.only_hosts(action):
            return self._judge_hosts(hosts)
        approvals = self._named(action, "with the network", any_packages=True)
        return self._ask("the command asks for the network", approvals)

    def _judge_hosts(self, hosts: Sequence[Host]) -> Verdict | None:
        from chimera import shell

        standing = shell.hosts(self._runtime)
        names = sorted(str(host) for host in hosts if not any(s.covers(host) for s in standing))
        if not names:
            return None
        reason = f"the command asks to reach {', '.join(names)}"
        return self._ask(reason, [f"commands to reach {name}" for name in names], grant=reason)
