import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chimera.snapshots import Change, SnapshotError, Snapshots
from snapshot_trees import git, picture, repository, write


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def snapshots(root):
    return Snapshots(root, root / ".chimera")


def edited(snapshots, root, files):
    journal = snapshots.begin("turn")
    with journal.step([root / name for name in files]):
        write(root, files)
    return journal


names = st.sampled_from(["a", "b", "é \n", "\udcff", ".git"])
paths = st.lists(names, min_size=1, max_size=3).map("/".join)
verbs = ["write", "write", "folder", "link", "chmod", "remove", "move", "rewrite"]
edits = st.lists(
    st.tuples(st.sampled_from(verbs), paths, paths, st.binary(max_size=4), st.integers(0, 0o77)),
    max_size=8,
)


def perform(root, verb, name, other, content, mode):
    path = root / name
    with suppress(OSError):
        if verb in ("write", "folder", "link"):
            path.parent.mkdir(parents=True, exist_ok=True)
        if verb == "write":
            path.write_bytes(content)
        elif verb == "rewrite":  # same size and time, other bytes
            before = path.stat()
            path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        elif verb == "folder":
            path.mkdir()
        elif verb == "link":
            path.symlink_to(other)
        elif verb == "chmod":
            path.chmod(0o500 | mode | (0o200 if mode % 3 else 0))
        elif verb == "move":
            path.rename(root / other)
        elif path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(start=edits, steps=st.lists(edits, min_size=1, max_size=3))
def test_revert_and_redo_are_exact_for_any_tree_and_edits(root, start, steps):
    root = Path(tempfile.mkdtemp(dir=root))
    for edit in start:
        perform(root, *edit)
    before = picture(root)
    journal = Snapshots(root, root.parent / "home").begin("random")
    for step in steps:
        with journal.step(None):
            for edit in step:
                perform(root, *edit)
    after = picture(root)
    result = journal.revert()
    assert (picture(root), result.kept, result.lost) == (before, [], [])
    journal.redo()
    assert picture(root) == after


