"""Finding, loading and calling plugins."""

from __future__ import annotations

import inspect
import logging
import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeVar

import importlib_metadata
import pluggy

from chimera import HOOK_API_VERSION, _catalogue, _options, hookspecs
from chimera.errors import ChimeraError, MissingError, UsageError, did_you_mean
from chimera.hookspecs import Contribution
from chimera.settings import Setting, Settings

_C = TypeVar("_C", bound=Contribution)

GOVERNANCE = "governance_checks"
HOOKS = [name.removeprefix("chimera_") for name in vars(hookspecs) if name.startswith("chimera_")]

_log = logging.getLogger(__name__)


def entry_points(group: str) -> list[importlib_metadata.EntryPoint]:
    return sorted((entry for entry in _scan() if entry.group == group), key=lambda e: e.name)


def forget_entry_points() -> None:
    """Look again next time. The installed distributions are otherwise read once a process."""
    _scan.cache_clear()


@cache
def _scan() -> tuple[importlib_metadata.EntryPoint, ...]:
    return tuple(e for e in importlib_metadata.entry_points() if e.group.startswith("chimera."))


@dataclass(eq=False)
class Plugin:
    name: str
    entry: importlib_metadata.EntryPoint | None = None
    module: object = None
    guards: bool = False
    loaded: bool = False
    error: str = ""
    hooks: dict[str, pluggy.HookImpl] = field(default_factory=dict)

    @cached_property
    def declared(self) -> list[str]:
        """The hooks that the entry point names in brackets. None named means any."""
        return list(self.entry.extras) if self.entry else []

    @cached_property
    def distribution(self) -> str:
        return self.entry.dist.name if self.entry and self.entry.dist else "in process"

    @property
    def version(self) -> str:
        return self.entry.dist.version if self.entry and self.entry.dist else ""

    def __str__(self) -> str:
        return f"{self.name} ({self.distribution})"


def is_filtered(settings: Settings) -> bool:
    return bool(settings[_options.PLUGINS_ALLOW] or settings[_options.PLUGINS_DENY])


def is_enabled(plugin: Plugin, settings: Settings) -> bool:
    if not is_filtered(settings) or plugin.distribution == _catalogue.CORE:
        return True
    allow, deny = settings[_options.PLUGINS_ALLOW], settings[_options.PLUGINS_DENY]

    def among(listed: tuple[str, ...]) -> bool:
        names = [re.sub(r"[-_.]+", "-", n).lower() for n in (plugin.name, plugin.distribution)]
        return any(re.sub(r"[-_.]+", "-", name).lower() in names for name in listed)

    # Leaving a guard off an allow list must not switch it off; only naming it does.
    return not among(deny) and (not allow or plugin.guards or among(allow))


