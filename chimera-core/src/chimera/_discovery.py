"""Finding the installed plugins through entry points, without importing any of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import importlib_metadata
import pluggy

from chimera import _catalogue, _options
from chimera._entry_points import name_of, normalised, scan
from chimera.errors import MissingError
from chimera.settings import Settings


def entry_points(group: str) -> list[importlib_metadata.EntryPoint]:
    """Return a group's entry points, by name."""
    return sorted((entry for entry in scan() if entry.group == group), key=lambda e: e.name)


def forget_entry_points() -> None:
    """Look again next time. The installed distributions are otherwise read once a process."""
    scan.cache_clear()


@dataclass(eq=False, repr=False)
class Plugin:
    """An entry point, or an object given in process, and what came of loading it."""

    name: str
    entry: importlib_metadata.EntryPoint | None = None
    module: object = None
    guards: bool = False
    """It gives governance checks, so no tool may run if it fails."""
    loaded: bool = False
    error: str = ""
    hooks: dict[str, list[pluggy.HookImpl]] = field(default_factory=dict)

    @cached_property
    def declared(self) -> list[str]:
        """The hooks that the entry point names in brackets. None named means any."""
        return list(self.entry.extras) if self.entry else []

    @cached_property
    def distribution(self) -> str:
        if self.entry and self.entry.dist:
            return name_of(self.entry.dist)
        return "in process"

    @property
    def version(self) -> str:
        if self.entry and self.entry.dist:
            return self.entry.dist.version
        return ""

    def may_implement(self, hook: str) -> bool:
        """Say from its metadata alone whether it must be imported for a call of `hook`."""
        return not self.declared or hook in self.declared

    def __str__(self) -> str:
        return f"{self.name} ({self.distribution})"


def installed() -> list[Plugin]:
    """Return every installed plugin, governance first."""
    guards = [Plugin(e.name, e, guards=True) for e in entry_points("chimera.governance")]
    return guards + [Plugin(e.name, e) for e in entry_points("chimera.plugins")]


def is_filtered(settings: Settings) -> bool:
    own = settings[_options.PLUGINS_ALLOW] or settings[_options.PLUGINS_DENY]
    return bool(own or settings.managed.path)


def is_enabled(plugin: Plugin, settings: Settings) -> bool:
    """Apply the managed and the user's lists. The bundled plugins cannot be switched off."""
    if not is_filtered(settings) or plugin.distribution == _catalogue.CORE:
        return True
    if _is_among(plugin, settings.managed.required_plugins):
        return True
    if not settings.managed.plugins.permits(*map(normalised, (plugin.name, plugin.distribution))):
        return False
    if _is_among(plugin, settings[_options.PLUGINS_DENY]):
        return False
    allowed = settings[_options.PLUGINS_ALLOW]
    # Leaving a guard off an allow list must not switch it off; only denying it does.
    return not allowed or plugin.guards or _is_among(plugin, allowed)


def is_command_enabled(command: Plugin, settings: Settings) -> bool:
    """A command goes with its distribution's plugins, which the lists may name instead."""
    if not is_filtered(settings):
        return True
    plugins = [Plugin(entry.name, entry) for entry in entry_points("chimera.plugins")]
    siblings = [plugin for plugin in plugins if plugin.distribution == command.distribution]
    return any(is_enabled(plugin, settings) for plugin in siblings or [command])


def require_managed(plugins: Sequence[Plugin], settings: Settings) -> None:
    """Raise unless every plugin that the managed rules require is there, and has not failed."""
    for name in settings.managed.required_plugins:
        found = [plugin for plugin in plugins if _is_among(plugin, [name])]
        if not found or any(plugin.error for plugin in found):
            raise MissingError(
                f"No tool can run, because the managed rules in {settings.managed.path} require "
                f"the plugin {name}, which is not installed or has failed."
            )


def switched_off(what: str, distribution: str) -> MissingError:
    return MissingError(
        f"{what} needs {distribution}, which CHIMERA_PLUGINS_ALLOW or CHIMERA_PLUGINS_DENY "
        "switches off, or a managed rule."
    )


def _is_among(plugin: Plugin, names: Sequence[str]) -> bool:
    own = {normalised(plugin.name), normalised(plugin.distribution)}
    return any(normalised(name) in own for name in names)
