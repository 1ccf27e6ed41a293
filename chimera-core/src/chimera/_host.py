"""Loading plugins, and calling their hooks through pluggy.

pluggy orders the implementations, passes their arguments and gathers their results. What it is
given to call is each implementation inside `_owned`, so that a failure stays with its plugin
and the others still answer.
"""

from __future__ import annotations

import functools
import inspect
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any, TypeVar

import pluggy

from chimera import HOOK_API_VERSION, _catalogue, _discovery, _options, hookspecs
from chimera._discovery import Plugin
from chimera.errors import ChimeraError, MissingError, UsageError, did_you_mean
from chimera.hookspecs import Contribution
from chimera.settings import Setting, Settings

_C = TypeVar("_C", bound=Contribution)

GOVERNANCE = "governance_checks"
ADDHOOKS = "addhooks"
_OWN = [name.removeprefix("chimera_") for name in vars(hookspecs) if name.startswith("chimera_")]
HOOKS = [hook for hook in _OWN if hook != ADDHOOKS]
"""The core's hooks that give named objects."""

_log = logging.getLogger(__name__)


class _Refused(Exception):
    """A plugin breaks the hook rules."""


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        """Pass over what is plainly no function, as most of the names that pluggy inspects are."""
        held = vars(plugin) if isinstance(plugin, ModuleType) else {}
        if name.startswith("__") or (name in held and not callable(held[name])):
            return None
        return super().parse_hookimpl_opts(plugin, name)


