"""What `doctor` says about Markdown commands, agents and hooks."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from typing import TYPE_CHECKING

from chimera.contracts import Diagnostic, Finding
from chimera_tools_builtin._custom import agents, commands, hook_files

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class CustomDiagnostic(Diagnostic):
    name = "custom"

    def findings(self, runtime: Runtime) -> Sequence[Finding]:
        found = []
        loaders: dict[str, Callable[[Runtime, list[str]], Sized]] = {
            "commands": commands.load,
            "agents": agents.load,
            "hooks": hook_files.load,
        }
        for subject, load in loaders.items():
            problems: list[str] = []
            if loaded := load(runtime, problems):
                found.append(Finding(subject, f"{len(loaded)} loaded; /custom lists them"))
            found += [Finding(subject, problem, "warning") for problem in problems]
        return found
