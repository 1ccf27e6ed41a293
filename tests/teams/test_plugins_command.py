"""What `chimera plugins` decides before it runs an installer."""

import ast
import tomllib

import pytest

from chimera import _managed_folder
from chimera._host import HOOKS
from chimera_commands._packs import sources


def test_the_scaffold_covers_every_hook(chimera, workspace):
    assert chimera("plugins", "new", "my-pack", "--hook", "all").exit_code == 0
    pack = workspace / "my-pack"
    for hook in [*HOOKS, "addhooks"]:
        assert f"def chimera_{hook}(" in (pack / f"src/my_pack/{hook}.py").read_text()
        assert ast.parse((pack / f"tests/test_{hook}.py").read_text()).body
    points = tomllib.loads((pack / "pyproject.toml").read_text())["project"]["entry-points"]
    assert list(points["chimera.governance"]) == ["my_pack_governance_checks"]
    assert "subdirectory=chimera-core" in (pack / ".github/workflows/ci.yml").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("new", "a-pack", "--hook", "tols"), "tools"),
        (("install",), "Name a pack"),
        (("install", "./absent"), "no wheel"),
        (("install", "--", "--index-url=x"), "no pack"),
        (("uninstall", "chimera-core"), "Chimera itself"),
        (("uninstall", "httpx"), "no installed pack"),
    ],
)
def test_bad_use_is_explained(chimera, words, cause):
    result = chimera("plugins", *words)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_a_required_plugin_stays(chimera, monkeypatch):
    monkeypatch.delattr("chimera_commands._packs.commands.Installer")
    _managed_folder.FOLDER.mkdir()
    (_managed_folder.FOLDER / "managed.yaml").write_text("plugins: {require: otel}")
    assert "require chimera-otel" in chimera("plugins", "uninstall", "chimera-otel").stderr


def test_an_upgrade_needs_a_source_of_chimera(chimera):
    assert "neither a checkout" in chimera("upgrade", ".").stderr


def test_a_git_revision_is_told_from_a_user():
    found = sources.split_git("git+ssh://git@host/team/chimera@release/2#subdirectory=x")
    assert found == ("ssh://git@host/team/chimera", "release/2")


@pytest.mark.parametrize(
    ("name", "cause"), [("pack.whl", "is misnamed"), ("pack-1.0-py3-none-any.whl", "is damaged")]
)
def test_a_bad_wheel_is_named(chimera, workspace, name, cause):
    (workspace / "dist").mkdir()
    (workspace / "dist" / name).write_text("no archive")
    for given in ("dist", f"dist/{name}"):
        result = chimera("plugins", "install", given)
        assert (result.exit_code, f"{name} {cause}" in result.stderr) == (2, True)


def test_a_misnamed_wheel_does_not_spoil_its_neighbours(tmp_path):
    for name in ("copy.whl", "pack-1.0-py3-none-any.whl"):
        (tmp_path / name).touch()
    assert list(sources.wheels(tmp_path)) == ["pack"]
