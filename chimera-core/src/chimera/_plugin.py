"""What the core contributes, through the same hooks as any plugin."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera import hookimpl

if TYPE_CHECKING:
    from chimera.settings import Setting


@hookimpl
def chimera_settings() -> list[Setting[object]]:
    from chimera import _snapshot_basics, shell

    return [*shell.SETTINGS, *_snapshot_basics.SETTINGS]
