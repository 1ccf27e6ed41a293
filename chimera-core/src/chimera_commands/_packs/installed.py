"""What this environment holds, where each part came from, and our own record of that."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import importlib_metadata
from packaging.utils import canonicalize_name

from chimera import files, formats, inventory

if TYPE_CHECKING:
    from chimera.settings import Settings

CORE, SUITE = "chimera-core", "chimera-suite"
OWN = (*inventory.DISTRIBUTIONS, SUITE)
_VERSION = 1


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    plugins: tuple[str, ...]
    """The names of its entry points in Chimera's groups."""
    origin: dict[str, Any]
    """Its `direct_url.json`, which is empty if it was installed by name."""

    @property
    def editable(self) -> bool:
        return bool(self.origin.get("dir_info", {}).get("editable"))

    @property
    def path(self) -> Path | None:
        address = urlparse(self.origin.get("url", ""))
        if address.scheme != "file" or "vcs_info" in self.origin:
            return None
        return Path(url2pathname(address.path))

    def git_url(self, revision: str = "requested_revision") -> str:
        """Return its repository, at the branch that was asked for or at its "commit_id"."""
        if "vcs_info" not in self.origin:
            return ""
        at = self.origin["vcs_info"].get(revision)
        return f"git+{self.origin['url']}" + (f"@{at}" if at else "")

    def requirement(self) -> list[str]:
        """Return the installer's arguments that bring this very distribution back."""
        if self.editable:
            return ["--editable", str(self.path)]
        if not self.origin:
            return [f"{self.name}=={self.version}"]
        address = self.git_url("commit_id") or self.origin["url"]
        if folder := self.origin.get("subdirectory"):
            address += f"#subdirectory={folder}"
        return [f"{self.name} @ {address}"]


def distributions() -> dict[str, Distribution]:
    """Look afresh at everything that is installed."""
    importlib_metadata.MetadataPathFinder.invalidate_caches()
    found: dict[str, Distribution] = {}
    for one in importlib_metadata.distributions():
        name = canonicalize_name(one.name or "")
        points = [point.name for point in one.entry_points if point.group.startswith("chimera.")]
        origin = json.loads(one.read_text("direct_url.json") or "{}")
        found.setdefault(name, Distribution(name, one.version, tuple(points), origin))
    return found


def packs(found: dict[str, Distribution]) -> dict[str, Distribution]:
    """Return the distributions of third parties that plug into Chimera."""
    return {name: one for name, one in found.items() if one.plugins and name not in OWN}


class Record:
    """What `plugins install` and `upgrade` did here. It outlives a rebuilt environment."""

    def __init__(self, settings: Settings) -> None:
        self._path = settings.config_dir / "installs.json"
        own = self._read().get(sys.prefix, {})
        self.source: str = own.get("source", "")
        self.commit: str = own.get("commit", "")
        self.packs: dict[str, list[str]] = own.get("packs", {})
        """For each pack, the installer's arguments that bring it back."""

    def lost(self, found: dict[str, Distribution]) -> dict[str, list[str]]:
        return {name: words for name, words in self.packs.items() if name not in found}

    def save(self) -> None:
        own = {"source": self.source, "commit": self.commit, "packs": self.packs}
        with files.locked(self._path):
            stored = {"version": _VERSION, "environments": self._read() | {sys.prefix: own}}
            files.write_atomic(self._path, json.dumps(stored, indent=1))

    def _read(self) -> dict[str, Any]:
        if not self._path.exists():
            return {}
        stored = formats.parse_json(formats.read_text(self._path), self._path)
        files.check_version(stored.get("version"), _VERSION, self._path)
        return dict(stored["environments"])
