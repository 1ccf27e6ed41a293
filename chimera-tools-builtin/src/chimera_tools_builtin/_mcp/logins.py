"""Where a server's OAuth tokens are kept: in the config folder, which no tool can read."""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING, Any

from chimera import files

if TYPE_CHECKING:
    from chimera.settings import Settings

_VERSION = 1


class Login:
    """It belongs to an address, so that another project's server of one name never gets it."""

    def __init__(self, settings: Settings, url: str) -> None:
        digest = hashlib.sha256(url.encode(errors="replace")).hexdigest()
        self.path = settings.config_dir / "mcp-logins" / f"{digest[:32]}.json"

    def read(self) -> dict[str, Any]:
        """Return its "tokens" and "client", or nothing if there is no usable login."""
        try:
            stored = dict(json.loads(self.path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}
        files.check_version(stored.pop("version", None), _VERSION, self.path)
        return stored

    def write(self, stored: dict[str, Any]) -> None:
        files.write_atomic(self.path, json.dumps({"version": _VERSION, **stored}))

    def secrets(self) -> list[str]:
        tokens = self.read().get("tokens", {})
        return [tokens[key] for key in ("access_token", "refresh_token") if tokens.get(key)]
