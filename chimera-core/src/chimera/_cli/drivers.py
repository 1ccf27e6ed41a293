"""Loading a plugin's command by name."""

from __future__ import annotations

import logging
from contextlib import suppress
from typing import Any

from chimera import _catalogue, _discovery
from chimera.errors import MissingError, UsageError
from chimera.settings import Settings

_GROUP = "chimera.commands"


def load_command(name: str) -> Any:
    """Return what the one plugin that claims `name` gives, or None if none does."""
    claims = [_discovery.Plugin(name, e) for e in _discovery.entry_points(_GROUP) if e.name == name]
    if not claims:
        return None
    if len(claims) == 1 and claims[0].distribution == _catalogue.CORE:
        # No setting switches a bundled plugin off, and start-up is spared stevedore's import.
        assert claims[0].entry
        return claims[0].entry.load()
    settings = Settings()
    enabled = [claim for claim in claims if _discovery.is_command_enabled(claim, settings)]
    if not enabled:
        raise _discovery.switched_off(f"`chimera {name}`", claims[0].distribution)
    if len(enabled) > 1:
        rivals = " and ".join(sorted(claim.distribution for claim in enabled))
        raise UsageError(
            f"{rivals} both give the command {name}. "
            "Uninstall one, or name it in CHIMERA_PLUGINS_DENY."
        )
    try:
        return _drive(enabled[0], alone=len(claims) == 1)
    except (Exception, SystemExit) as error:
        raise MissingError(
            f"`chimera {name}` needs {enabled[0].distribution}, which failed to load: "
            f"{type(error).__name__}: {error}"
        ) from error


def _drive(claim: _discovery.Plugin, *, alone: bool) -> Any:
    import stevedore

    assert claim.entry
    logging.getLogger("stevedore").setLevel(logging.CRITICAL)
    if alone:
        with suppress(stevedore.exception.NoUniqueMatch, ModuleNotFoundError, AttributeError):
            manager: Any = stevedore.DriverManager(_GROUP, claim.name)
            if manager.extensions[0].entry_point_target == claim.entry.value:
                return manager.driver
    # stevedore's cache can be behind an install made seconds ago; the fresh scan is not.
    return claim.entry.load()
