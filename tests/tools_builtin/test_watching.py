"""A revert takes back what a command wrote, as its own system calls tell, and nothing else."""

import os
import shlex
import sqlite3
import subprocess
import sys
import time

import pytest

from chimera import shell
from chimera.snapshots import Snapshots
from chimera_tools_builtin._sandboxes.landlock import Landlock
from commands_beside import MECHANISMS, PAUSE, run_beside, signals_in
from snapshot_trees import git, picture, repository, write

WATCHING = [name for name in MECHANISMS if name != "comparison"]
each_sandbox = pytest.mark.parametrize("mechanism", WATCHING)


@pytest.fixture
def mechanism():
    return "bubblewrap"


@pytest.fixture
def runtime(mechanism, make_runtime, monkeypatch, tmp_path):
    if mechanism == "landlock alone":
        monkeypatch.setattr(Landlock, "has_namespaces", lambda self: False)
    runtime = make_runtime(env=MECHANISMS[mechanism] | signals_in(tmp_path / "signals"))
    if mechanism in WATCHING and shell.status(runtime)[0] is None:
        pytest.skip("this sandbox cannot work here")
    return runtime


@pytest.fixture
def journal(runtime):
    return Snapshots.of(runtime).begin("turn")


@pytest.fixture
def run(runtime, journal):
    def run(command, person=None):
        result, step = run_beside(runtime, journal, command, person)
        assert result.ok, result.output
        return step

    return run


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


EVERY_WAY = """
import mmap, os, socket
here = os.open("d", os.O_RDONLY)
os.close(os.open("../d/./at", os.O_CREAT | os.O_WRONLY, dir_fd=here))
os.unlink("gone", dir_fd=here)
os.truncate("cut", 1)
os.fchmod(os.open("mode", os.O_RDONLY), 0o600)
open(f"/proc/self/fd/{os.open('reopened', os.O_RDONLY)}", "w").close()
with open("mapped", "r+b") as file:
    mmap.mmap(file.fileno(), 0)[:1] = b"X"
nameless = os.open(".", os.O_TMPFILE | os.O_WRONLY)
os.link(f"/proc/self/fd/{nameless}", "named", dst_dir_fd=here, follow_symlinks=True)
os.write(nameless, b"late")
os.rename("tree", "d/moved")
os.mkfifo("pipe")
open(b"\\xff \\n", "w").close()
"""


@each_sandbox
def test_every_way_to_write_is_seen_and_taken_back(run, journal, workspace):
    names = ["d/gone", "cut", "mode", "reopened", "mapped", "tree/a/b", "real", "twin", "e"]
    write(workspace, dict.fromkeys(names, "old"))
    (workspace / "absolute").symlink_to(workspace / "real")
    before = picture(workspace)
    run(
        f"{python(EVERY_WAY)} && echo new > absolute && ln twin other && echo new >> other && "
        "sed -i s/old/new/ e && mkdir -p x/y && ln -s ../e x/link && cd x && echo > ../up"
    )
    after = picture(workspace)
    assert (workspace / "twin").read_text() == "oldnew\n"
    (workspace / "pipe").unlink()
    del after["pipe"]
    result = journal.revert()
    assert (picture(workspace), result.kept, result.uncertain) == (before, [], [])
    journal.redo()
    assert picture(workspace) == after


def test_a_socket_file_is_taken_back(run, journal, workspace):
    run(python("import socket; socket.socket(socket.AF_UNIX).bind('s')"))
    assert journal.revert().paths == ["s"]


@each_sandbox
def test_what_the_person_does_during_a_command_stays(run, journal, workspace):
    write(workspace, {"theirs": "0", "ours": "0", "both": "0", "read": "0", "old/a": "0"})

    def person():
        assert (workspace / "ours").read_text() == "agent\n"  # Writes are real at once.
        write(workspace, {"theirs": "person", "both": "person", "new/b": "p", "read": "person"})
        (workspace / "old").rename(workspace / "renamed")

    run(
        f"mkdir new; echo agent | tee ours both new/a; : <> read; {PAUSE}; grep person read", person
    )
    assert [change.path for change in journal.changes] == ["both", "new/a", "ours"]
    result = journal.revert()
    assert (result.paths, result.uncertain) == (["new/a", "ours"], ["both"])
    assert f"chimera revert {journal.id}" in result.advice
    for name in ("theirs", "both", "read"):
        assert (workspace / name).read_text() == "person"
    assert os.listdir(workspace / "new") == ["b"] and (workspace / "renamed/a").exists()


