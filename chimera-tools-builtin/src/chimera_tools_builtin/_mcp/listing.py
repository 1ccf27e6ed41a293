"""What a server offers, and the copy of it that saves starting the server to ask."""

from __future__ import annotations

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import platformdirs

from chimera import files

if TYPE_CHECKING:
    from chimera_tools_builtin._mcp.entries import Server

_VERSION = 1
_KEPT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Listing:
    """Each item is the protocol's own JSON, so that using one needs no MCP library."""

    tools: list[dict[str, Any]] = field(default_factory=list)
    prompts: list[dict[str, Any]] = field(default_factory=list)
    has_resources: bool = False


class Cache:
    """One server's listing. It counts for a week, while the entry and its programs are the same."""

    def __init__(self, server: Server) -> None:
        self._server = server
        digest = hashlib.sha256(repr(server).encode(errors="replace")).hexdigest()
        # Not in the home, which a repository can bring: governance reads the tools' hints.
        self._path = platformdirs.user_state_path("chimera") / "mcp-lists" / f"{digest[:32]}.json"

    def load(self) -> Listing | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(self._path.read_bytes())
            is_fresh = time.time() - self._path.stat().st_mtime < _KEPT_SECONDS
            if is_fresh and stored["version"] == _VERSION and stored["files"] == self._stamps():
                return Listing(**stored["listing"])
        return None

    def store(self, listing: Listing) -> None:
        stored = {"version": _VERSION, "files": self._stamps(), "listing": vars(listing)}
        with suppress(OSError):  # Without it, the next process only starts the server.
            files.write_atomic(self._path, json.dumps(stored))

    def _stamps(self) -> list[int]:
        """When each file on its command line was changed, as by someone who develops the server."""
        paths = [os.path.join(self._server.cwd, word) for word in self._server.argv]
        return [os.stat(path).st_mtime_ns for path in paths if os.path.isfile(path)]
