"""The store stays within its budget, and a diff within its size."""

import hashlib
import random

import pytest

from chimera.snapshots import SnapshotError, Snapshots
from chimera_tools_builtin._snapshot_store import SnapshotStore
from snapshot_trees import write

MB = 1 << 20


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def changed(root, files, journal=None, **limits):
    journal = journal or Snapshots(root, root / ".chimera", **limits).begin("turn")
    with journal.step([root / name for name in files]):
        write(root, files)
    return journal


def noise(seed, size=MB):
    return random.Random(seed).randbytes(size)


@pytest.mark.parametrize("size", [MB // 2, MB, 3 * MB - 5])
def test_a_growing_file_is_stored_about_once(root, size):
    content = start = noise(0, size)
    changed(root, {"log": content})
    for _ in range(5):
        content += b"line\n"
        changed(root, {"log": content})
    snapshots = Snapshots(root, root / ".chimera")
    snapshots.collect()
    assert snapshots.usage()[0] < size + MB + MB // 2
    for journal in reversed(snapshots.journals()[1:]):
        journal.revert()
    assert (root / "log").read_bytes() == start


def test_a_large_content_stored_whole_by_the_first_release_still_undoes(root):
    write(root, {"big": noise(0)[:200_000]})
    journal, snapshots = changed(root, {"big": "new"}), Snapshots(root, root / ".chimera")
    digest = hashlib.sha256(noise(0)[:200_000]).hexdigest()
    listing = snapshots.folder / "objects" / digest[:2] / f"{digest[2:]}.pieces"
    listing.unlink()
    listing.with_suffix("").write_bytes(noise(0)[:200_000])
    snapshots.collect()
    journal.revert()
    assert (root / "big").read_bytes() == noise(0)[:200_000]


def test_the_oldest_go_first_when_the_budget_is_spent(root):
    journals = [changed(root, {str(n): noise(n)}, max_store_bytes=4 * MB) for n in range(9)]
    snapshots = Snapshots(root, root / ".chimera", max_store_bytes=4 * MB)
    snapshots.begin("next")
    assert 2 * MB < snapshots.usage()[0] <= 4 * MB
    assert journals[-1].revert().paths == ["8"] and journals[-2].revert().paths == ["7"]
    with pytest.raises(SnapshotError, match="missing"):
        journals[0].revert()


def test_the_latest_change_and_an_unsettled_attempt_outlast_the_budget(root):
    snapshots = Snapshots(root, root / ".chimera", max_store_bytes=1)
    attempt = changed(root, {"a": noise(1)}, snapshots.attempt("solve"))
    old, latest = (changed(root, {name: noise(name)}, max_store_bytes=1) for name in "bc")
    snapshots.collect()
    assert {journal.id for journal in snapshots.journals()} == {attempt.id, latest.id} != {old.id}
    assert attempt.revert().paths == ["a"] and attempt.redo().paths == ["a"]


def test_doctor_shows_the_stores_size(make_runtime):
    runtime = make_runtime(env={"CHIMERA_SNAPSHOT_STORE_MB": "1"})
    changed(runtime.workspace, {"a": noise(0, 2 * MB)}, Snapshots.of(runtime).begin("turn"))
    (finding,) = SnapshotStore().findings(runtime)
    assert finding.detail.startswith("2.0 MiB of 1 MiB") and finding.state == "warning"


def test_a_huge_change_is_counted_and_leaves_room_for_the_others(root):
    rows = [f"{n},{n * 7 % 1000}\n" for n in range(100_000)]
    write(root, {"a.csv": "".join(rows), "z.py": "x = 1\n"})
    rows[::2] = [f"x{row}" for row in rows[::2]]
    diff = changed(root, {"a.csv": "".join(rows), "b.txt": "+\n" * 9000, "z.py": "x = 2\n"}).diff(
        limit=5000
    )
    assert len(diff) < 5100 and "-0,0\n+x0,0\n" in diff and "-x = 1\n+x = 2\n" in diff
    assert "[a.csv modified: +50000 -50000 lines in all]\n" in diff
    assert "[b.txt added: +9000 -0 lines in all]\n" in diff
    assert diff.endswith("[diff cut; 2 file(s) not shown in full]\n")


@pytest.mark.parametrize("with_git", [True, False])
def test_a_small_edit_of_a_long_file_is_shown(root, monkeypatch, with_git):
    if not with_git:
        monkeypatch.setenv("PATH", "")
    text = "".join(f"{n}\r\n" for n in range(1000))
    write(root, {"f": text})
    assert changed(root, {"f": text.replace("999\r\n", "end")}).diff() == (
        "--- a/f\n+++ b/f\n@@ -997,4 +997,4 @@\n 996\r\n 997\r\n 998\r\n-999\r\n+end\n"
        "\\ No newline at end of file\n"
    )
