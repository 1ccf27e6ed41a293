"""What `doctor` says about where shell commands run."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera import shell
from chimera.contracts import Diagnostic, Finding
from chimera.errors import MissingError
from chimera_tools_builtin._sandboxes import breakages

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_SUBJECT = "shell commands"
_INSTALL = f"{breakages.REMEDY}."
if sys.platform == "darwin":
    _INSTALL = "For a tested sandbox, run Chimera in a Linux virtual machine."


class SandboxDiagnostic(Diagnostic):
    name = "sandbox"

    def findings(self, runtime: Runtime) -> Sequence[Finding]:
        try:
            driver = shell.sandbox(runtime)
        except MissingError as error:
            return [Finding(_SUBJECT, str(error), "error", "Set CHIMERA_SANDBOX=auto.")]
        passed_over = "; ".join(f"{name}: {why}" for name, why in shell.status(runtime)[1].items())
        if driver is None:
            detail = f"run on the host, with no sandbox ({passed_over or 'CHIMERA_SANDBOX=off'})"
            remedy = _INSTALL if passed_over else "Set CHIMERA_SANDBOX=auto."
            return [Finding(_SUBJECT, detail, "warning", remedy), _undo(runtime)]
        detail = f"run in {driver.name}{f' ({passed_over})' if passed_over else ''}: "
        found = [Finding(_SUBJECT, detail + _reach(runtime))]
        if limits := driver.limits():
            found.append(Finding("sandbox limits", " ".join(limits), "warning", _INSTALL))
        return [*found, _undo(runtime)]


def _undo(runtime: Runtime) -> Finding:
    problem = shell.watch_problem(runtime)
    if problem is None:
        return Finding("undo", "watches each command's writes (seccomp), and takes back only those")
    detail = (
        f"compares the workspace before and after each command, because {problem}. "
        "A revert keeps those changes, and lists them"
    )
    return Finding("undo", detail, "warning", "Use a Linux sandbox, with CHIMERA_SANDBOX_WATCH=on.")


def _reach(runtime: Runtime) -> str:
    value = {setting.name: runtime.settings[setting] for setting in shell.SETTINGS}
    parts = [
        "writes in the workspace and a temp folder",
        "network on" if value["CHIMERA_SANDBOX_NETWORK"] else "no network",
        "credentials hidden",
    ]
    if hosts := shell.hosts(runtime):
        parts.append(f"reaches {' '.join(map(str, hosts))}")
    labels = {"WRITE": "also writes", "READ": "also reads", "HIDE": "also hides", "ENV": "passes"}
    for suffix, label in labels.items():
        names = value[f"CHIMERA_SANDBOX_{suffix}"]
        if isinstance(names, tuple) and names:
            parts.append(f"{label} {' '.join(names)}")
    return ", ".join(parts)
