"""The entry module. It imports each part only when its hook is called."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl
from chimera_guard import _options

if TYPE_CHECKING:
    from collections.abc import Iterable

    from chimera.contracts import Diagnostic, Listener, TurnHook
    from chimera.governance import Check
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.threads import SlashCommand


@hookimpl
def chimera_governance_checks(runtime: Runtime) -> Iterable[Check]:
    from chimera_guard._checks import commands, limits, protection, taint

    shell = commands.Commands(runtime)
    checks: list[Check] = [
        limits.ToolLists(runtime),
        limits.Reach(runtime),
        limits.WriteRegion(runtime),
        protection.SelfProtection(runtime),
        commands.ShellAnalyser(shell),
        commands.HostExec(shell),
        commands.Network(shell),
        taint.Taint(runtime, shell),
    ]
    if runtime.settings.managed.path:
        from chimera_guard._checks.managed import ManagedRules

        checks.append(ManagedRules(shell))
    return checks


@hookimpl
def chimera_turn_hooks() -> Iterable[TurnHook]:
    from chimera_guard._checks.following import LinkCount
    from chimera_guard._turn_model import TurnModel

    return [TurnModel(), LinkCount()]


@hookimpl
def chimera_listeners() -> Iterable[Listener]:
    from chimera_guard._audit import AuditLog

    return [AuditLog()]


@hookimpl
def chimera_slash_commands() -> Iterable[SlashCommand]:
    from chimera_guard._cli.allowed import AllowedCommand

    return [AllowedCommand()]


@hookimpl
def chimera_diagnostics() -> Iterable[Diagnostic]:
    from chimera_guard._diagnostic import Governance

    return [Governance()]


@hookimpl
def chimera_settings() -> Iterable[Setting[object]]:
    return _options.ALL
