"""What is installed and what is wrong with it, for `features` and `doctor`."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from chimera import _catalogue, _host
from chimera.contracts import Diagnostic, Finding
from chimera.errors import ChimeraError
from chimera.hookspecs import Contribution
from chimera.runtime import Runtime
from chimera.settings import Setting

_MARKS = {"ok": "✓", "available": "✓", "warning": "!", "error": "✗", "absent": "–"}


@dataclass
class Entry:
    name: str
    distribution: str
    version: str
    error: str = ""
    gives: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Inventory:
    plugins: list[Entry] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def take(cls, runtime: Runtime) -> Inventory:
        """Load every plugin and command, and call every hook."""
        inventory = cls()
        inventory._add_plugins(runtime)
        inventory._add_commands(runtime)
        inventory._add_clashes()
        for entry in inventory.plugins:
            if entry.error:
                remedy = f"Mend or uninstall {entry.distribution}, or set CHIMERA_PLUGINS_DENY."
                detail = f"{entry.name} ({entry.distribution}) failed: {entry.error}"
                inventory.findings.append(Finding("plugin", detail, "error", remedy))
        inventory._add_diagnostics(runtime)
        inventory._add_absent(runtime)
        return inventory

    def _add_plugins(self, runtime: Runtime) -> None:
        host = runtime._host
        for plugin in host.plugins:
            host.load(plugin)
            gives = {}
            for hook in () if plugin.error else plugin.hooks:
                kind = Setting if hook == "settings" else Contribution
                try:
                    gives[hook] = [item.name for item in host.items(plugin, hook, runtime, kind)]
                except ChimeraError as error:
                    self.findings.append(Finding("setting", str(error), "error"))
            shown = {} if plugin.error else {hook: names for hook, names in gives.items() if names}
            self.plugins.append(
                Entry(plugin.name, plugin.distribution, plugin.version, plugin.error, shown)
            )

    def _add_commands(self, runtime: Runtime) -> None:
        from chimera._cli.drivers import is_enabled

        for point in _host.entry_points("chimera.commands"):
            claim = _host.Plugin(point.name, point)
            if not is_enabled(claim, runtime.settings):
                continue
            try:
                point.load()
            except (Exception, SystemExit) as error:
                failure = f"{type(error).__name__}: {error}"
                self.plugins.append(Entry(claim.name, claim.distribution, claim.version, failure))
            else:
                gives = self._entry(claim.distribution, claim.version).gives
                gives.setdefault("commands", []).append(claim.name)

    def _entry(self, distribution: str, version: str) -> Entry:
        """Return the distribution's last working entry, adding one if it has only commands."""
        working = [e for e in self.plugins if e.distribution == distribution and not e.error]
        if not working:
            self.plugins.append(Entry(distribution, distribution, version))
        return working[-1] if working else self.plugins[-1]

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

    def _add_diagnostics(self, runtime: Runtime) -> None:
        for _, diagnostic in runtime._host.call(Diagnostic.hook, runtime, Diagnostic):
            try:
                self.findings += diagnostic.findings(runtime)
            except Exception as error:
                self.findings.append(Finding(diagnostic.name, str(error), "error"))

    def _add_absent(self, runtime: Runtime) -> None:
        present = {entry.distribution for entry in self.plugins}
        for plugin in runtime._host.disabled:
            remedy = "Change CHIMERA_PLUGINS_ALLOW or CHIMERA_PLUGINS_DENY."
            self.findings.append(Finding(str(plugin), "switched off", "absent", remedy))
            present.add(plugin.distribution)
        for name in _catalogue.DISTRIBUTIONS:
            if name not in present:
                remedy = f"In Chimera's checkout, run: {_catalogue.install_line(name)}"
                self.findings.append(Finding(name, "not installed", "absent", remedy))


def is_optional(finding: Finding) -> bool:
    return finding.state in ("available", "absent")


def rows(findings: list[Finding]) -> list[tuple[str, str]]:
    """Lay findings out for `cli.table`, each remedy under its problem."""
    laid_out = []
    for finding in findings:
        lines = finding.detail.splitlines() or [""]
        if finding.state not in ("ok", "available"):
            lines += [f"→ {line}" for line in finding.remedy.splitlines()]
        laid_out.append((f"{_MARKS[finding.state]} {finding.subject}", lines[0]))
        laid_out += [("", line) for line in lines[1:]]
    return laid_out
