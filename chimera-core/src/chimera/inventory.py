"""What this installation has and what is wrong with it, for whatever shows or edits the set-up."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from chimera import _catalogue, _discovery, _managed_folder, _options
from chimera._accounts import CHEAP_MODELS, variable
from chimera._entry_points import driver
from chimera._gateway.accounts import Accounts
from chimera.contracts import Diagnostic, Finding
from chimera.errors import ChimeraError
from chimera.hookspecs import Contribution
from chimera.prices import account_of
from chimera.settings import Setting

if TYPE_CHECKING:
    from pathlib import Path

    from chimera.providers import Provider
    from chimera.runtime import Runtime

__all__ = [
    "DISTRIBUTIONS",
    "Entry",
    "Inventory",
    "address",
    "features",
    "key_names",
    "models",
    "overruled",
    "provider",
    "setting_warnings",
    "settings",
    "unread_managed_files",
]

DISTRIBUTIONS = tuple(_catalogue.DISTRIBUTIONS)
"""The names of the first-party distributions, whether installed or not."""


def settings(runtime: Runtime) -> dict[str, Setting[object]]:
    """Return the core's settings and every plugin's, by name."""
    return runtime._host.settings()


def setting_warnings(runtime: Runtime) -> list[str]:
    """Say which of the user's settings have no effect, such as a misspelt or an untrusted one."""
    return runtime.settings._warnings(settings(runtime))


def overruled(runtime: Runtime) -> list[str]:
    """Name the user's variables that the managed rules replace."""
    settings = runtime.settings
    found = []
    for name in sorted({*settings.managed.fixed, *settings.managed.bounds}):
        _, own = settings._find_own(name, False)
        if own and not (settings.raw(name) or "").endswith(own):
            found.append(name)
    return found


def unread_managed_files() -> list[Path]:
    """Return the files in the managed folder that are not its rules, such as a misnamed one."""
    found = sorted(_managed_folder.FOLDER.glob("*"))
    return [path for path in found if path.name != _managed_folder.FILE_NAME]


def key_names(runtime: Runtime) -> dict[str, str]:
    """Map each well-known provider to the variable that holds its key, or that would."""
    accounts = Accounts(runtime.settings)
    return {name: accounts.key_name(name) or f"{variable(name)}_API_KEY" for name in CHEAP_MODELS}


def models(runtime: Runtime) -> dict[str, list[str]]:
    """Return the `default` model, if one is configured, and its `fallbacks`. It does no I/O."""
    default = Accounts(runtime.settings).default_model()
    fallbacks = runtime.settings[_options.FALLBACK_MODELS]
    return {"default": [default] if default else [], "fallbacks": list(fallbacks)}


def provider(runtime: Runtime, model: str) -> Provider:
    """Return the provider that serves a model, or raise `ChimeraError` saying what it lacks."""
    return runtime._gateway.provider(model)


def address(runtime: Runtime, model: str) -> tuple[str, bool]:
    """Say where a model's calls go, or "" if unknown, and whether the user set that address.

    It does no I/O, and raises as `provider` does.
    """
    serving = provider(runtime, model)
    own = Accounts(runtime.settings).base(serving.account(model) or account_of(model))
    return own or serving.address(model), bool(own)


def features(runtime: Runtime) -> dict[str, Any]:
    """Return the `plugins` and `optional` of `chimera features --json`. It loads every plugin."""
    found = Inventory(runtime)
    return {
        "plugins": [asdict(entry) for entry in found.plugins],
        "optional": [asdict(finding) for finding in found.optional],
    }


@dataclass
class Entry:
    """A plugin, with the names that it gives on each hook, or the error that it failed with."""

    name: str
    distribution: str
    version: str
    error: str = ""
    gives: dict[str, list[str]] = field(default_factory=dict)


