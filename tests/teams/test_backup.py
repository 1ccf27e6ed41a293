"""A backup moves everything to another machine, holds no key, and overwrites nothing unasked."""

import io
import json
import shutil
import sqlite3
import tarfile
import threading
from contextlib import closing

import pytest

from chimera import files
from chimera.conversation import Conversation
from chimera.settings import Settings
from chimera.testing import call


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup.tar.gz"


@pytest.fixture
def move_house(tmp_path, monkeypatch, workspace):
    """Go to a machine that has a copy of the project under another path, and nothing else."""

    def move():
        shutil.copytree(workspace, tmp_path / "new", ignore=shutil.ignore_patterns(".chimera"))
        for kind in ("CONFIG", "STATE", "DATA"):
            monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind))
        monkeypatch.chdir(tmp_path / "new")
        return tmp_path / "new"

    return move


def members(path):
    with tarfile.open(path) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


@pytest.fixture
def used(chimera, server, workspace, backup):
    (workspace / "a.txt").write_text("old\n")
    server.add(call("read_file", path="a.txt"), call("write_file", path="a.txt", content="new\n"))
    server.add("Done.")
    assert chimera("agent", "Change a.", "--session", "t").exit_code == 0
    assert chimera("memory", "add", "The shop closes at nine.").exit_code == 0
    assert chimera("profile", "set", "name", "Ada").exit_code == 0
    Settings().save("CHIMERA_MAX_RETRIES", "7")
    assert chimera("backup", "create", backup).exit_code == 0


@pytest.fixture
def restored(used, move_house, chimera, backup):
    folder = move_house()
    assert chimera("backup", "restore", backup).exit_code == 0
    return folder


def test_everything_arrives(restored, chimera, backup):
    assert "closes at nine" in chimera("memory", "list").stdout
    assert "Ada" in chimera("profile", "show").stdout
    assert "+new" in chimera("audit", "--run", "last").stdout
    assert Settings().raw("CHIMERA_MAX_RETRIES") == "7"
    assert "Restored 0" in chimera("backup", "restore", backup).stdout
    with closing(sqlite3.connect(restored / ".chimera/memory.db")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)


async def test_undo_works_in_the_new_folder(restored, make_runtime, workspace):
    await (await Conversation.open(make_runtime(), "t")).undo()
    assert (restored / "a.txt").read_text() == "old\n"
    assert (workspace / "a.txt").read_text() == "new\n"


def test_nothing_is_overwritten_unasked(used, chimera, workspace, backup):
    chimera("memory", "add", "The gate code changed.")
    Settings().save("CHIMERA_MAX_RETRIES", "1")
    Settings().save("MY_API_KEY", "k3y-of-this-machine")
    thread = workspace / ".chimera/sessions/t.jsonl"
    thread.unlink()
    refused = chimera("backup", "restore", backup)
    assert (refused.exit_code, thread.exists()) == (1, False)
    assert "memory.db" in refused.stdout and "CHIMERA_MAX_RETRIES" in refused.stdout
    chimera("backup", "restore", backup, "--keep-existing")
    assert thread.exists() and "gate code" in chimera("memory", "list").stdout
    chimera("backup", "restore", backup, "--overwrite")
    assert "gate code" not in chimera("memory", "list").stdout
    assert [Settings().raw(n) for n in ("CHIMERA_MAX_RETRIES", "MY_API_KEY")] == [
        *("7", "k3y-of-this-machine")
    ]
    (kept,) = workspace.glob(".chimera/before-restore/*/home/memory.db")
    assert b"gate code" in kept.read_bytes()
    assert chimera("backup", "create", backup).exit_code == 2