def test_a_file_goes_back_to_what_the_person_saved_between_two_writes(run, journal, workspace):
    run(f"echo 1 > f; {PAUSE}; echo 2 >> f", lambda: write(workspace, {"f": "person"}))
    journal.revert()
    assert (workspace / "f").read_text() == "person"


@pytest.mark.parametrize("way", ["in place", "by renaming"])
def test_a_save_to_a_file_that_the_command_has_open_stays(run, journal, workspace, way):
    def person():
        time.sleep(0.3)  # Longer than it takes to notice that the file stays open.
        with open(workspace / ("log" if way == "in place" else "draft"), "a") as file:
            file.write("person\n")
        if way == "by renaming":
            (workspace / "draft").rename(workspace / "log")
        time.sleep(0.3)

    run(f"exec 3>> log 4>> own; echo agent >&3; {PAUSE}; echo agent >&4", person)
    result = journal.revert()
    assert (result.paths, result.uncertain) == (["own"], ["log"])
    assert "person" in (workspace / "log").read_text()


def test_the_persons_programs_share_files_with_a_command_and_outlive_a_revert(
    run, journal, workspace
):
    server = (
        "import sqlite3, sys; db = sqlite3.connect('dev.db', isolation_level=None)\n"
        "log = open('server.log', 'a', buffering=1)\n"
        "for line in sys.stdin: db.execute(line); log.write(line); print(flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-S", "-c", server], cwd=workspace, **pipes) as process:

        def ask(statement):
            process.stdin.write(statement.encode() + b"\n")
            assert process.stdout.readline()

        ask("create table t(who)")
        insert = "import sqlite3; db = sqlite3.connect('dev.db'); "
        insert += "db.execute('insert into t values(2)'); db.commit()"
        run(f"{python(insert)}; {PAUSE}", lambda: ask("insert into t values(1)"))
        run("echo agent >> server.log")
        assert journal.revert().uncertain == ["dev.db", "server.log"]
        journal.restore(["server.log"])
        ask("insert into t values(3)")
    rows = sqlite3.connect(workspace / "dev.db").execute("select * from t").fetchall()
    assert rows == [(2,), (1,), (3,)]
    log = (workspace / "server.log").read_text()
    assert "agent" not in log and "values(1)" in log and "values(3)" in log


@each_sandbox
def test_a_hard_linked_cache_is_never_changed(runtime, journal, workspace, tmp_path):
    write(tmp_path / "cache", dict.fromkeys("abcd", "cached"))
    for name in "abcd":
        os.link(tmp_path / "cache" / name, workspace / name)
    before = picture(tmp_path / "cache")
    by_handle = python("import os; os.fchmod(os.open('c', os.O_RDONLY), 0)")
    command = f"echo x >> a; chmod 600 b; {by_handle}; ln d $TMPDIR/d && echo x >> $TMPDIR/d"
    run_beside(runtime, journal, command)
    assert (workspace / "a").read_text() == "cachedx\n"
    assert picture(tmp_path / "cache") == before
    journal.revert()
    assert picture(workspace) == picture(tmp_path / "cache") == before


def test_a_moved_file_is_not_removed_while_its_old_place_is_taken(run, journal, workspace):
    write(workspace, {"notes": "the only copy"})
    run("mv notes moved")
    write(workspace, {"notes": "a new one"})
    assert journal.revert().kept == ["moved", "notes"]
    assert (workspace / "moved").read_text() == "the only copy"


@pytest.mark.parametrize("inside", [".", "src"])
def test_git_works_and_is_undone(make_runtime, workspace, tmp_path, inside):
    repository(workspace, {"src/old/a": "1"})
    runtime = make_runtime(
        workspace=workspace / inside,
        env={"CHIMERA_SANDBOX": "auto", **signals_in(tmp_path / "signals")},
    )
    journal = Snapshots.of(runtime).begin("turn")
    command = (
        f"cd {workspace}/src && git mv old new && "
        f"git -c user.name=A -c user.email=a@example.com commit -qm Agent && {PAUSE}"
    )
    result, _ = run_beside(runtime, journal, command, lambda: git(workspace, "tag", "mine"))
    assert result.ok, result.output
    assert not journal.revert().advice
    assert git(workspace, "log", "--format=%s").split() == ["Start"]
    assert (git(workspace, "status", "--short"), git(workspace, "tag")) == ("", "mine\n")


def test_only_what_is_written_is_read(run, runtime, workspace):
    write(workspace, {"written": "old", "other": "unread"})
    run("cat other; echo -n new > written")
    saved = {path.read_bytes() for path in Snapshots.of(runtime).folder.glob("objects/*/*")}
    assert saved == {b"old", b"new"}


