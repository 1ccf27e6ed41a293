"""`chimera plugins install`, `uninstall` and `list`."""

from __future__ import annotations

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from packaging.utils import canonicalize_name

from chimera import blocking, cli
from chimera.contracts import Outcome
from chimera.errors import ChimeraError, MissingError, UsageError, did_you_mean
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_commands import _features
from chimera_commands._packs import installed, sources
from chimera_commands._packs.installed import CORE, OWN, SUITE, Record
from chimera_commands._packs.installer import Installer


def install(
    packs: Annotated[
        list[str] | None,
        typer.Argument(help="A name, a git URL, a project's folder, a wheel or a wheel folder."),
    ] = None,
    find_links: Annotated[
        list[str] | None, typer.Option("--find-links", "-f", help="Also look for wheels here.")
    ] = None,
    editable: Annotated[
        bool, typer.Option("--editable", "-e", help="Run a folder's code from where it lies.")
    ] = False,
    as_json: cli.Json = False,
) -> None:
    """Install packs where Chimera is installed. With none named, bring back any that were lost."""

    async def main(runtime: Runtime) -> Outcome:
        links = [_absolute(link) for link in find_links or ()]
        return await blocking.in_thread(lambda: _install(runtime, packs or [], links, editable))

    cli.execute(main, as_json=as_json)


def uninstall(
    names: Annotated[list[str], typer.Argument(help="The packs, as `plugins list` names them.")],
    as_json: cli.Json = False,
) -> None:
    """Remove packs. What they stored stays."""

    async def main(runtime: Runtime) -> Outcome:
        return await blocking.in_thread(lambda: _uninstall(runtime, names))

    cli.execute(main, as_json=as_json)


def list_all(as_json: cli.Json = False) -> None:
    """Show every plugin and what it gives, and where each third party's pack came from."""

    async def main(runtime: Runtime) -> Outcome:
        features, found = await _features.describe(runtime), installed.distributions()
        rows = [
            [one.name, one.version, runtime.settings.redact(one.origin.get("url", "by name"))]
            for one in installed.packs(found).values()
        ]
        for name in Record(runtime.settings).lost(found):
            rows.append([name, "lost", "`chimera plugins install` brings it back"])
        table = cli.table([["", *row] for row in rows]) or "  None is installed."
        packs = [dict(zip(("name", "version", "source"), row, strict=True)) for row in rows]
        output = f"{features.output}\n\nPacks\n{table}"
        return replace(features, output=output, data={**features.data, "packs": packs})

    cli.execute(main, as_json=as_json)


def _install(runtime: Runtime, packs: list[str], links: list[str], editable: bool) -> Outcome:
    before, record = installed.distributions(), Record(runtime.settings)
    links = [*links, *(_absolute(pack) for pack in packs if _is_wheel_folder(pack))]
    beside = [str(Path(_absolute(pack)).parent) for pack in packs if pack.endswith(".whl")]
    places = [sources.of_chimera(before, record, pinned=True), *links, *beside]
    finding = [f"--find-links={link}" for link in links]
    wanted = [word for pack in packs for word in _arguments(pack, editable, before, places)]
    if not packs:
        wanted = [word for words in record.lost(before).values() for word in words]
    if not wanted:
        raise UsageError("Name a pack to install: a name, a git URL, a folder or a wheel.")
    installer = Installer(runtime.settings)
    runtime.emit(Notice("Installing. A plugin runs with all your rights, outside the sandbox."))
    try:
        installer.install([*wanted, *finding], sources.constraints(before, places))
    except ChimeraError as error:
        if not any(name in str(error) for name in OWN):
            raise
        raise ChimeraError(
            f"{error}\nA pack must accept Chimera {before[CORE].version}, whose parts never come "
            "from an index. Give a part that is missing with --find-links."
        ) from None
    new = [one for one in installed.distributions().values() if one != before.get(one.name)]
    plugging = [one for one in new if one.plugins]
    record.packs |= {one.name: [*one.requirement(), *finding] for one in plugging}
    record.save()
    if new and not plugging:
        names = ", ".join(one.name for one in new)
        return Outcome(False, f"Installed {names}.", reason="None of it is a plugin for Chimera.")
    lines = [f"Installed {one.name} {one.version}." for one in plugging]
    permits = runtime.settings.managed.plugins.permits
    for one in plugging:
        if not permits(one.name, *map(canonicalize_name, one.plugins)):
            lines.append(f"The managed rules keep {one.name} switched off.")
    names = ", ".join(packs)
    return checked(installer, lines or [f"Already installed: {names}."], [o.name for o in plugging])