class Host:
    """Imports a plugin when one of its hooks is first called, and keeps its failures to itself."""

    def __init__(self, settings: Settings, extra: Mapping[str, object]) -> None:
        self._settings = settings
        found = _discovery.installed()
        self.plugins = [plugin for plugin in found if _discovery.is_enabled(plugin, settings)]
        self.disabled = [plugin for plugin in found if plugin not in self.plugins]
        for name, module in extra.items():
            guards = hasattr(module, f"chimera_{GOVERNANCE}")
            self.plugins.append(Plugin(name, module=module, guards=guards))
        self._manager = _Manager("chimera")
        self._manager.add_hookspecs(hookspecs)
        self._lock = threading.RLock()
        self._known = list(_OWN)
        """The core's hooks, and those that the plugins loaded so far have declared."""
        self._registered: dict[str, list[object]] = {}
        """For each hook that was called, what pluggy holds for it."""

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
            items[item.name] = item
            owners[item.name] = plugin
        if contract.hook == GOVERNANCE:
            self._require_guards()
        return items

    def call(self, hook: str, runtime: object, kind: type) -> Iterator[tuple[Plugin, Any]]:
        """Yield each object that the plugins give on a hook, with its plugin."""
        for plugin, result in self._caller(hook)(runtime=runtime):
            for item in _named_items(plugin, hook, result, kind):
                yield plugin, item

    def items(self, plugin: Plugin, hook: str, runtime: object, kind: type) -> list[Any]:
        """Return what one plugin gives on one of the core's hooks. It imports no other."""
        if hook not in HOOKS:
            return []
        with self._lock:
            self.load(plugin)
            own = [_owned(plugin, impl.function) for impl in plugin.hooks.get(hook, ())]
            empty = self._manager.subset_hook_caller(
                f"chimera_{hook}", self._registered.get(hook, ())
            )
        items = []
        for _, result in empty.call_extra(own, {"runtime": runtime}):
            items += _named_items(plugin, hook, result, kind)
        return items

    def results(self, hook: str, arguments: Mapping[str, Any]) -> Any:
        """Call a hook that a plugin declared, and return what pluggy would."""
        if hook in _OWN:
            raise UsageError(f"chimera_{hook} is the core's hook. Use Runtime.all for it.")
        answer = self._caller(hook)(**arguments)
        if isinstance(answer, list):
            return [result for _, result in answer]
        if answer is None:  # A `firstresult` hook that nobody answered.
            return None
        _, result = answer
        return result

    def settings(self) -> dict[str, Setting[object]]:
        """Return the core's settings and every plugin's, by name."""
        own = {setting.name: setting for setting in _options.SETTINGS}
        return own | {item.name: item for _, item in self.call("settings", None, Setting)}

    def settings_until(self, names: set[str]) -> dict[str, Setting[object]]:
        """Return the settings of as few plugins as declare all of `names`, to spare imports."""
        known = {setting.name: setting for setting in _options.SETTINGS}
        for plugin in sorted(self.plugins, key=_import_cost):
            if plugin.may_implement("settings") and not names <= known.keys():
                given = self.items(plugin, "settings", None, Setting)
                known |= {setting.name: setting for setting in given}
        return known

    def missing(self, hook: str, name: str, known: list[str]) -> ChimeraError:
        """Explain why no plugin gives `name` on a hook."""
        distribution = _catalogue.distribution_of(hook, name)
        if not distribution:
            hint = did_you_mean(name, known)
            if known and not hint:
                hint = f" There are: {', '.join(known)}."
            return UsageError(f"{name} is none of the {hook.replace('_', ' ')}.{hint}")
        for plugin in self.plugins:
            if plugin.distribution == distribution and plugin.error:
                return MissingError(f"{name} needs {plugin}, which failed: {plugin.error}")
        if any(plugin.distribution == distribution for plugin in self.disabled):
            return _discovery.switched_off(name, distribution)
        return _catalogue.absent(name, distribution)

    def load(self, plugin: Plugin) -> None:
        """Import a plugin and check its hooks, once. A failure goes to `plugin.error`."""
        with self._lock:
            if plugin.loaded:
                return
            plugin.loaded = True
            try:
                if plugin.entry:
                    plugin.module = plugin.entry.load()
                self._check_identity(plugin)
                self._add_hooks_of(plugin)
                plugin.hooks = self._implementations(plugin)
            except (Exception, SystemExit) as error:
                _fail(plugin, error)

    def _caller(self, hook: str) -> pluggy.HookCaller:
        """Return pluggy's caller for a hook, with every plugin that implements it registered."""
        with self._lock:
            if hook not in self._registered:
                self._register(hook)
        caller: pluggy.HookCaller = getattr(self._manager.hook, f"chimera_{hook}")
        return caller

    def _register(self, hook: str) -> None:
        if not self._is_known(hook):
            raise MissingError(f"No plugin declares the hook chimera_{hook}.")
        for plugin in self.plugins:
            if plugin.may_implement(hook) or (plugin.guards and hook == GOVERNANCE):
                self.load(plugin)
        self._registered[hook] = []
        # Hook by hook, so that the order never depends on which plugin happened to be imported
        # first. Reversed, because pluggy calls the last one registered first.
        for plugin in reversed(self.plugins):
            for impl in plugin.hooks.get(hook, ()):
                holder = ModuleType(f"{plugin.name}:{id(impl)}")
                setattr(holder, f"chimera_{hook}", _owned(plugin, impl.function))
                self._manager.register(holder)
                self._registered[hook].append(holder)

    def _is_known(self, hook: str) -> bool:
        """Say whether a hook exists, loading the plugins that may declare it if need be."""
        for plugin in self.plugins:
            if hook not in self._known and plugin.may_implement(ADDHOOKS):
                self.load(plugin)
        return hook in self._known

    def _check_identity(self, plugin: Plugin) -> None:
        version = getattr(plugin.module, "CHIMERA_HOOK_API", HOOK_API_VERSION)
        if version != HOOK_API_VERSION:
            raise _Refused(
                f"it was built for hook API {version}, and this Chimera has {HOOK_API_VERSION}. "
                "Install a version of it that matches."
            )
        for twin in self.plugins:
            if twin is not plugin and twin.name == plugin.name and twin.guards == plugin.guards:
                raise _Refused(f"{plugin} and {twin} have one name. Uninstall one.")

    def _add_hooks_of(self, plugin: Plugin) -> None:
        declare = getattr(plugin.module, f"chimera_{ADDHOOKS}", None)
        if declare is None:
            return
        for specs in declare():
            names = [name for name in dir(specs) if self._manager.parse_hookspec_opts(specs, name)]
            for name in names:
                if not name.startswith("chimera_"):
                    raise _Refused(f"its hook {name} must be named chimera_{name}.")
            self._manager.add_hookspecs(specs)  # It refuses a hook that exists already.
            self._known += [name.removeprefix("chimera_") for name in names]

    def _implementations(self, plugin: Plugin) -> dict[str, list[pluggy.HookImpl]]:
        """Return a plugin's implementations by hook, or raise if one breaks a rule."""
        hooks: dict[str, list[pluggy.HookImpl]] = {}
        for impl, name in _marked(self._manager, plugin.module):
            hook = name.removeprefix("chimera_")
            if name != hook and self._is_known(hook):
                _check_implementation(plugin, hook, impl)
                hooks[hook] = [*hooks.get(hook, ()), impl]
            elif not impl.optionalhook:
                nearest = did_you_mean(f"chimera_{hook}", [f"chimera_{h}" for h in self._known])
                raise _Refused(f"{impl.function.__name__} is not a hook.{nearest}")
        # pluggy compares each signature with its specification as it registers a plugin.
        self._manager.register(plugin.module, f"{plugin.name}:{id(plugin)}")
        self._manager.unregister(plugin.module)
        for hook in _OWN:
            promised = hook in plugin.declared or (plugin.guards and hook == GOVERNANCE)
            if hook not in hooks and (promised or hasattr(plugin.module, f"chimera_{hook}")):
                raise _Refused(f"it has no chimera_{hook} that is marked with @chimera.hookimpl.")
        return hooks

    def _require_guards(self) -> None:
        _discovery.require_managed(self.plugins, self._settings)
        guards = [p for p in self.plugins if p.guards or GOVERNANCE in p.declared]
        for plugin in guards:
            if plugin.error:
                raise MissingError(
                    f"No tool can run, because the governance plugin {plugin} failed: "
                    f"{plugin.error} Mend or uninstall it."
                )
        if not any(plugin.distribution == _catalogue.CORE for plugin in guards):
            raise _catalogue.absent("Running a tool", _catalogue.CORE)