def test_no_key_is_in_it(chimera, server, workspace, backup):
    (workspace / "conf.py").write_text("KEY = 'hush-1-123456'\n")
    server.add(call("read_file", path="conf.py"), call("write_file", path="conf.py", content=""))
    server.add(call("write_file", path="deploy.pem", content="hush"), "hush-2-123456")
    chimera("agent", "Tidy up.", "--session", "t")
    hook = ("cron", "add", "ci", "deploys", "Say hi", "--webhook", "--secret", "hush-3")
    assert chimera(*hook).exit_code == 0
    config, home = Settings().config_dir, workspace / ".chimera"
    files.write_atomic(config / "mcp-logins/a.json", '{"access_token": "hush-4"}')
    (config / ".env").write_text(
        "A_TOKEN=hush-1-123456\nB_TOKEN=hush-2-123456\n# OLD_KEY=hush-5\n"
        "DB=postgres://me:hush-6@db/x\nOTEL_EXPORTER_OTLP_HEADERS=a=hush-7\n"
    )
    servers = {
        "a": {"command": "a", "args": ["--api-key", "hush-8", "--token=hush-9", "-v", "plain"]},
        "b": {"url": "https://b/?apiKey=hush-a", "headers": {"Authorization": "Bearer hush-b"}},
        "c": {"command": "c", "env": {"GH_PAT": "hush-c", "DB": "mysql://me:hush-d@db"}},
    }
    (home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    result = chimera("backup", "create", backup)
    found = members(backup)
    assert [name for name, content in found.items() if b"hush-" in content] == []
    assert b"hush" not in found.values() and b"plain" in found["home/mcp.json"]
    assert all(name in result.stdout for name in ("A_TOKEN", "WEBHOOK_SECRET_1", "deploy.pem"))
    assert backup.stat().st_mode & 0o77 == 0


def test_it_is_of_one_moment_while_another_writes(chimera, workspace, backup, tmp_path):
    home, stop, begun = workspace / ".chimera", threading.Event(), threading.Event()
    names = ("a.db", "z.db")
    writers = [files.open_database(home / name, "CREATE TABLE t (n)") for name in names]

    def write():
        while not stop.is_set():
            for database in writers:
                database.execute("INSERT INTO t VALUES (1)")
            files.append_record(home / "m.jsonl", {"text": "x" * 100})
            begun.set()
            stop.wait(0.0005)

    thread = threading.Thread(target=write)
    thread.start()
    begun.wait()
    result = chimera("backup", "create", backup)
    stop.set()
    thread.join()
    assert result.exit_code == 0
    found, counts = members(backup), []
    for name, writer in zip(names, writers, strict=True):
        writer.close()
        (tmp_path / name).write_bytes(found[f"home/{name}"])
        with closing(sqlite3.connect(tmp_path / name)) as database:
            counts += database.execute("SELECT count(*) FROM t").fetchone()
    counts.append(len([json.loads(line) for line in found["home/m.jsonl"].splitlines()]))
    assert min(counts) >= max(counts) - 1 >= 0


def rewritten(path, change):
    found = members(path)
    change(found)
    with tarfile.open(path, "w:gz") as tar:
        for name, content in found.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def escaping(found):
    manifest = json.loads(found["manifest.json"])
    manifest["files"]["home/../out"] = manifest["files"]["home/agent.json"]
    found |= {"manifest.json": json.dumps(manifest).encode(), "home/../out": b"{}"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:150]),
        lambda path: path.write_text("no archive"),
        lambda path: rewritten(path, lambda found: found.update({"home/agent.json": b"[]"})),
        lambda path: rewritten(path, lambda found: found.pop("home/agent.json")),
        lambda path: rewritten(path, escaping),
    ],
)
def test_a_damaged_backup_changes_nothing(chimera, workspace, backup, move_house, damage):
    files.write_atomic(workspace / ".chimera/agent.json", "{}")
    chimera("backup", "create", backup)
    damage(backup)
    folder = move_house()
    result = chimera("backup", "restore", backup)
    assert (result.exit_code, "damaged" in result.stderr) == (2, True)
    assert list(folder.iterdir()) == []


def test_no_key_hides_in_a_comment_an_old_copy_or_the_hooks(chimera, workspace, backup):
    old = '{"a": {"command": "a", "env": {"A_TOKEN": "hush-1"}}}'
    stop = [{"hooks": [{"command": "NTFY_TOKEN=hush-2 notify"}]}]
    stored = {
        "mcp.json": f'// {old}\n{{"b": {{"command": "plain"}}}}',
        "mcp.json.bak": old,
        "hooks.json": json.dumps({"env": {"MY_API_KEY": "hush-3"}, "hooks": {"Stop": stop}}),
    }
    for name, text in stored.items():
        files.write_atomic(workspace / ".chimera" / name, text)
    assert "NTFY_TOKEN (for hooks.json)" in chimera("backup", "create", backup).stdout
    found = members(backup)
    assert [name for name, content in found.items() if b"hush-" in content] == []
    assert b"plain" in found["home/mcp.json"]


def test_trust_in_a_hook_and_its_script_follows_the_project(chimera, workspace, backup, move_house):
    hooks = {"hooks": {"Stop": [{"hooks": [{"command": "sh check.sh"}]}]}}
    files.write_atomic(workspace / ".claude/settings.json", json.dumps(hooks))
    (workspace / "check.sh").write_text("true")
    chimera("trust")
    chimera("backup", "create", backup)
    move_house()
    assert "chimera trust" in " ".join(chimera("doctor").stdout.split())
    chimera("backup", "restore", backup)
    assert "chimera trust" not in " ".join(chimera("doctor").stdout.split())
