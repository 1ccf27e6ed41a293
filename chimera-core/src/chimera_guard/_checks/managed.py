"""The administrator's rules for tools and commands."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.governance import Action, Check, Level, Verdict

if TYPE_CHECKING:
    from chimera.tools.base import Tool
    from chimera_guard._checks.commands import Commands


class ManagedRules(Check):
    """A check of its own, so that no second opinion on the analyser's verdict can answer it."""

    name = "managed"

    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._rules = commands.runtime.settings.managed

    def hides(self, tool: Tool) -> bool:
        return not self._rules.tools.permits(tool.name)

    def judge(self, action: Action) -> Verdict | None:
        source = f"the managed rules in {self._rules.path}"
        if self.hides(action.tool):
            return Verdict(Level.BLOCK, f"{source} do not allow {action.tool.name}")
        if not self._rules.network and self._commands.wants_network(action):
            return Verdict(Level.BLOCK, f"{source} give no command the network")
        asked = self._rules.policy.get("ask")
        if action.command is None or not asked:
            return None
        from chimera_guard._analyser import assess_command
        from chimera_guard._analyser.policy import Policy

        # As deny rules, because an assessment says which of those matched.
        workspace = self._commands.runtime.workspace
        if assess_command(action.command, workspace, Policy(deny=list(asked))).denied:
            return Verdict(Level.REVIEW, f"{source} ask about this command")
        return None
