"""The settings of the baseline checks."""

from __future__ import annotations

from chimera.settings import Setting, choice, items

HOST_EXEC = Setting(
    "CHIMERA_HOST_EXEC",
    choice("ask", "allow", "deny"),
    "ask",
    "ask, allow or deny: the model's commands when there is no sandbox.",
)
REACH = Setting(
    "CHIMERA_REACH",
    choice("read_only", "workspace", "workspace_shell"),
    "workspace_shell",
    "read_only, workspace (file writes but no shell) or workspace_shell.",
)
TOOLS_ALLOW = Setting[tuple[str, ...]](
    "CHIMERA_TOOLS_ALLOW", items, (), "Only these tools may run. `*` matches."
)
TOOLS_DENY = Setting[tuple[str, ...]](
    "CHIMERA_TOOLS_DENY", items, (), "These tools never run. `*` matches."
)

ALL: tuple[Setting[object], ...] = (HOST_EXEC, REACH, TOOLS_ALLOW, TOOLS_DENY)
