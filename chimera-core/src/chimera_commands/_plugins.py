"""`chimera plugins`, and the scaffold that `plugins new` writes."""

from __future__ import annotations

import json
import keyword
import re
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from chimera import HOOK_API_VERSION, cli, inventory
from chimera.errors import UsageError, did_you_mean
from chimera.settings import Settings, items
from chimera_commands._packs import commands, installed, sources

command = typer.Typer(help="Install, list and start plugins.", no_args_is_help=True)
command.command("list")(commands.list_all)
command.command()(commands.install)
command.command()(commands.uninstall)

_TEMPLATES = Path(__file__).with_name("_scaffold")
_GROUPS = {"governance_checks": "chimera.governance", "commands": "chimera.commands"}


@command.command()
def new(
    name: Annotated[str, typer.Argument(help="The distribution's name, such as weather-tools.")],
    hook: Annotated[
        list[str] | None,
        typer.Option(help="A hook to implement, `commands`, or `all`. By default, tools."),
    ] = None,
    workspace: cli.Workspace = Path(),
    as_json: cli.Json = False,
) -> None:
    """Write a distribution with working examples, tests, CI and a README, in a new folder."""
    package = name.lower().replace("-", "_")
    if not re.fullmatch(r"[a-z](_?[a-z0-9])*", package) or len(name) > 50:
        raise UsageError("A name is up to 50 letters, digits and hyphens, such as weather-tools.")
    distribution, folder = package.replace("_", "-"), workspace / name
    if folder.exists():
        raise UsageError(f"{folder} already exists. Choose another name.")
    if keyword.iskeyword(package) or distribution in inventory.DISTRIBUTIONS or find_spec(package):
        raise UsageError(f"Python or Chimera already uses the name {package}. Choose another.")
    hooks = _hooks(hook or ["tools"])
    values = _values(package, hooks)
    written = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        ".gitignore": "gitignore",
        ".github/workflows/ci.yml": "ci.yml",
        f"src/{package}/__init__.py": "package.py",
    }
    for one in hooks:
        module = "__init__" if len(hooks) == 1 else one
        written[f"src/{package}/{module}.py"] = f"hooks/{one}.py"
        written[f"tests/test_{package if len(hooks) == 1 else one}.py"] = f"hooks/test_{one}.py"
    for path, template in written.items():
        text = (_TEMPLATES / f"{template}.in").read_text("utf-8")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(Template(text).substitute(values), "utf-8")
    if as_json:
        tool = values["tool"] if "tools" in hooks else None
        print(json.dumps({"ok": True, "path": str(folder), "tool": tool, "hooks": hooks}))
        return
    local = folder if folder.is_absolute() else f"./{folder}"
    print(f'Wrote {folder}. Next:\n  chimera plugins install -e "{local}[test]"\n  pytest {local}')


def _hooks(typed: list[str]) -> list[str]:
    tests = sorted((_TEMPLATES / "hooks").glob("test_*.py.in"))
    known = [path.name.removeprefix("test_").removesuffix(".py.in") for path in tests]
    chosen = []
    for word in items(",".join(typed)):
        name = word.lower().replace("-", "_").removeprefix("chimera_")
        fitting = [hook for hook in known if name in ("all", hook, hook.removesuffix("s"))]
        if not fitting:
            hint = did_you_mean(name, known) or f" There are: {', '.join(known)}."
            raise UsageError(f"There is no hook {word}.{hint}")
        chosen += fitting
    return list(dict.fromkeys(chosen)) or ["tools"]


def _values(package: str, hooks: list[str]) -> dict[str, object]:
    found, short = installed.distributions(), package.removeprefix("chimera_")
    source = sources.of_chimera(found, installed.Record(Settings()))
    is_public = source.startswith("git+https://") and "@" not in sources.split_git(source)[0]
    own_command = f"{short.replace('_', '-')}-where"
    return {
        "distribution": package.replace("_", "-"),
        "package": package,
        "short": short,
        "upper": short.upper(),
        "tool": f"{short}_count_words",
        "command": own_command,
        "gives": ", ".join(hook.replace("_", " ") for hook in hooks),
        "entry_points": _entry_points(package, own_command, hooks),
        "core": found[installed.CORE].version,
        "source": source if is_public else "",
        "api": HOOK_API_VERSION,
    }


def _entry_points(package: str, own_command: str, hooks: list[str]) -> str:
    groups: dict[str, list[str]] = {}
    for hook in hooks:
        module = package if len(hooks) == 1 else f"{package}.{hook}"
        name = module.replace(".", "_")
        line = f'{name} = "{module} [{hook}]"'
        if hook == "commands":
            line = f'{own_command} = "{module}:command"'
        elif hook == "addhooks":  # It also implements the hook that it declares.
            line = f'{name} = "{module} [addhooks, {package.removeprefix("chimera_")}_greetings]"'
        groups.setdefault(_GROUPS.get(hook, "chimera.plugins"), []).append(line)
    tables = (
        "\n".join([f'[project.entry-points."{group}"]', *lines]) for group, lines in groups.items()
    )
    return "\n\n".join(tables)
