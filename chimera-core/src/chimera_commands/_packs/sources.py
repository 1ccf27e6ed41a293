"""Where Chimera's own distributions come from: a checkout, a wheel folder or git. Never an index.

On the public index, `chimera-core` is another project's, and anyone could take the other names.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from packaging.utils import parse_wheel_filename

from chimera_commands._packs.installed import CORE, OWN, SUITE, Distribution, Record


def of_chimera(found: dict[str, Distribution], record: Record, *, pinned: bool = False) -> str:
    """Return the folder or git URL of this install, or "". `pinned` names its very commit."""
    revision = "commit_id" if pinned else "requested_revision"
    core, suite = found[CORE], found.get(SUITE)
    if core.path and core.path.exists():
        return str(core.path.parent)
    if address := core.git_url(revision):
        return address
    if pinned and record.commit:
        return f"git+{split_git(record.source)[0]}@{record.commit}"
    if record.source or not suite:
        return record.source
    return suite.git_url(revision) or str(suite.path or "")


def split_git(source: str) -> tuple[str, str]:
    """Return the address and the revision of `git+URL@REVISION`."""
    scheme, _, rest = source.removeprefix("git+").partition("#")[0].partition("://")
    host, _, path = rest.partition("/")
    path, _, revision = path.partition("@")
    return f"{scheme}://{host}/{path}", revision


def wheels(folder: Path) -> dict[str, Path]:
    """Return the newest wheel of each distribution in a folder, among those rightly named."""
    named = filter(is_named_as_wheel, folder.glob("*.whl"))
    parsed = sorted((parse_wheel_filename(path.name)[:2], path) for path in named)
    return {name: path for (name, _), path in parsed}


def is_named_as_wheel(path: Path) -> bool:
    try:
        parse_wheel_filename(path.name)
    except ValueError:
        return False
    return True


def address(name: str, places: Sequence[str]) -> str:
    """Return the URL of one of our distributions in the first place that has it, or ""."""
    for place in filter(None, places):
        if place.startswith("git+"):
            return f"{place}#subdirectory={name}"
        if Path(place, name, "pyproject.toml").exists():
            return Path(place, name).as_uri()
        if wheel := wheels(Path(place)).get(name):
            return wheel.as_uri()
    return ""


def constraints(found: dict[str, Distribution], places: Sequence[str]) -> list[str]:
    """Keep each of our distributions as installed. One that is not may come only from `places`."""
    lines = []
    for name in OWN:
        if name in found:
            lines.append(f"{name}=={found[name].version}")
        elif name != SUITE and (url := address(name, places)):
            lines.append(f"{name} @ {url}")
        else:
            lines.append(f"{name}<0")
    return lines
