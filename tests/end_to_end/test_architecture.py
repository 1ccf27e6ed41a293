"""The rules that import-linter's contracts cannot state."""

import ast
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
PROJECTS = {
    path.parent: tomllib.loads(path.read_text())["project"]
    for path in sorted(CHECKOUT.glob("chimera-*/pyproject.toml"))
}
PLUGINS = [folder for folder in PROJECTS if folder.name != "chimera-core"]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", PLUGINS, ids=lambda folder: folder.name)
def test_a_plugin_uses_only_the_cores_public_names(folder):
    private = [
        f"{path.name}: {name}"
        for path in (folder / "src").rglob("*.py")
        for name in imported_names(path)
        if name.startswith("chimera.") and "._" in name
    ]
    assert private == []


@pytest.mark.parametrize("folder", PLUGINS, ids=lambda folder: folder.name)
def test_a_plugin_pins_the_core_and_is_part_of_the_suite(folder):
    core, project = PROJECTS[CHECKOUT / "chimera-core"], PROJECTS[folder]
    ours = [name for name in project["dependencies"] if name.startswith("chimera")]
    assert (project["version"], ours) == (core["version"], [f"chimera-core=={core['version']}"])
    assert f"{{root:uri}}/{folder.name}" in (CHECKOUT / "pyproject.toml").read_text()
    assert list(folder.glob("src/*/py.typed"))


HEAVY = {"litellm", "openai", "numpy", "onnxruntime", "dbos", "sqlalchemy", "psycopg", "textual"}
HEAVY |= {"mcp", "starlette", "playwright", "prompt_toolkit", "jsonschema", "yaml", "rich"}
PROBE = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps([name for name in sys.modules if "." not in name])))
from chimera._cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("arguments", "allowed"),
    [
        (["--help"], set()),
        (["guard", "ls"], {"tree_sitter"}),
        (["run", "hi"], {"httpx"}),
    ],
    ids=["help", "guard", "run"],
)
def test_light_commands_import_nothing_heavy(server, arguments, allowed):
    server.add("ok")
    command = [sys.executable, "-c", PROBE, *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    imported = set(json.loads(done.stdout.splitlines()[-1]))
    assert imported & (HEAVY | {"pydantic", "httpx", "tree_sitter"}) <= allowed
    if arguments == ["--help"]:
        assert not [name for name in imported if name.startswith("chimera_")]
