"""What `doctor` says about Markdown commands, agents and hooks."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence, Sized
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import formats
from chimera.contracts import Diagnostic, Finding
from chimera.errors import UsageError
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
        return [*found, *_hooks_left_out(runtime)]


def _hooks_left_out(runtime: Runtime) -> list[Finding]:
    """Point out the user's hooks for Claude Code, until they have a file of hooks here."""
    theirs = Path.home() / ".claude/settings.json"
    ours = runtime.settings.home / "hooks.json"
    if not os.path.isfile(theirs) or os.path.isfile(ours) or runtime.project == Path.home():
        return []
    try:
        document = formats.parse_json(formats.read_text(theirs), theirs, comments=True)
    except UsageError:  # It is another program's file.
        return []
    if not isinstance(document, dict) or not document.get("hooks"):
        return []
    text = f'The hooks of {theirs} do not run here. To use them, copy its "hooks" to {ours}.'
    return [Finding("hooks", text, "warning")]
