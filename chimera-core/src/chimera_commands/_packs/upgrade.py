"""`chimera upgrade`: new code for Chimera's own distributions, in place, so that packs stay."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Annotated

import typer

from chimera import blocking, cli, shell
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_commands._packs import installed, sources
from chimera_commands._packs.commands import checked
from chimera_commands._packs.installed import CORE, OWN, SUITE, Distribution, Record
from chimera_commands._packs.installer import Installer


def command(
    source: Annotated[
        str | None,
        typer.Argument(help="A checkout, a wheel folder or a git URL. By default, the last one."),
    ] = None,
    as_json: cli.Json = False,
) -> None:
    """Upgrade Chimera where it is installed, and keep its plugins."""

    async def main(runtime: Runtime) -> Outcome:
        return await blocking.in_thread(lambda: _upgrade(runtime, source), grace=None)

    cli.execute(main, as_json=as_json)


def _upgrade(runtime: Runtime, given: str | None) -> Outcome:
    found, record = installed.distributions(), Record(runtime.settings)
    source = given or sources.of_chimera(found, record)
    if not source:
        raise UsageError("Say where the new Chimera is: a checkout, a wheel folder or a git URL.")
    installer, commit = Installer(runtime.settings), ""
    runtime.emit(Notice(runtime.settings.redact(f"Upgrading from {source}.")))
    with shell.scratch("upgrade") as temporary:
        if "://" in source:
            source, folder = f"git+{source.removeprefix('git+')}", temporary / "checkout"
            commit = _clone(installer, source, folder)
        else:
            folder = Path(source).expanduser().resolve()
            source = str(folder)
        own = _requirements(found, record, folder, keep_editable=not commit)
        # Named too, so that nothing changes if one of them cannot work with the new Chimera.
        packs = [f"{one.name}=={one.version}" for one in installed.packs(found).values()]
        for name, words in record.lost(found).items():
            packs += words if name not in OWN else []
        others = [line for line in sources.constraints({}, [str(folder)]) if _name(line) not in own]
        installer.reinstall(own, packs, others)
    record.source, record.commit = source, commit
    record.save()
    now = installed.distributions()
    kept = list(installed.packs(now))
    lines = [f"Chimera is now {now[CORE].version.rpartition('!')[2]} {commit[:12]}".strip() + "."]
    if kept:
        lines.append(f"Kept {', '.join(kept)}.")
    return checked(installer, [*lines, "Restart whatever is running."], [*own, *kept])


def _name(constraint: str) -> str:
    return constraint.replace("<", " ").split()[0]


def _clone(installer: Installer, source: str, folder: Path) -> str:
    """Return the commit. One clone serves every distribution, where pip would make one each."""
    address, revision = sources.split_git(source)
    installer.run(["git", "clone", "--quiet", "--", address, folder], "git")
    if revision:
        installer.run(["git", "-C", folder, "checkout", "--quiet", revision, "--"], "git")
    return installer.run(["git", "-C", folder, "rev-parse", "HEAD"], "git").strip()


def _requirements(
    found: dict[str, Distribution], record: Record, folder: Path, *, keep_editable: bool
) -> dict[str, list[str]]:
    """Return the installer's words for each of our distributions that this install should have."""
    names = [name for name in OWN if name != SUITE and (name in found or name in record.packs)]
    if not sources.address(CORE, [str(folder)]):
        raise UsageError(f"{folder} is neither a checkout of Chimera nor a folder of its wheels.")
    if SUITE in found and (folder / "pyproject.toml").exists():  # The suite may have grown.
        suite = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))
        names += [_name(line) for line in suite["project"]["dependencies"]]
    requirements = {}
    for name in names:
        address = sources.address(name, [str(folder)])
        if not address:
            raise UsageError(f"{folder} lacks {name}. Add it there, or uninstall it first.")
        requirements[name] = [f"{name} @ {address}"]
        if keep_editable and found[CORE].editable and (folder / name).is_dir():
            requirements[name] = ["--editable", str(folder / name)]
    return requirements
