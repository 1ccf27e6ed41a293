"""The rules that import-linter's contracts cannot state."""

import ast
import json
import re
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
PACKAGES = sorted(path.parent for path in CHECKOUT.glob("chimera-*/src/chimera_*/__init__.py"))
"""Every plugin's package, those in the core's wheel too."""


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_a_plugin_imports_only_the_cores_public_names(package):
    private = [
        f"{path.name}: {name}"
        for path in package.rglob("*.py")
        for name in imported_names(path)
        if name.startswith("chimera.") and "._" in name
    ]
    assert private == []


def private_names(package):
    """Return the private names that a package defines, and those that it takes from an object."""
    source = "".join(path.read_text() for path in package.rglob("*.py"))
    defined = re.findall(r"(?:def |self\.|^    )(_[a-z]\w*)", source, re.MULTILINE)
    return set(defined), set(re.findall(r"[\w)\]]\.(_[a-z]\w*)(?![\w.]* import)", source))


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_a_plugin_reaches_into_none_of_the_cores_objects(package):
    of_the_core, _ = private_names(CHECKOUT / "chimera-core/src/chimera")
    defined, taken = private_names(package)
    assert "_gateway" in of_the_core
    assert (taken - defined) & of_the_core == set()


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
from chimera.__main__ import main
main()
"""


@pytest.mark.parametrize(
    ("arguments", "allowed"),
    [
        (["--help"], set()),
        (["guard", "ls"], {"tree_sitter"}),
        (["run", "hi"], set()),
        (["agent", "hi"], set()),
    ],
    ids=["help", "guard", "run", "agent"],
)
def test_light_commands_import_nothing_heavy(server, arguments, allowed):
    server.add("ok")
    command = [sys.executable, "-c", PROBE, *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    imported = set(json.loads(done.stdout.splitlines()[-1]))
    assert imported & (HEAVY | {"pydantic", "httpx", "tree_sitter"}) <= allowed
    assert not [name for name in imported if name.startswith("chimera_transport")]
    if arguments == ["--help"]:
        assert not [name for name in imported if name.startswith("chimera_")]
