"""What this installation has, for a surface that shows or edits the set-up."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from chimera._gateway.accounts import CHEAP_MODELS, Accounts, variable

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Setting

__all__ = ["features", "key_names", "settings"]


def settings(runtime: Runtime) -> dict[str, Setting[object]]:
    """Return the core's settings and every plugin's, by name."""
    return runtime._host.settings()


def key_names(runtime: Runtime) -> dict[str, str]:
    """Map each well-known provider to the variable that holds its key, or that would."""
    accounts = Accounts(runtime.settings)
    return {name: accounts.key_name(name) or f"{variable(name)}_API_KEY" for name in CHEAP_MODELS}


def features(runtime: Runtime) -> dict[str, Any]:
    """Return the `plugins` and `optional` of `chimera features --json`. It loads every plugin."""
    from chimera._cli.inventory import Inventory, is_optional

    found = Inventory.take(runtime)
    return {
        "plugins": [asdict(entry) for entry in found.plugins],
        "optional": [asdict(finding) for finding in found.findings if is_optional(finding)],
    }
