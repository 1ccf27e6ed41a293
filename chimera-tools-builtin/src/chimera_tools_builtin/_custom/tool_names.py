"""Claude Code's names for our tools and their arguments, which agents and hooks are written in."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# The first of each is what a hook is told.
_THEIRS = {
    "run_shell": ("Bash",),
    "shell_process": ("Bash", "BashOutput", "KillShell"),
    "read_file": ("Read", "NotebookRead"),
    "read_document": ("Read",),
    "write_file": ("Write",),
    "edit_file": ("Edit", "MultiEdit", "NotebookEdit"),
    "list_dir": ("LS", "Glob"),
    "glob": ("Glob",),
    "grep": ("Grep",),
    "http_get": ("WebFetch",),
    "web_search": ("WebSearch",),
    "delegate": ("Task", "Agent"),
    "plan": ("TodoWrite",),
    "ask_user": ("AskUserQuestion",),
    "use_skill": ("Skill",),
}
_ARGUMENTS = {
    "shell_process": {"input": "command"},
    "edit_file": {"old": "old_string", "new": "new_string"},
    "delegate": {"task": "prompt", "agent": "subagent_type"},
}
_WITH_FILE_PATH = ("read_file", "read_document", "write_file", "edit_file")


def names_of(tool: str) -> list[str]:
    """Return every name that one of our tools goes by, Claude Code's first."""
    if tool.startswith("mcp_"):
        return [f"mcp__{tool.removeprefix('mcp_')}", tool]
    return [*_THEIRS.get(tool, ()), tool]


def their_input(tool: str, arguments: Mapping[str, Any], workspace: Path) -> dict[str, Any]:
    """Return a call's arguments, under Claude Code's names as well as ours."""
    found = dict(arguments)
    for ours, theirs in _ARGUMENTS.get(tool, {}).items():
        if ours in arguments:
            found[theirs] = arguments[ours]
    if tool in _WITH_FILE_PATH and "path" in arguments:
        found["file_path"] = os.path.normpath(workspace / str(arguments["path"]))
    return found
