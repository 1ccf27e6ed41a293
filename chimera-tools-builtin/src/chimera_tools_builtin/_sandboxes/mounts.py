"""The view of the file system that a command gets, for the drivers that can mount."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from chimera.settings import Settings
from chimera.shell import Confinement

_TMP = Path("/tmp")
# An engine's socket may be mounted in from elsewhere, and then the kernel does not list it.
_ENGINES = ("/run/docker.sock", "/var/run/docker.sock", "/run/podman/podman.sock")
_ACCOUNTS = ("/run/systemd/userdb", "/var/lib/sss/pipes")
_RESOLVERS = ("/run/systemd/resolve", "/run/nscd")


class Mount(NamedTuple):
    kind: Literal["write", "read", "empty", "null", "overlay"]
    source: str
    target: str


def plan(rules: Confinement, mentions: Iterable[str]) -> list[Mount]:
    """List what to mount over a read-only root, parents first.

    /tmp becomes the private temp folder. Of the real one, only the entries that the rules or
    `mentions` (the command and its environment) name stay visible.
    """
    named = [*rules.writable, *rules.read_only, rules.cwd]
    python = (sys.prefix, sys.base_prefix)
    kept = _in_tmp([*map(str, named), *python, __file__, *mentions, *_links(rules.cwd)])
    private = rules.access(_TMP) == "read" and _TMP not in rules.read_only and not _TMP.is_symlink()

    def visible(path: Path) -> bool:
        return not (private and path.is_relative_to(_TMP)) or _top(path) in kept

    places = {*named, *kept, *filter(visible, rules.hidden), *_pins(rules)}
    mounts = {
        path: _mount(path, rules.access(path))
        for path in places
        if os.path.exists(path)
        and (path in rules.hidden or path in kept or rules.access(path) != "none")
    }
    for path in filter(visible, _foreign_sockets(rules)):
        mounts[path] = _mount(path, "none")
    if private:
        mounts[_TMP] = Mount("write", str(rules.temp), str(_TMP))
        for path in kept:
            _clear_mount_point(rules.temp / path.name, path.is_dir())
    return [mounts[path] for path in sorted(mounts)]


def uv_cache(rules: Confinement, settings: Settings) -> str | None:
    """Return the user's uv cache, if an offline command should get a throwaway layer over it.

    uv builds environments from its cache, but fails unless it can write there. Once a command
    with the network has filled the private cache, that one serves.
    """
    base = settings.environ.get("XDG_CACHE_HOME") or settings.user_folder / ".cache"
    cache = Path(os.path.realpath(settings.environ.get("UV_CACHE_DIR") or f"{base}/uv"))
    if rules.network or os.path.lexists(rules.temp / ".cache" / "uv_cache_dir"):
        return None
    usable = os.path.isdir(cache) and rules.access(cache) == "read"
    covers = any(cache in path.parents for path in (*rules.hidden, *rules.writable))
    return str(cache) if usable and not covers else None


def unmountable(rules: Confinement) -> list[Path]:
    """Name the protected paths that a command could create, since there is nothing to cover."""
    return [
        path
        for path in (*rules.hidden, *rules.read_only)
        if not os.path.lexists(path) and rules.access(path.parent) == "write"
    ]


def system_sockets(rules: Confinement) -> list[Path]:
    """Name the services that looking up a user, or with the network a host, depends on."""
    return [Path(name) for name in (*_ACCOUNTS, *(_RESOLVERS if rules.network else ()))]


def _mount(path: Path, access: Literal["write", "read", "none"]) -> Mount:
    if access == "none":
        return Mount("empty" if path.is_dir() else "null", os.devnull, str(path))
    return Mount(access, str(path), str(path))


def _top(path: Path) -> Path:
    return Path(*path.parts[:3])


def _in_tmp(texts: Iterable[str]) -> set[Path]:
    texts = list(texts)
    names = {name for text in texts for name in re.findall(r"(?<!\w)/tmp/[^/\s:'\";)|&]+", text)}
    names |= {str(_top(Path(text))) for text in texts if text.startswith("/tmp/")}
    return {
        Path(name)
        for name in names
        if os.path.exists(name) and os.path.realpath(name) == name and not Path(name).is_socket()
    }


def _links(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [os.readlink(entry) for entry in entries if entry.is_symlink()]
    except OSError:
        return []


def _clear_mount_point(path: Path, folder: bool) -> None:
    # An earlier command could have left a link here, to lead the mount somewhere else.
    with contextlib.suppress(OSError):
        if path.is_symlink() or (folder and not path.is_dir()):
            path.unlink()


def _pins(rules: Confinement) -> Iterator[Path]:
    """Yield the writable folders above a protected path. As mount points, they cannot be moved."""
    for path in (*rules.hidden, *rules.read_only):
        if os.path.exists(path):
            yield from (parent for parent in path.parents if rules.access(parent) == "write")


def _foreign_sockets(rules: Confinement) -> Iterator[Path]:
    """Yield other programs' sockets. A read-only mount does not stop anyone from connecting."""
    names = set(_ENGINES)
    with contextlib.suppress(OSError):
        listing = os.fsdecode(Path("/proc/net/unix").read_bytes())
        names.update(re.findall(r"^(?:\S+ +){7}(/.*)$", listing, re.MULTILINE))
    allowed = [*rules.read_only, *system_sockets(rules), Path("/dev")]
    for name in names:
        path = Path(os.path.realpath(name))
        if (
            os.path.exists(path)
            and path.is_socket()
            and rules.access(path) == "read"
            and not any(path.is_relative_to(place) for place in allowed)
        ):
            yield path
