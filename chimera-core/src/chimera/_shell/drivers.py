"""Loading a sandbox driver by name."""

from __future__ import annotations

import functools
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from chimera._entry_points import scan

if TYPE_CHECKING:
    from chimera.shell import Sandbox

_GROUP = "chimera.sandboxes"
_OURS = "chimera_tools_builtin."


@functools.cache
def load(name: str) -> type[Sandbox] | str:
    """Return the driver, or why there is none."""
    claims = [entry for entry in scan() if (entry.group, entry.name) == (_GROUP, name)]
    if len(claims) == 1 and claims[0].module.startswith(_OURS):
        # Every turn asks for one of these, and stevedore would be a tenth of a short one's time.
        with suppress(Exception):  # stevedore will say why.
            ours: type[Sandbox] = claims[0].load()
            return ours
    return _drive(name)


def _drive(name: str) -> type[Sandbox] | str:
    import importlib.metadata

    from stevedore.driver import DriverManager
    from stevedore.exception import NoMatches

    class Uncached(DriverManager[Any]):
        def list_entry_points(self) -> list[importlib.metadata.EntryPoint]:
            return list(importlib.metadata.entry_points(group=_GROUP))

    # stevedore's cache can miss a plugin that was installed seconds ago.
    for manager in (DriverManager, Uncached):
        try:
            found: Any = manager(_GROUP, name, on_missing_entrypoints_callback=None).driver
        except NoMatches:
            reason = (
                "no installed plugin has it "
                "(chimera-tools-builtin has bubblewrap, landlock and seatbelt)"
            )
        except Exception as error:
            reason = f"it failed to load ({error})"
        else:
            driver: type[Sandbox] = found
            return driver
    return reason
