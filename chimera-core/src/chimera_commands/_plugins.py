"""`chimera plugins`."""

from __future__ import annotations

import json
import keyword
import re
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Annotated

import importlib_metadata
import typer

from chimera import HOOK_API_VERSION, cli, inventory
from chimera.errors import UsageError
from chimera_commands import _features

command = typer.Typer(help="Start a plugin of your own.", no_args_is_help=True)
command.command("list")(_features.command)


@command.command()
def new(
    name: Annotated[str, typer.Argument(help="The distribution's name, such as weather-tools.")],
    workspace: cli.Workspace = Path(),
    as_json: cli.Json = False,
) -> None:
    """Write a distribution with a tool, a test and a README, in a new folder of that name."""
    package = name.lower().replace("-", "_")
    if not re.fullmatch(r"[a-z](_?[a-z0-9])*", package) or len(name) > 50:
        raise UsageError("A name is up to 50 letters, digits and hyphens, such as weather-tools.")
    distribution, folder = package.replace("_", "-"), workspace / name
    if folder.exists():
        raise UsageError(f"{folder} already exists. Choose another name.")
    if keyword.iskeyword(package) or distribution in inventory.DISTRIBUTIONS or find_spec(package):
        raise UsageError(f"Python or Chimera already uses the name {package}. Choose another.")
    values = {
        "distribution": distribution,
        "package": package,
        "tool": f"{package.removeprefix('chimera_')}_count_words",
        "core": importlib_metadata.version("chimera-core"),
        "api": HOOK_API_VERSION,
    }
    for template, path in (
        ("pyproject.toml", "pyproject.toml"),
        ("README.md", "README.md"),
        ("plugin.py", f"src/{package}/__init__.py"),
        ("test.py", f"tests/test_{package}.py"),
    ):
        text = (Path(__file__).with_name("_scaffold") / f"{template}.in").read_text("utf-8")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(Template(text).substitute(values), "utf-8")
    if as_json:
        print(json.dumps({"ok": True, "path": str(folder), "tool": values["tool"]}))
        return
    local = folder if folder.is_absolute() else f"./{folder}"
    print(f'Wrote {folder}. Next:\n  pip install -e "{local}[test]"\n  pytest {local}')
