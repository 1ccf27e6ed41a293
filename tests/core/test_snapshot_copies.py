import os
import subprocess
import venv

import pytest

from chimera.snapshots import Snapshots
from snapshot_trees import git, picture, repository, write

LINES = "one\ntwo\nthree\nfour\nfive\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def isolate(root):
    return Snapshots(root, root / ".chimera").isolate()


@pytest.mark.parametrize("inside", [".", "sub"])
def test_a_copy_starts_from_the_dirty_tree_and_leaves_no_trace(root, inside):
    repository(root, {"sub/a": "1", "sub/b": "1", "top": "1", ".gitignore": "*.log\n"})
    write(root, {"sub/a": "staged", "sub/new": "untracked", "sub/x.log": "ignored"})
    git(root, "add", "sub/a")
    (root / "sub/b").unlink()
    status = git(root, "status", "--porcelain")
    with isolate(root / inside) as copy:
        assert git(copy.path, "status", "--porcelain") == status
        skip = [".git", ".chimera-site"]
        assert picture(copy.path, skip) == picture(root / inside, skip)
        write(copy.path, {"thrown": "away"})
    assert not copy.path.exists()
    assert len(git(root, "worktree", "list").splitlines()) == 1
    assert git(root, "status", "--porcelain") == status


@pytest.mark.parametrize("make", [write, repository])
def test_a_merge_is_three_way_and_can_be_undone(root, make):
    make(root, {"both": LINES, "gone": "x", "theirs": "x"})
    with isolate(root) as copy:
        write(copy.path, {"both": LINES.replace("one", "ONE"), "new/file": "x"})
        write(copy.path, {"__pycache__/a.pyc": "", "target/CACHEDIR.TAG": "", "target/out": ""})
        (copy.path / "gone").unlink()
        write(root, {"both": LINES.replace("five", "FIVE"), "theirs": "person"})
        before = picture(root, [".git"])
        merge = copy.merge("solved")
    assert merge.conflicts == []
    assert (root / "both").read_text() == "ONE\ntwo\nthree\nfour\nFIVE\n"
    assert [change.path for change in merge.journal.changes] == ["both", "gone", "new/file"]
    merge.journal.revert()
    assert picture(root, [".git"]) == before


def test_a_conflict_changes_nothing_and_keeps_the_work(root):
    write(root, {"both": LINES})
    with isolate(root) as copy:
        write(copy.path, {"both": "agent\n", "new": "x"})
        write(root, {"both": "person\n"})
        before = picture(root)
        merge = copy.merge("solved")
    assert merge.conflicts == ["both"] and picture(root) == before
    assert merge.journal.export(root.parent / "out", ["both"])[0].read_text() == "agent\n"


HOOK = """
import sys, importlib.util
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "hooked":
            return importlib.util.spec_from_file_location(name, {path!r})
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("place", [".venv", "../outside"])
def test_editable_installs_import_the_copy(root, place):
    write(root, {"src/listed.py": "V = 'original'", "hooked/__init__.py": "V = 'original'"})
    venv.create(root / place, symlinks=True)
    (site,) = (root / place).glob("lib/*/site-packages")
    hook = HOOK.format(path=str(root / "hooked/__init__.py"))
    write(site, {"a.pth": f"{root / 'src'}\nimport hook\n", "hook.py": hook})
    with isolate(root) as copy:
        write(copy.path, {"src/listed.py": "V = 'copy'", "hooked/__init__.py": "V = 'copy'"})
        python = (copy.path if place == ".venv" else root) / place / "bin/python"
        command = [python, "-B", "-c", "import listed, hooked; print(listed.V, hooked.V)"]
        done = subprocess.run(
            command, cwd=root.parent, env=os.environ | copy.env, capture_output=True
        )
    assert done.stdout.split() == [b"copy", b"copy"], done.stderr


def test_node_packages_are_reachable_and_own_packages_lead_to_the_copy(root):
    write(root, {"node_modules/dep/index.js": "dep", "packages/own/index.js": "original"})
    (root / "node_modules/@scope").mkdir()
    (root / "node_modules/@scope/own").symlink_to("../../packages/own")
    with isolate(root) as copy:
        write(copy.path, {"packages/own/index.js": "copy", "node_modules/.cache/x": ""})
        assert (copy.path / "node_modules/dep/index.js").read_text() == "dep"
        assert (copy.path / "node_modules/@scope/own/index.js").read_text() == "copy"
        assert [c.path for c in copy.merge("x").journal.changes] == ["packages/own/index.js"]


@pytest.mark.parametrize("linked", [False, True])
def test_a_copy_shares_no_refs_or_stash(root, linked):
    repository(root, {"a": "1"})
    git(root, "tag", "-am", "one", "v1")
    write(root, {"a": "mine"})
    git(root, "stash")
    git(root, "worktree", "add", "-b", "other", "../other")
    before = picture(root / ".git")
    with isolate(root.parent / "other" if linked else root) as copy:
        assert git(copy.path, "describe") == "v1\n" and git(copy.path, "stash", "list") == ""
        assert git(copy.path, "branch", "--show-current") == ("other\n" if linked else "main\n")
        write(copy.path, {"a": "agent"})
        git(copy.path, "commit", "-am", "Agent")
        git(copy.path, "tag", "v2")
        git(copy.path, "stash", "clear")
        git(copy.path, "gc", "--prune=now")
    assert picture(root / ".git") == before


def test_a_merge_says_whether_the_original_had_changed(root):
    repository(root, {"a": "1", "b": "1"})
    with isolate(root) as one, isolate(root) as two:
        write(one.path, {"a": "one"})
        write(root, {"__pycache__/a.pyc": "", ".chimera/usage.jsonl": ""})
        git(root, "tag", "v1")
        assert not one.merge("first").diverged
        assert two.merge("second").diverged


def test_a_merge_into_a_turn_is_undone_with_it(root):
    write(root, {"a": "1"})
    turn = Snapshots(root, root / ".chimera").begin("turn")
    with isolate(root) as one, isolate(root) as two:
        write(one.path, {"a": "one"})
        write(two.path, {"a": "two", "b": "two"})
        assert one.merge("first", into=turn).conflicts == []
        assert two.merge("second", into=turn).conflicts == ["a"]
    assert turn.revert().paths == ["a"] and (root / "a").read_text() == "1"
