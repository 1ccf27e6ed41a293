"""The hooks that a plugin can implement.

A hook is synchronous and does no I/O. It returns a list of objects, whose methods may be async.
An implementation may leave out the `runtime` argument. Plugins answer in the order of their
names, governance first, unless one is marked `tryfirst` or `trylast`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from chimera import hookspec

if TYPE_CHECKING:
    from chimera import contracts
    from chimera.decisions import DecisionBackend
    from chimera.governance import Check
    from chimera.providers import Provider
    from chimera.runtime import Runtime
    from chimera.settings import Setting
    from chimera.skills.base import Skill
    from chimera.spending import SpendStore
    from chimera.threads import SlashCommand, ThreadStore
    from chimera.tools.base import Tool
    from chimera.transports import Transport


class Contribution:
    """The base of what hooks return. `name` is unique among all plugins, for each hook."""

    hook: ClassVar[str]
    name: str


@hookspec
def chimera_addhooks() -> Iterable[object]:
    """Modules or classes whose functions, marked with `hookspec`, are the plugin's own hooks."""
    return ()


@hookspec
def chimera_providers(runtime: Runtime) -> Iterable[Provider]:
    """Ways to run a model."""
    return ()


@hookspec
def chimera_tools(runtime: Runtime) -> Iterable[Tool]:
    """Tools for the model, bound to `runtime.workspace`."""
    return ()


@hookspec
def chimera_tool_sources(runtime: Runtime) -> Iterable[contracts.ToolSource]:
    """Sources whose tools are known only after I/O, such as an MCP server."""
    return ()


@hookspec
def chimera_skills(runtime: Runtime) -> Iterable[Skill]:
    """Reusable procedures."""
    return ()


@hookspec
def chimera_transports(runtime: Runtime) -> Iterable[Transport]:
    """Chat platforms."""
    return ()


@hookspec
def chimera_verifiers(runtime: Runtime) -> Iterable[contracts.Verifier]:
    """Judges of whether work is done."""
    return ()


@hookspec
def chimera_decision_backends(runtime: Runtime) -> Iterable[DecisionBackend]:
    """Answerers of typed questions."""
    return ()


@hookspec
def chimera_governance_checks(runtime: Runtime) -> Iterable[Check]:
    """Checks on every tool call. Only for plugins in the `chimera.governance` group."""
    return ()


@hookspec
def chimera_routers(runtime: Runtime) -> Iterable[contracts.Router]:
    """Ways to answer one request with several models."""
    return ()


@hookspec
def chimera_context_sources(runtime: Runtime) -> Iterable[contracts.ContextSource]:
    """Suppliers of text for the prompt."""
    return ()


@hookspec
def chimera_turn_hooks(runtime: Runtime) -> Iterable[contracts.TurnHook]:
    """Code that runs inside a turn: around each step, after each call, and at the end."""
    return ()


@hookspec
def chimera_capabilities(runtime: Runtime) -> Iterable[contracts.Capability]:
    """Whole jobs that other plugins reach by name."""
    return ()


@hookspec
def chimera_slash_commands(runtime: Runtime) -> Iterable[SlashCommand]:
    """Commands inside a conversation."""
    return ()


@hookspec
def chimera_listeners(runtime: Runtime) -> Iterable[contracts.Listener]:
    """Receivers of recorded events."""
    return ()


@hookspec
def chimera_observers(runtime: Runtime) -> Iterable[contracts.Observer]:
    """Followers of runs, turns and calls. It is called once, as the first run begins."""
    return ()


@hookspec
def chimera_document_readers(runtime: Runtime) -> Iterable[contracts.DocumentReader]:
    """Readers of file formats."""
    return ()


@hookspec
def chimera_spend_stores(runtime: Runtime) -> Iterable[SpendStore]:
    """A replacement for the files that hold receipts and the daily total."""
    return ()


@hookspec
def chimera_thread_stores(runtime: Runtime) -> Iterable[ThreadStore]:
    """A replacement for the files that hold threads."""
    return ()


@hookspec
def chimera_diagnostics(runtime: Runtime) -> Iterable[contracts.Diagnostic]:
    """Lines for `doctor` and `features`."""
    return ()


@hookspec
def chimera_settings() -> Iterable[Setting[object]]:
    """The plugin's settings, so that `doctor` shows them and a misspelt one is noticed."""
    return ()