def test_large_and_long_settled_files_come_back(snapshots, root):
    write(root, {"big.bin": os.urandom(3 << 20), "old.txt": "one"})
    before, stamp = picture(root), (root / "old.txt").stat()
    time.sleep(0.06)  # old enough for their stamps to be trusted
    snapshots.prepare()
    journal = snapshots.begin("turn")
    with journal.step(None):
        write(root, {"big.bin": b"\0", "old.txt": "two"})
        os.utime(root / "old.txt", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
        os.mkfifo(root / "pipe")
    journal.revert()
    assert picture(root) == before


def test_a_revert_never_makes_a_stale_build_look_fresh(snapshots, root):
    write(root, {"main.c": "old", "main.o": b"\0old", "stamp": ""})
    for path in root.iterdir():
        os.utime(path, (1, 1))
    journal = snapshots.begin("turn")
    with journal.step(None) as step:
        write(root, {"main.c": "new", "main.o": b"\0new", "stamp": ""})
    assert [change.path for change in step.changes] == ["main.c", "main.o"]
    journal.revert()
    assert [path.name for path in root.iterdir() if path.stat().st_mtime > 1] == ["main.c"]


def test_a_step_lists_and_shows_its_changes(snapshots, root):
    write(root, {"a.py": "x = 1\n", "gone": "bye", "run.sh": ""})
    with snapshots.begin("turn").step(None) as step:
        write(root, {"a.py": "x = 2\n", "new/b.bin": b"\0", "__pycache__/a.pyc": "x"})
        write(root, {".chimera/usage.jsonl": "{}"})
        (root / "gone").unlink()
        (root / "empty").mkdir()
        (root / "run.sh").chmod(0o700)
    assert [change for change in step.changes if not change.incidental] == [
        Change("a.py", "modified"),
        Change("empty", "added", folder=True),
        Change("gone", "deleted"),
        Change("new/b.bin", "added"),
        Change("run.sh", "modified"),
    ]
    diff = step.diff()
    assert "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n" in diff
    assert "Binary or large file new/b.bin added" in diff and "to 700" in diff
    assert "pyc" not in diff
    assert step.diff(limit=20).endswith("5 file(s) not shown in full]\n")


def test_a_declared_step_reads_only_its_paths_and_follows_links(snapshots, root):
    write(root, {"real.txt": "old", "other.txt": "unread"})
    (root / "link").symlink_to("real.txt")
    before = picture(root)
    journal = edited(snapshots, root, {"link": "new", "deep/er/file": "x"})
    assert [change.path for change in journal.changes] == ["deep/er/file", "real.txt"]
    saved = {path.read_bytes() for path in snapshots.folder.glob("objects/*/*")}
    assert saved == {b"old", b"new", b"x"}
    journal.revert()
    assert picture(root) == before


def test_restore_takes_back_part_of_a_step(snapshots, root):
    repository(root, {"a.py": "1"})
    config = (root / ".git/config").read_bytes()
    journal = snapshots.begin("turn")
    with journal.step(None) as step:
        write(root, {"a.py": "2", ".git/hooks/pre-commit": "x", ".git/config": "", "d/e/f": "x"})
    step.restore([".git/hooks/pre-commit", ".git/config", "d/e/f"])
    assert (root / ".git/config").read_bytes() == config
    assert not (root / ".git/hooks/pre-commit").exists() and not (root / "d").exists()
    assert journal.changes == step.changes == [Change("a.py", "modified")]
    assert "d/e/f" in [change.path for change in snapshots.journals()[-1].changes]


@pytest.mark.parametrize("inside", [".", "sub"])
def test_head_index_and_uncommitted_work_come_back(root, inside):
    repository(root, {"sub/a": "1", "sub/b": "1", ".gitignore": "*.log"})
    write(root, {"sub/a": "staged", "sub/x.log": "ignored"})
    git(root, "add", "sub/a")
    write(root, {"sub/a": "unstaged", "sub/new": "untracked"})

    def state():
        commands = [["rev-parse", "HEAD"], ["branch", "--show-current"], ["ls-files", "-s"]]
        return [git(root, *command) for command in commands], picture(root, [".git", ".chimera"])

    before = state()
    journal = Snapshots(root / inside, root / inside / ".chimera").begin("turn")
    with journal.step(None):
        git(root, "commit", "-qam", "Agent")
        git(root, "checkout", "-qb", "other")
        git(root / inside, "clean", "-qffdx")
    os.utime(root / "sub/b", (1, 1))
    git(root, "status")  # as an editor does, rewriting the index
    assert journal.revert().kept == []
    assert state() == before
    git(root, "fsck")


def test_a_repository_that_the_person_moved_on_stays_whole(snapshots, root):
    repository(root, {"a": "1"})
    journal = snapshots.begin("turn")
    with journal.step(None):
        git(root, "commit", "--allow-empty", "-qm", "Agent")
    git(root, "commit", "--allow-empty", "-qm", "Person")
    assert ".git/refs/heads/main" in journal.revert().kept
    assert git(root, "log", "--format=%s").split() == ["Person", "Agent", "Start"]


def test_the_persons_edits_survive(snapshots, root):
    write(root, {"theirs": "0", "after": "0", "between": "0", "ours": "0"})
    journal = snapshots.begin("turn")
    with journal.step(None):
        write(root, {"after": "agent", "between": "agent", "ours": "agent", "new/a": "agent"})
    write(root, {"theirs": "person", "between": "person", "new/b": "person"})
    with journal.step(None):
        write(root, {"between": "agent again"})
    write(root, {"after": "person"})
    result = journal.revert()
    assert (result.kept, result.lost) == (["after", "between"], [])
    for name in ("theirs", "after", "between", "new/b"):
        assert (root / name).read_text() == "person"
    assert (root / "ours").read_text() == "0" and not (root / "new/a").exists()
    (copy,) = journal.export(root.parent / "out", ["after"])
    assert copy.read_text() == "agent"


def test_a_revert_never_writes_through_a_link(snapshots, root, tmp_path):
    write(root, {"d/f": "old"})
    journal = snapshots.begin("turn")
    with journal.step(None):
        (root / "d/f").unlink()
    (root / "d").rmdir()
    (tmp_path / "elsewhere").mkdir()
    (root / "d").symlink_to(tmp_path / "elsewhere")
    assert journal.revert().lost == ["d/f"]
    assert not list((tmp_path / "elsewhere").iterdir())


def test_undo_leaves_a_file_that_was_only_looked_for(snapshots, root):
    journal = snapshots.begin("turn")
    with journal.step([root / "notes.txt"]):
        pass
    write(root, {"notes.txt": "mine"})
    assert journal.revert().paths == []
    assert (root / "notes.txt").read_text() == "mine"


def test_undo_works_after_another_process_used_and_collected_the_store(snapshots, root):
    write(root, {"a.py": "old"})
    id = edited(snapshots, root, {"a.py": "new"}).id
    other = Snapshots(root, root / ".chimera")
    other.begin("second chat")
    other.collect()
    journal = other.open(id)
    assert journal.revert(dry_run=True).paths == ["a.py"] and not journal.reverted
    assert (root / "a.py").read_text() == "new"
    journal.revert()
    assert (root / "a.py").read_text() == "old" and journal.reverted


@pytest.mark.parametrize("part", ["objects", "journals", "."])
def test_undo_without_its_snapshot_says_so_and_changes_nothing(snapshots, root, part):
    write(root, {"a.py": "old"})
    journal = edited(snapshots, root, {"a.py": "new", "b.py": "new"})
    before = picture(root)
    shutil.rmtree(snapshots.folder / part)
    with pytest.raises(SnapshotError, match="missing"):
        journal.revert()
    assert picture(root) == before


def test_files_past_the_limits_are_named_and_never_deleted(root):
    write(root, {"huge": "x" * 200, "big": "x" * 90, "small": "x" * 20})
    snapshots = Snapshots(root, root / ".chimera", max_file_bytes=100, max_total_bytes=100)
    assert snapshots.prepare() == ["big", "huge"]
    journal = snapshots.begin("turn")
    with journal.step(None):
        (root / "huge").rename(root / "moved")
        write(root, {"big": "changed", "made": "y" * 500})
    result = journal.revert()
    assert (result.paths, result.lost) == (["made"], ["big", "huge", "moved"])
    assert (root / "moved").exists()
    journal.redo()
    assert (root / "made").read_text() == "y" * 500


KILLED = """
import os, sys, pathlib
from chimera.snapshots import Snapshots
root = pathlib.Path(sys.argv[1])
snapshots = Snapshots(root, root.parent / "another home")
with snapshots.lock():
    journal = snapshots.attempt("doomed")
    with journal.step([root / "a"]):
        (root / "a").write_text("agent")
    with journal.step(None):
        (root / "b").write_text("agent")
        os.kill(os.getpid(), 9)
"""


def test_the_next_lock_reverts_a_killed_attempt(snapshots, root):
    write(root, {"a": "old"})
    assert subprocess.run([sys.executable, "-c", KILLED, root]).returncode == -9
    with snapshots.lock() as (recovery,):
        assert (recovery.journal.label, recovery.restored.paths) == ("doomed", ["a"])
    assert (root / "a").read_text() == "old"
    # Nothing shows who wrote during the step that was cut short, or since.
    assert recovery.restored.uncertain == ["b"] and (root / "b").exists()
    with snapshots.lock() as recoveries:
        assert recoveries == []


def test_what_is_saved_after_a_kill_is_the_persons(snapshots, root):
    subprocess.run([sys.executable, "-c", KILLED, root])
    write(root, {"later": "person", "../thesis/chapter": "the only copy"})
    (root.parent / "thesis").rename(root / "thesis")
    with snapshots.lock():
        assert sorted(os.listdir(root)) == ["b", "later", "thesis"]


def test_a_killed_attempt_that_may_have_been_committed_is_only_listed(snapshots, root):
    repository(root, {"a": "old"})
    subprocess.run([sys.executable, "-c", KILLED, root])
    git(root, "commit", "-qam", "This will do")
    (recovery,) = snapshots.recover()
    assert (root / "a").read_text() == "agent" and "a" in recovery.restored.uncertain
    assert snapshots.recover() == []


def test_of_an_uncertain_step_only_its_own_python_writes_are_reverted(snapshots, root):
    write(root, {"old/a": "0", "gone/b": "0"})
    journal = snapshots.begin("turn")
    with journal.step(None, certain=False):
        write(root, {"new/c": "tool"})
        (root / "old").rename(root / "moved")
        shutil.rmtree(root / "gone")
        subprocess.run(["touch", root / "anyones"], check=True)
    assert journal.revert().uncertain == ["anyones"]
    assert sorted(os.listdir(root)) == ["anyones", "gone", "old"]


def test_a_workspace_is_locked_against_other_homes_and_nested_workspaces(snapshots, root):
    write(root, {"sub/a": "", "../sibling/a": ""})
    with snapshots.lock():
        for taken in (root, root / "sub", root.parent):
            with pytest.raises(SnapshotError, match="Another solve"):  # noqa: SIM117
                with Snapshots(taken, root.parent / "home").lock():
                    pass
        with Snapshots(root.parent / "sibling", root.parent / "home").lock():
            pass


def test_deleted_and_old_journals_take_their_contents_with_them(snapshots, root):
    deleted, old, recent = (edited(snapshots, root, {name: name}) for name in "abc")
    snapshots.delete(deleted.id)
    for file in (f"journals/{old.id}.jsonl", "store.json"):
        os.utime(snapshots.folder / file, (1, 1))
    snapshots.begin("a month later")
    assert [path.read_text() for path in snapshots.folder.glob("objects/*/*")] == ["c"]
    assert snapshots.journals()[0].id == recent.id
    with pytest.raises(SnapshotError):
        snapshots.open(old.id)


def test_collecting_spares_a_running_step(snapshots, root):
    write(root, {"a": "old"})
    journal = snapshots.begin("turn")
    with journal.step(None):
        write(root, {"a": "new"})
        snapshots.collect(keep_days=0)
    journal.revert()
    assert (root / "a").read_text() == "old"
