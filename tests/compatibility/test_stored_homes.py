"""What a release stored opens, whole, in this one."""

import json
import math
import shutil
import sys
import tarfile

import pytest

from chimera.conversation import Options
from chimera.settings import Settings
from chimera_commands._packs.installed import Record
from chimera_server import _backlog
from chimera_server._gateway import gateway
from chimera_tools_builtin._mcp.logins import Login
from chimera_workspace._snapshots.store import key
from server_kit import Platform, prompt, until
from stored_home import HOMES, MADE_IN, PREFIX, SHOP, environment


def homes(*names):
    """Run a test only on the homes that have what it opens."""
    paths = [HOMES / f"{name}.tar.gz" for name in names]
    return pytest.mark.parametrize("project", paths, indirect=True, ids=names)


@pytest.fixture(params=sorted(HOMES.glob("*.tar.gz")), ids=lambda path: path.name)
def project(request, server, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    for path in tmp_path.rglob("*.json*"):
        path.write_text(path.read_text().replace(str(MADE_IN), str(tmp_path)))
    for name, value in environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def test_the_first_release_left_a_home():
    assert (HOMES / "0.1.0.tar.gz").exists()


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("sessions", "kitchen"),
        ("audit", "edit_file"),
        ("memory search database", "port 5433"),
        ("memory learned list", "Correct the answer"),
        ("profile show", "metric units"),
        ("cron list", "daily-report"),
        ("kanban board", "Mend the roof"),
        ("meta --list", "proofreader"),
        ("mcp list", "stock.py"),
        ("doctor", "hosted_verbalized"),
        ("pet status", "Chimi"),
    ],
)
def test_every_store_opens(project, chimera, command, shown):
    assert shown in chimera(*command.split()).stdout


def test_a_thread_resumes_with_its_receipts_and_its_undo(project, chimera, server):
    server.add("Still here.")
    result = chimera("chat", "-s", "kitchen", input="/cost\n/undo\nAnd now?\n")
    assert "200 in, 20 out" in result.output
    assert (project / "notes.txt").read_bytes() == b"tea\r\n"
    assert "It is coffee now." in server.requests[0].text


def test_trajectories_export(project, chimera):
    assert chimera("evolve", "export", "--format", "dpo", "--out", "pairs.jsonl").exit_code == 0
    (pair,) = map(json.loads, (project / "pairs.jsonl").read_text().splitlines())
    assert ("42" in str(pair["chosen"]), "40" in str(pair["rejected"])) == (True, True)


def test_the_engine_runs_on_its_old_database(project, chimera):
    assert "hello" in chimera("workflow", "greet.yaml").output


@homes("0.1.0-gateway", "0.1.0-reminders")
async def test_a_gateway_takes_up_where_the_old_one_died(project, make_runtime, model, monkeypatch):
    """Ann is still paired, her thread goes on, and each message has exactly one answer."""
    monkeypatch.setattr(_backlog, "_KEPT_SECONDS", math.inf)
    platform = Platform("mailbox")
    model.otherwise = lambda request: f"On {request.messages[-1].content.splitlines()[-1]}"
    runtime = make_runtime(environment(project.parent), transports=[platform])
    place = {"host": "127.0.0.1", "port": 0, "transports": ["mailbox"], "cron": False}
    async with gateway(runtime, Options(), **place):
        await until(lambda: "On And sage?" in platform.texts)
        await platform.write("What does basil like?", id="m3")
        assert await platform.ask("And dill?", id="m6") == "On And dill?"
    assert len(platform.texts) == 3  # The first is for the message that was running.
    assert "Basil likes sun." in prompt(model.requests[-1])


@homes("0.1.0-reminders")
def test_reminders_approvals_logins_and_installs_open(project, chimera, server, monkeypatch):
    assert "2099-01-31" in chimera("cron", "list").stdout
    assert "make deps" in chimera("allowed").stdout
    server.add("I will.")
    chimera("agent", "Come in.")
    assert "Mind the step" in server.requests[0].text  # The project's hook is still trusted.
    assert Login(Settings(), SHOP).secrets() == ["not-a-real-token"]
    monkeypatch.setattr(sys, "prefix", PREFIX)
    assert list(Record(Settings()).packs) == ["chimera-weather"]


@homes("0.1.0-reminders")
@pytest.mark.parametrize("from_backup", [False, True])
def test_what_is_kept_outside_a_default_home_opens(project, chimera, monkeypatch, from_backup):
    root, garden = project.parent, project.parent / "garden"
    monkeypatch.delenv("CHIMERA_HOME")
    monkeypatch.chdir(garden)
    if from_backup:
        for folder in ("config", "data", "state", "garden/.chimera"):
            shutil.rmtree(root / folder)
        assert chimera("backup", "restore", root / "backup.tar.gz").exit_code == 0
    else:  # A store of snapshots is named after the path of its home.
        stores = root / "state/chimera/snapshots"
        (stores / key(MADE_IN / "garden/.chimera")).rename(stores / key(garden / ".chimera"))
    assert "Robin" in chimera("profile", "show").stdout
    chimera("chat", "-s", "beds", input="/undo\n")
    assert (garden / "beds.txt").read_text() == "leeks\n"