def _import_cost(plugin: Plugin) -> tuple[bool, bool]:
    """Order plugins: a command needs the bundled ones anyway, and transports are the heaviest."""
    return plugin.distribution != _catalogue.CORE, "transports" in plugin.declared


def _marked(manager: pluggy.PluginManager, module: object) -> list[tuple[pluggy.HookImpl, str]]:
    """Return each function that is marked with `hookimpl`, and the name of its hook."""
    found = []
    for name in dir(module):
        options = manager.parse_hookimpl_opts(module, name)
        if options is not None:
            impl = pluggy.HookImpl(module, name, getattr(module, name), options)
            found.append((impl, options.get("specname") or name))
    return found


def _check_implementation(plugin: Plugin, hook: str, impl: pluggy.HookImpl) -> None:
    name = f"chimera_{hook}"
    if hook == GOVERNANCE and not plugin.guards:
        plugin.guards = True  # It meant to guard, so its failure must stop tools.
        raise _Refused(f"{name} belongs in a plugin of the chimera.governance group.")
    if inspect.iscoroutinefunction(impl.function) or inspect.isasyncgenfunction(impl.function):
        raise _Refused(f"{name} is async, and hooks are synchronous.")
    if impl.wrapper or impl.hookwrapper:
        raise _Refused(f"{name} is a wrapper, and one plugin may not filter another's results.")
    if not plugin.may_implement(hook):
        raise _Refused(f"its entry point names hooks in brackets, but not {hook}.")


def _owned(plugin: Plugin, function: Callable[..., object]) -> Callable[..., Any]:
    """Wrap a hook's implementation to return `(plugin, result)`, or None if it has no result."""

    @functools.wraps(function)  # pluggy reads the arguments and `tryfirst` through this.
    def call(*args: object, **kwargs: object) -> tuple[Plugin, object] | None:
        if plugin.error:
            return None
        try:
            result = function(*args, **kwargs)
            if isinstance(result, Iterator):
                result = list(result)
        except UsageError:
            raise  # A bad setting is the user's to mend, not a broken plugin.
        except (Exception, SystemExit) as error:
            _fail(plugin, error)
            return None
        return None if result is None else (plugin, result)

    return call


def _named_items(plugin: Plugin, hook: str, result: Any, kind: type) -> list[Any]:
    """Return a hook's result as a list. Anything but named objects of `kind` fails the plugin."""
    try:
        items = list(result or ())
        for item in items:
            if not isinstance(item, kind) or not isinstance(getattr(item, "name", None), str):
                raise _Refused(f"chimera_{hook} gave {item!r}, not a named {kind.__name__}.")
    except Exception as error:
        _fail(plugin, error)
        return []
    return items


def _fail(plugin: Plugin, error: BaseException) -> None:
    _log.debug("plugin %s failed", plugin.name, exc_info=error)
    if isinstance(error, _Refused):
        plugin.error = str(error)
    else:
        plugin.error = f"{type(error).__name__}: {error}"
