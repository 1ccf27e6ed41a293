"""Finding the workings behind a contract."""

import inspect
import json

import pytest

from chimera import _discovery, _entry_points, _managed_folder, _workings, shell
from chimera.errors import MissingError
from chimera.inventory import Inventory
from chimera.settings import Settings
from chimera.snapshots import Snapshots
from chimera_conversation._engine.engine import Engine
from chimera_workspace._shell.background import Process
from chimera_workspace._snapshots import driver, isolate


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution with one driver on the path, as an installer would."""

    def install(entry):
        folder = tmp_path / "site" / "their_pack-1.0.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text("Name: their-pack\nVersion: 1.0\n")
        (folder / "entry_points.txt").write_text(f"[chimera.drivers]\n{entry}\n")
        monkeypatch.syspath_prepend(folder.parent)
        monkeypatch.setattr(_entry_points, "scan", _entry_points.scan.__wrapped__)
        monkeypatch.setattr(_discovery, "scan", _entry_points.scan)
        _entry_points.driver.cache_clear()

    yield install
    _entry_points.driver.cache_clear()


def test_a_driver_is_loaded_by_name(install):
    install("codec = json:JSONDecoder")
    assert _entry_points.driver("codec") is json.JSONDecoder


def test_a_missing_driver_says_how_to_get_it():
    with pytest.raises(MissingError, match="Install chimera-core again"):
        _entry_points.driver("codec")


def test_another_distribution_cannot_replace_undo(install, workspace, tmp_path):
    install("snapshots = json")
    with pytest.raises(MissingError, match="chimera-core and their-pack both claim"):
        Snapshots(workspace, tmp_path / "home")


def test_another_distribution_cannot_replace_the_reader_of_managed_rules(install):
    _managed_folder.FOLDER.mkdir()
    (_managed_folder.FOLDER / "managed.yaml").write_text("reach: read_only")
    install("managed_file = json")
    with pytest.raises(MissingError, match="chimera-core and their-pack both claim"):
        Settings()


def test_doctor_is_told_of_a_driver_that_cannot_be_used(install, make_runtime):
    install("snapshots = json")
    [finding] = [found for found in Inventory(make_runtime()).findings if found.subject == "driver"]
    assert finding.state == "error" and "their-pack" in finding.detail


def test_an_absent_sandbox_is_a_reason_and_no_line_in_the_log(make_runtime, caplog):
    caplog.set_level("WARNING", "stevedore")
    _, reasons = shell.status(make_runtime(env={"CHIMERA_SANDBOX": "not-installed"}))
    assert "no installed plugin has it" in reasons["not-installed"]
    assert not caplog.records


@pytest.mark.parametrize(
    "kind", [Engine, Process, driver.Snapshots, driver.Journal, driver.Step, isolate.Copy]
)
def test_a_drivers_class_has_the_methods_that_the_core_calls(kind):
    """A type checker cannot follow an entry point, so it never compares the two."""

    def shape(function):
        return inspect.iscoroutinefunction(function), list(inspect.signature(function).parameters)

    members = vars(getattr(_workings, kind.__name__))
    names = [name for name in members if not name.startswith("_")]
    assert names
    for name in names:
        assert shape(getattr(kind, name)) == shape(members[name]), name