class Host:
    """Imports a plugin when one of its hooks is first called, and keeps its failures to itself."""

    def __init__(self, settings: Settings, extra: Mapping[str, object]) -> None:
        found = [Plugin(e.name, e, guards=True) for e in entry_points("chimera.governance")]
        found += [Plugin(e.name, e) for e in entry_points("chimera.plugins")]
        self.plugins = [plugin for plugin in found if is_enabled(plugin, settings)]
        self.disabled = [plugin for plugin in found if plugin not in self.plugins]
        self.plugins += [
            Plugin(name, module=module, guards=hasattr(module, f"chimera_{GOVERNANCE}"))
            for name, module in extra.items()
        ]
        self._manager = pluggy.PluginManager("chimera")
        self._manager.add_hookspecs(hookspecs)
        self._lock = threading.RLock()
        self._loaded_for: set[str] = set()

    def collect(self, contract: type[_C], runtime: object) -> dict[str, _C]:
        """Return what every plugin gives on the contract's hook, by name."""
        items: dict[str, _C] = {}
        owners: dict[str, Plugin] = {}
        for plugin, item in self.call(contract.hook, runtime, contract):
            if item.name in items:
                raise UsageError(
                    f"{owners[item.name]} and {plugin} both give {item.name} among the "
                    f"{contract.hook}. Uninstall one, or name it in CHIMERA_PLUGINS_DENY."
                )
            items[item.name], owners[item.name] = item, plugin
        if contract.hook == GOVERNANCE:
            self._require_guards()
        return items

    def call(self, hook: str, runtime: object, kind: type) -> Iterator[tuple[Plugin, Any]]:
        if hook not in self._loaded_for:
            for plugin in self.plugins:
                wanted = not plugin.declared or hook in plugin.declared
                if wanted or (plugin.guards and hook == GOVERNANCE):
                    self.load(plugin)
            self._loaded_for.add(hook)
        for plugin in self.plugins:
            if hook in plugin.hooks and not plugin.error:
                for item in self.items(plugin, hook, runtime, kind):
                    yield plugin, item

    def settings(self) -> dict[str, Setting[object]]:
        own = {setting.name: setting for setting in _options.SETTINGS}
        return own | {item.name: item for _, item in self.call("settings", None, Setting)}

    def missing(self, hook: str, name: str, known: list[str]) -> ChimeraError:
        """Explain why no plugin gives `name` on a hook."""
        if not (distribution := _catalogue.distribution_of(hook, name)):
            listed = f" There are: {', '.join(known)}." if known else ""
            kind = hook.replace("_", " ")
            return UsageError(f"{name} is none of the {kind}.{did_you_mean(name, known) or listed}")
        for plugin in self.plugins:
            if plugin.distribution == distribution and plugin.error:
                return MissingError(f"{name} needs {plugin}, which failed: {plugin.error}")
        if any(plugin.distribution == distribution for plugin in self.disabled):
            return switched_off(name, distribution)
        return _catalogue.absent(name, distribution)

    def load(self, plugin: Plugin) -> None:
        with self._lock:
            if plugin.loaded:
                return
            plugin.loaded = True
            try:
                plugin.module = plugin.entry.load() if plugin.entry else plugin.module
                plugin.hooks = self._register(plugin)
            except (Exception, SystemExit) as error:
                _fail(plugin, error)

    def _register(self, plugin: Plugin) -> dict[str, pluggy.HookImpl]:
        version = getattr(plugin.module, "CHIMERA_HOOK_API", HOOK_API_VERSION)
        if version != HOOK_API_VERSION:
            raise _Refused(
                f"it was built for hook API {version}, and this Chimera has {HOOK_API_VERSION}. "
                "Install a version of it that matches."
            )
        for twin in self.plugins:
            if twin is not plugin and twin.name == plugin.name and twin.guards == plugin.guards:
                raise _Refused(f"{plugin} and {twin} have one name. Uninstall one.")
        self._manager.register(plugin.module, f"{plugin.name}:{id(plugin)}")
        hooks = {
            caller.name.removeprefix("chimera_"): impl
            for caller in self._manager.get_hookcallers(plugin.module) or ()
            for impl in caller.get_hookimpls()
            if impl.plugin is plugin.module
        }
        for hook, impl in hooks.items():
            _check_hook(plugin, hook, impl)
        for hook in HOOKS:
            expected = hook in plugin.declared or hasattr(plugin.module, f"chimera_{hook}")
            if (expected or (plugin.guards and hook == GOVERNANCE)) and hook not in hooks:
                raise _Refused(f"it has no chimera_{hook} that is marked with @chimera.hookimpl.")
        return hooks

    def items(self, plugin: Plugin, hook: str, runtime: object, kind: type) -> list[Any]:
        impl = plugin.hooks[hook]
        try:
            # One plugin at a time, so that a failure has an owner and the others still answer.
            result: Any = impl.function(*(runtime for _ in impl.argnames))
            items = list(result or ())
            for item in items:
                if not isinstance(item, kind) or not isinstance(getattr(item, "name", None), str):
                    raise _Refused(f"chimera_{hook} gave {item!r}, not a named {kind.__name__}.")
        except UsageError:
            raise  # A bad setting is the user's to mend, not a broken plugin.
        except (Exception, SystemExit) as error:
            _fail(plugin, error)
            return []
        return items

    def _require_guards(self) -> None:
        guards = [p for p in self.plugins if p.guards or GOVERNANCE in p.declared]
        for plugin in guards:
            if plugin.error:
                raise MissingError(
                    f"No tool can run, because the governance plugin {plugin} failed: "
                    f"{plugin.error} Mend or uninstall it."
                )
        if not any(plugin.distribution == _catalogue.CORE for plugin in guards):
            raise _catalogue.absent("Running a tool", _catalogue.CORE)


def switched_off(what: str, distribution: str) -> MissingError:
    return MissingError(
        f"{what} needs {distribution}, which CHIMERA_PLUGINS_ALLOW or CHIMERA_PLUGINS_DENY "
        "switches off."
    )


class _Refused(Exception):
    """A plugin breaks the hook rules."""


def _check_hook(plugin: Plugin, hook: str, impl: pluggy.HookImpl) -> None:
    name = f"chimera_{hook}"
    if hook not in HOOKS or impl.function.__name__ == hook:
        nearest = did_you_mean(name, [f"chimera_{known}" for known in HOOKS])
        raise _Refused(f"{impl.function.__name__} is not a hook.{nearest}")
    if hook == GOVERNANCE and not plugin.guards:
        plugin.guards = True  # It meant to guard, so its failure must stop tools.
        raise _Refused(f"{name} belongs in a plugin of the chimera.governance group.")
    if inspect.iscoroutinefunction(impl.function) or inspect.isasyncgenfunction(impl.function):
        raise _Refused(f"{name} is async, and hooks are synchronous.")
    if impl.wrapper or impl.hookwrapper:
        raise _Refused(f"{name} is a wrapper, and one plugin may not filter another's results.")
    if plugin.declared and hook not in plugin.declared:
        raise _Refused(f"its entry point names hooks in brackets, but not {hook}.")


def _fail(plugin: Plugin, error: BaseException) -> None:
    _log.debug("plugin %s failed", plugin.name, exc_info=error)
    plugin.error = str(error) if isinstance(error, _Refused) else f"{type(error).__name__}: {error}"