@pytest.mark.parametrize("command", ["mv huge moved", "mv huge moved; touch huge"])
def test_a_file_past_the_limit_is_named_and_never_deleted(runtime, workspace, command):
    write(workspace, {"huge": "x" * 200})
    journal = Snapshots(workspace, runtime.home, max_file_bytes=100).begin("turn")
    run_beside(runtime, journal, command)
    assert journal.revert().lost == ["huge", "moved"] and (workspace / "moved").exists()


def test_a_write_that_cannot_be_saved_first_is_refused(runtime, journal, workspace, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    write(workspace, {"f": "old"})
    monkeypatch.setattr("chimera_workspace._snapshots.store.Store.put", full)
    result, _ = run_beside(runtime, journal, "echo new > f")
    assert "No space left" in result.output and (workspace / "f").read_text() == "old"


@pytest.mark.parametrize("mechanism", ["landlock alone"])
def test_watching_leaves_landlock_its_own_loopback_and_no_more(runtime, journal):
    code = (
        "import socket; server = socket.create_server(('127.0.0.1', 0))\n"
        "print(socket.create_connection(server.getsockname()).getsockopt(1, 25, 16))\n"
        "socket.socket(type=socket.SOCK_DGRAM)"
    )
    result, _ = run_beside(runtime, journal, python(code))
    assert "b'lo" in result.output and "unreachable" in result.output


@pytest.mark.parametrize("mechanism", ["comparison"])
def test_without_a_sandbox_changes_are_kept_until_asked_for(run, journal, workspace):
    write(workspace, {"edited": "0", "run": "0"})
    with journal.step([workspace / "edited"]):
        write(workspace, {"edited": "agent"})
    run(f"echo agent > run; {PAUSE}", lambda: write(workspace, {"mine": "person"}))
    result = journal.revert()
    assert (result.paths, result.uncertain) == (["edited"], ["mine", "run"])
    way_back = journal.restore(["run"]).advice
    assert [(workspace / name).read_text() for name in ("run", "mine")] == ["0", "person"]
    assert "chimera solve --recover" in way_back
    assert journal.restore(["run"]).paths == []


def test_a_folder_that_was_moved_and_left_a_link_behind_goes_back(run, journal, workspace):
    write(workspace, {f"src/{number}": str(number) for number in range(9)})
    before = picture(workspace)
    run("mv src lib && ln -s lib src && echo more >> lib/0")
    assert journal.revert().uncertain == []
    assert picture(workspace) == before


def test_a_save_is_noticed_in_a_file_that_the_command_opened_several_times(run, journal, workspace):
    def save():
        time.sleep(0.3)  # Longer than it takes to notice that the file stays open.
        with open(workspace / "log", "a") as file:
            file.write("person\n")
        time.sleep(0.3)

    run(f"exec 3>> log; echo one >> log; echo two >> log; {PAUSE}", save)
    assert journal.revert().uncertain == ["log"]
    assert "person" in (workspace / "log").read_text()


def test_files_that_a_server_opened_after_the_command_stay_until_it_ends(run, journal, workspace):
    write(workspace, {"dev.db": "\0old"})
    run("echo new >> dev.db; echo new > server.log")
    with open(workspace / "dev.db", "r+"), open(workspace / "server.log", "a"):
        assert journal.revert().kept == ["dev.db", "server.log"]
    assert journal.revert().paths == ["dev.db", "server.log"]


def test_what_a_command_made_stays_if_it_removed_a_file_past_the_limit(runtime, workspace):
    write(workspace, {"huge": "x" * 200})
    journal = Snapshots(workspace, runtime.home, max_file_bytes=100).begin("turn")
    run_beside(runtime, journal, "gzip huge")
    result = journal.revert()
    assert (result.lost, result.uncertain) == (["huge"], ["huge.gz"])


def test_a_new_file_past_the_limit_is_stored_only_to_be_taken_back(runtime, workspace):
    snapshots = Snapshots(workspace, runtime.home, max_file_bytes=100)
    journal = snapshots.begin("turn")
    run_beside(runtime, journal, "head -c 500000 /dev/urandom > made")
    run_beside(runtime, journal, "echo more >> made")
    made = picture(workspace)
    assert snapshots.usage()[0] < 100_000
    assert journal.revert().paths == ["made"] and not (workspace / "made").exists()
    journal.redo()
    assert picture(workspace) == made