class Inventory:
    """What is found by loading every plugin and command, and calling every hook."""

    def __init__(self, runtime: Runtime) -> None:
        self.plugins: list[Entry] = []
        self.findings: list[Finding] = []
        """The plugins that failed or clash, and what the diagnostics found."""
        self.optional: list[Finding] = []
        """What is "available" or "absent", and no fault either way."""
        self._runtime = runtime
        self._add_plugins()
        self._add_commands()
        self._add_clashes()
        self._add_failures()
        self._add_drivers()
        self._add_diagnostics()
        self._add_absent()

    def _add_plugins(self) -> None:
        host = self._runtime._host
        for plugin in host.plugins:
            host.load(plugin)
            gives = self._gives(plugin)
            self.plugins.append(
                Entry(plugin.name, plugin.distribution, plugin.version, plugin.error, gives)
            )

    def _gives(self, plugin: _discovery.Plugin) -> dict[str, list[str]]:
        gives = {}
        for hook in plugin.hooks:
            if plugin.error:
                break
            kind = Setting if hook == "settings" else Contribution
            try:
                items = self._runtime._host.items(plugin, hook, self._runtime, kind)
            except ChimeraError as error:
                self.findings.append(Finding("setting", str(error), "error"))
                continue
            if items:
                gives[hook] = [item.name for item in items]
        return {} if plugin.error else gives

    def _add_commands(self) -> None:
        for point in _discovery.entry_points("chimera.commands"):
            claim = _discovery.Plugin(point.name, point)
            if not _discovery.is_command_enabled(claim, self._runtime.settings):
                continue
            try:
                point.load()
            except (Exception, SystemExit) as error:
                failure = f"{type(error).__name__}: {error}"
                self.plugins.append(Entry(claim.name, claim.distribution, claim.version, failure))
            else:
                self._entry_for(claim).gives.setdefault("commands", []).append(claim.name)

    def _entry_for(self, command: _discovery.Plugin) -> Entry:
        """Return the plugin to list a command under: the one in its package, where there is one."""
        packages = {p.name: _package(p) for p in self._runtime._host.plugins}
        siblings = (entry for entry in self.plugins if entry.distribution == command.distribution)
        working = [entry for entry in siblings if not entry.error]
        for entry in reversed(working):
            if packages.get(entry.name) == _package(command):
                return entry
        if working:
            return working[-1]
        self.plugins.append(Entry(command.distribution, command.distribution, command.version))
        return self.plugins[-1]

    def _add_clashes(self) -> None:
        claims = defaultdict(list)
        for entry in self.plugins:
            for hook in entry.gives.keys() - {"settings"}:  # Plugins may share a setting.
                for name in entry.gives[hook]:
                    claims[hook, name].append(f"{entry.name} ({entry.distribution})")
        for (hook, name), rivals in claims.items():
            if len(rivals) > 1:
                detail = f"{' and '.join(rivals)} both give {name} among the {hook}."
                remedy = "Uninstall one, or name it in CHIMERA_PLUGINS_DENY."
                self.findings.append(Finding("plugin", detail, "error", remedy))

    def _add_failures(self) -> None:
        for entry in self.plugins:
            if entry.error:
                detail = f"{entry.name} ({entry.distribution}) failed: {entry.error}"
                remedy = f"Mend or uninstall {entry.distribution}, or set CHIMERA_PLUGINS_DENY."
                self.findings.append(Finding("plugin", detail, "error", remedy))

    def _add_drivers(self) -> None:
        for name in sorted({point.name for point in _discovery.entry_points("chimera.drivers")}):
            try:
                driver(name)
            except ChimeraError as error:
                self.findings.append(Finding("driver", str(error), "error"))

    def _add_diagnostics(self) -> None:
        runtime = self._runtime
        for _, diagnostic in runtime._host.call(Diagnostic.hook, runtime, Diagnostic):
            try:
                found = list(diagnostic.findings(runtime))
            except Exception as error:
                found = [Finding(diagnostic.name, str(error), "error")]
            for finding in found:
                if finding.state in ("available", "absent"):
                    self.optional.append(finding)
                else:
                    self.findings.append(finding)

    def _add_absent(self) -> None:
        present = {entry.distribution for entry in self.plugins}
        for plugin in self._runtime._host.disabled:
            remedy = "Change CHIMERA_PLUGINS_ALLOW or CHIMERA_PLUGINS_DENY."
            self.optional.append(Finding(str(plugin), "switched off", "absent", remedy))
            present.add(plugin.distribution)
        for name in DISTRIBUTIONS:
            if name not in present:
                remedy = _catalogue.how_to_install(name)
                self.optional.append(Finding(name, "not installed", "absent", remedy))


def _package(plugin: _discovery.Plugin) -> str:
    return plugin.entry.module.partition(".")[0] if plugin.entry else ""
