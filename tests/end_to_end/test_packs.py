"""Publishing, installing and upgrading around packs, in a venv, in pipx and in `uv tool`.

uv fills each environment from one cache, which takes seconds. Only the venv has pip.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from chimera.testing import call

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

CHECKOUT = Path(__file__).parents[2]
PYTHON = sys.executable


def sh(*words, check=True, **options):
    words = [str(word) for word in words]
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def commit(folder):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (("init",), ("add", "."), (*identity, "commit", "-m", "Release")):
        sh("git", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


def build(project, into):
    return Path(*WheelBuilder(str(project)).build(directory=str(into), versions=["standard"]))


def wheel(folder, name, version, *requirements):
    """Write an empty distribution."""
    folder.mkdir(exist_ok=True)
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requirements]
    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", "\n".join(metadata))
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    return path


@pytest.fixture
def checkout(tmp_path):
    folder, ignore = tmp_path / "checkout", shutil.ignore_patterns("*.pyc")
    for name in ("chimera-core", "chimera-pet"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=ignore)
    return folder


@pytest.fixture(autouse=True)
def _strangers(tmp_path, monkeypatch):
    """Others have our names wherever the installers look, one of them with our very version."""
    wheel(tmp_path / "index", "chimera-core", "1.0.5")
    wheel(tmp_path / "index", "chimera-solve", "1!0.1.0")
    for installer in ("PIP", "UV"):
        monkeypatch.setenv(f"{installer}_FIND_LINKS", str(tmp_path / "index"))
    for name in ("UV_TOOL_DIR", "UV_TOOL_BIN_DIR", "PIPX_HOME", "PIPX_BIN_DIR", "PIPX_MAN_DIR"):
        monkeypatch.setenv(name, str(tmp_path / ("bin" if "BIN" in name else name.lower())))
    monkeypatch.setenv("UV_SYSTEM_CERTS", "1")
    monkeypatch.setenv("UV_PYTHON", PYTHON)
    monkeypatch.setenv("UV_CONSTRAINT", str(CHECKOUT / "constraints.txt"))


def in_venv(tmp_path, source):
    sh("uv", "venv", "--seed", tmp_path / "env")
    sh("uv", "pip", "install", "--python", tmp_path / "env/bin/python", source)
    return tmp_path / "env/bin/chimera"


def in_pipx(tmp_path, source):
    sh(PYTHON, "-m", "pipx", "install", "--backend", "uv", source)
    return tmp_path / "bin/chimera"


def in_uv_tool(tmp_path, source):
    sh("uv", "tool", "install", source)
    return tmp_path / "bin/chimera"


def listed(chimera):
    found = json.loads(sh(chimera, "plugins", "list", "--json").stdout)
    assert [plugin for plugin in found["plugins"] if plugin["error"]] == []
    return {plugin["distribution"]: plugin["version"] for plugin in found["plugins"]}


@pytest.mark.parametrize(
    ("environment", "origin"), [(in_venv, "wheels"), (in_pipx, "git"), (in_uv_tool, "checkout")]
)
def test_packs_are_installed_kept_and_removed(environment, origin, checkout, tmp_path, server):
    def publish_chimera():
        if origin == "git":
            return f"chimera-core @ {commit(checkout)}#subdirectory=chimera-core"
        if origin == "wheels":
            build(checkout / "chimera-pet", tmp_path / "release")
            return build(checkout / "chimera-core", tmp_path / "release")
        return checkout / "chimera-core"

    chimera = environment(tmp_path, publish_chimera())
    for name in ("wheel-pack", "git-pack"):
        sh(chimera, "plugins", "new", name)
    build(Path("wheel-pack").resolve(), tmp_path / "dist")
    wanted = (tmp_path / "dist", commit(Path("git-pack").resolve()), "chimera-pet")
    assert "Installed chimera-pet" in sh(chimera, "plugins", "install", *wanted).stdout

    for requirement in ("chimera-core<2", "chimera-solve"):
        greedy = wheel(tmp_path / "greedy", "greedy", "1", requirement)
        refused = sh(chimera, "plugins", "install", greedy, check=False)
        assert (refused.returncode, "never come from an index" in refused.stderr) == (1, True)

    with (checkout / "chimera-core/src/chimera_commands/_models.py").open("a") as file:
        file.write("import sys; print('the new release', file=sys.stderr)\n")
    publish_chimera()
    assert "Kept " in sh(chimera, "upgrade").stdout
    assert "the new release" in sh(chimera, "models").stderr
    server.add(call("git_pack_count_words", text="one two three"), "Three.")
    sh(chimera, "agent", "Count them.")
    assert server.requests[1].body["messages"][-1]["content"] == "3"

    sh(chimera, "plugins", "uninstall", "git_pack")
    if environment is in_uv_tool:  # It rebuilds the environment from its own records alone.
        sh("uv", "tool", "install", "--force", checkout / "chimera-core")
        sh(chimera, "plugins", "install")
    assert listed(chimera) == {
        "chimera-core": "1!0.1.0",
        "chimera-pet": "1!0.1.0",
        "wheel-pack": "0.1.0",
    }


def test_the_tutorial_makes_a_plugin_that_passes_its_tests(checkout, tmp_path):
    programs = in_venv(tmp_path, build(checkout / "chimera-core", tmp_path / "release")).parent
    page = (CHECKOUT / "docs/tutorials/plugin-author.md").read_text()
    commands, tool, test = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:3]
    for line in commands.splitlines():
        program, *arguments = shlex.split(line)
        sh(programs / program, *arguments)
    Path("my-pack/src/my_pack/__init__.py").write_text(tool)
    (scaffolded,) = Path("my-pack/tests").glob("*.py")
    scaffolded.write_text(test)
    assert "TestConvert" in sh(programs / "pytest", "-v", "my-pack").stdout


def test_a_scaffold_of_every_hook_passes_its_own_tests(checkout, tmp_path):
    chimera = in_venv(tmp_path, build(checkout / "chimera-core", tmp_path / "release"))
    sh(chimera, "plugins", "new", "my-pack", "--hook", "all")
    sh(chimera, "plugins", "install", "-e", "./my-pack[test]")
    assert " failed" not in sh(chimera.with_name("pytest"), "my-pack").stdout

    # Where Chimera is absent, the pack's requirement finds nothing, and not the stranger's.
    sh("uv", "venv", "--seed", tmp_path / "bare")
    pack, pip = build(Path("my-pack").resolve(), tmp_path / "dist"), tmp_path / "bare/bin/pip"
    refused = sh(pip, "install", "--no-index", pack, check=False)
    assert "No matching distribution found for chimera-core" in refused.stderr
    assert "1.0.5" in refused.stderr
