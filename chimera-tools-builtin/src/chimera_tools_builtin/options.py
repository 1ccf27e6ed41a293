"""The settings of the built-in tools."""

from __future__ import annotations

from chimera.settings import Setting, items, number

SHELL_TIMEOUT = Setting(
    "CHIMERA_SHELL_TIMEOUT", number, 120.0, "Seconds that run_shell allows a command by default."
)
HTTP_TIMEOUT = Setting(
    "CHIMERA_HTTP_TIMEOUT", number, 30.0, "Seconds that http_get allows, redirects included."
)
HTTP_ALLOW: Setting[tuple[str, ...]] = Setting(
    "CHIMERA_HTTP_ALLOW", items, (), "Private hosts, host:port pairs or networks for http_get."
)

ALL: tuple[Setting[object], ...] = (SHELL_TIMEOUT, HTTP_TIMEOUT, HTTP_ALLOW)