def checked(installer: Installer, lines: list[str], names: list[str]) -> Outcome:
    """Say what was done. It is ok if the plugins of the named distributions load."""
    broken = [
        f"{plugin['name']} ({plugin['distribution']}) does not load: {plugin['error']}"
        for plugin in installer.plugins()
        if plugin["error"] and canonicalize_name(plugin["distribution"]) in names
    ]
    return Outcome(not broken, "\n".join(lines), reason=" ".join(broken), data={"packs": names})


def _arguments(
    pack: str, editable: bool, found: dict[str, installed.Distribution], places: list[str]
) -> list[str]:
    """Turn what a person typed into the installer's words."""
    if pack.startswith("-") or not pack.strip():
        raise UsageError(f"{pack!r} is no pack.")
    if pack.startswith("git@"):
        return ["git+ssh://" + pack.replace(":", "/", 1)]
    if "://" in pack:
        is_bare = re.match(r"\w+://", pack) and not pack.endswith((".whl", ".tar.gz", ".zip"))
        return [f"git+{pack}" if is_bare else pack]
    if _is_wheel_folder(pack):
        for wheel in Path(_absolute(pack)).glob("*.whl"):
            _require_wheel(wheel)
        inside = sources.wheels(Path(_absolute(pack)))
        chosen = [str(path) for name, path in inside.items() if name not in OWN and _plugs(path)]
        if not chosen:
            raise UsageError(f"{pack} holds no pack's wheel. Name one, and add --find-links.")
        return chosen
    folder, bracket, extras = pack.partition("[")
    path = Path(folder).expanduser()
    if path.suffix == ".whl" and path.is_file():
        _require_wheel(path)
    if path.is_file() or any((path / name).exists() for name in ("pyproject.toml", "setup.py")):
        return [*(["--editable"] if editable else []), f"{path.resolve()}{bracket}{extras}"]
    if "/" in pack or pack.startswith(".") or pack.endswith(".whl"):
        raise UsageError(f"{pack} is no wheel, and no folder with wheels or a pyproject.toml.")
    name = canonicalize_name(pack)
    if name in OWN and name not in found and not sources.address(name, places):
        raise MissingError(f"Say where {name} is: give its folder in a checkout, or --find-links.")
    return [pack]


def _absolute(place: str) -> str:
    return place if "://" in place else str(Path(place).expanduser().resolve())


def _is_wheel_folder(pack: str) -> bool:
    folder = Path(pack).expanduser()
    return any(folder.glob("*.whl")) and not (folder / "pyproject.toml").exists()


def _require_wheel(path: Path) -> None:
    if not sources.is_named_as_wheel(path):
        raise UsageError(
            f"{path} is misnamed. A wheel needs the name that it was built with, "
            "such as my_pack-1.0-py3-none-any.whl."
        )
    if not zipfile.is_zipfile(path):
        raise UsageError(f"{path} is damaged, or is no wheel. Build or download it again.")


def _plugs(wheel: Path) -> bool:
    with zipfile.ZipFile(wheel) as archive:
        lists = [name for name in archive.namelist() if name.endswith("-info/entry_points.txt")]
        return any(b"[chimera." in archive.read(name) for name in lists)


def _uninstall(runtime: Runtime, typed: list[str]) -> Outcome:
    found, record = installed.distributions(), Record(runtime.settings)
    removable = {name for name, one in found.items() if one.plugins} | set(record.packs)
    names = list(dict.fromkeys(map(canonicalize_name, typed)))
    managed = runtime.settings.managed
    for name in names:
        if name in (CORE, SUITE):
            raise UsageError(f"{name} is Chimera itself. Remove it as you installed it.")
        if name not in removable:
            raise UsageError(f"{name} is no installed pack.{did_you_mean(name, removable)}")
        points = found[name].plugins if name in found else ()
        if {name, *map(canonicalize_name, points)} & set(managed.required_plugins):
            raise UsageError(f"The managed rules in {managed.path} require {name}.")
    if present := [name for name in names if name in found]:
        Installer(runtime.settings).uninstall(present)
    record.packs = {name: words for name, words in record.packs.items() if name not in names}
    record.save()
    return Outcome(True, f"Uninstalled {', '.join(names)}.", data={"packs": names})
