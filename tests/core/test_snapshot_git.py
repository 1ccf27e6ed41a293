"""An undo takes back the agent's changes to a repository, and nobody else's."""

import json
import os
import shutil
import subprocess

import pytest

from chimera.snapshots import Snapshots

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_EDITOR": "true",
    "GIT_ALLOW_PROTOCOL": "file",
    **{f"GIT_{who}_{what}": "a@b" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}
START = """
git init -qb main --template=; mkdir sub; echo 0 > a; echo 0 > b; echo 0 > sub/c
git add .; git commit -qm start
git checkout -qb side; echo side > a; git commit -qam side
git checkout -q main; echo main > a; git commit -qam main; git tag v1
for name in one two three; do echo $name > b; git stash push -qm $name; done
"""
STATE = """
git for-each-ref; git rev-parse --symbolic-full-name HEAD; git rev-parse HEAD
git stash list --date=raw; git ls-files -sv; git status; git worktree list
"""


def sh(folder, script):
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=ENV, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    sh(folder, START)
    return folder


@pytest.fixture
def root(template, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    shutil.copytree(template, tmp_path / "project")
    sh(tmp_path / "project", "git status")
    return tmp_path / "project"


def begin(workspace):
    return Snapshots(workspace, workspace / ".chimera").begin("turn")


def agent(workspace, *scripts, journal=None):
    journal = journal or begin(workspace)
    for script in scripts:
        with journal.step(None):
            sh(workspace, script)
    return journal


@pytest.mark.parametrize(
    "before, scripts",
    [
        ("", ["echo x > a; git commit -qam x", "git checkout -qb fix/it; git tag -am v2 v2"]),
        (
            "git pack-refs --all",
            ["git commit -qm x --allow-empty; git branch -qD side; git tag -d v1"],
        ),
        ("", ["git branch -m side side/new", "git checkout -q --detach HEAD~"]),
        (
            "",
            ["git branch -qD side; git reflog expire --expire=now HEAD", "git gc -q --prune=now"],
        ),
        ("", ["git stash drop -q stash@{1}", "echo x > a; git stash -q"]),
        ("echo mine > b", ["git stash clear", "git stash -q"]),
        (
            "touch new; git add -N new; git update-index --skip-worktree b",
            ["git add new; git rm -q a"],
        ),
        ("", ["! git merge side"]),
        ("", ["! git rebase side"]),
        ("! git merge side", ["git merge --abort"]),
        ("! git rebase side", ["git add a", "git rebase --continue"]),
        ("", ["git worktree add -qb w inner", "cd inner; git commit -qm x --allow-empty"]),
        ("git worktree add -qb w inner", ["git worktree remove inner; git branch -qD w"]),
        ("", ["git commit -qm x --allow-empty", "git submodule add -q ./ lib"]),
    ],
)
def test_undo_and_redo_are_exact_when_nobody_else_acted(root, before, scripts):
    sh(root, before)
    start = sh(root, STATE)
    journal = agent(root, *scripts)
    end = sh(root, STATE)
    assert journal.revert(dry_run=True).paths and sh(root, STATE) == end != start
    result = journal.revert()
    assert (sh(root, STATE), result.kept, result.lost) == (start, [], [])
    sh(root, "git fsck")
    assert journal.revert().paths == []
    journal.redo()
    assert sh(root, STATE) == end


@pytest.mark.parametrize(
    "script", ["rm -rf .git", "echo junk > .git/HEAD", "echo junk > .git/index", "rm -r .git/refs"]
)
def test_a_wrecked_repository_comes_back(root, script):
    start = sh(root, STATE)
    agent(root, "git commit -qm x --allow-empty", script).revert()
    assert sh(root, STATE) == start


def test_an_undo_is_in_the_reflog_and_a_deleted_branch_keeps_its_own(root):
    agent(root, "git commit -qm work --allow-empty; git branch -qD side").revert()
    assert sh(root, "git log -g -2 --format=%gs main").split("\n") == [
        "chimera: undo",
        "commit: work",
    ]
    assert "commit: side" in sh(root, "git log -g --format=%gs side")


@pytest.mark.parametrize("pack", ["", "git pack-refs --all"])
def test_the_persons_refs_stash_and_staging_stay(root, pack):
    sh(root, f"{pack}\n git worktree add -qb feature ../other")
    journal = agent(root, "echo x > a; git commit -qam x; git tag v2; git stash drop -q")
    sh(root, "echo four > b; git stash push -qm four; echo mine > b; git add b; git tag mine v1")
    sh(root, f"git -C ../other commit -qm theirs --allow-empty\n{pack}")
    assert journal.revert().kept == []
    assert sh(root, "git log -1 --format=%s main; git log -1 --format=%s feature") == "main\ntheirs"
    assert sh(root, "git tag").split() == ["mine", "v1"]
    assert sh(root, "git stash list --format=%s").split()[2::3] == ["four", "three", "two", "one"]
    assert sh(root, "git status --short") == "M  b"


@pytest.mark.parametrize(
    "script, person",
    [
        ("git checkout -qb fix", "git commit -qm mine --allow-empty"),
        ("git branch fix", "git checkout -q fix"),
        ("git branch fix", "git worktree add -q ../other fix"),
        ("git rm -q --cached b", "git commit -qm mine"),
        ("git commit -qm x --allow-empty", "! git merge side"),
        ("git commit -qm x --allow-empty", "! git rebase side"),
        ("git checkout -qb fix", "git branch -qD main"),
    ],
)
def test_what_the_person_has_built_on_stays(root, script, person):
    journal = agent(root, script)
    sh(root, person)
    theirs = sh(root, STATE)
    journal.revert()
    assert sh(root, STATE) == theirs


def test_only_what_followed_the_persons_commit_is_undone(root):
    journal = agent(root, "git commit -qm first --allow-empty")
    sh(root, "git commit -qm mine --allow-empty")
    agent(root, "echo x > a; git commit -qam second", journal=journal)
    assert journal.revert().kept == [".git/refs/heads/main"]
    assert sh(root, "git log -1 --format=%s; git status --short") == "mine"


def test_a_stash_stays_while_it_is_the_only_copy_of_the_persons_work(root):
    sh(root, "echo precious > a")
    journal = agent(root, "git stash -q")
    sh(root, "echo later > a")
    assert journal.revert().kept == [".git/refs/stash", "a"]
    assert sh(root, "git show stash:a") == "precious"


def test_a_repository_that_the_agent_made_stays_once_the_person_has_used_it(root):
    journal = agent(root, "git clone -q . one; git clone -q . two")
    sh(root, "git -C two branch mine $(git -C two commit-tree -m mine HEAD^{tree})")
    assert journal.revert().kept == ["two/.git"]
    assert not (root / "one").exists() and sh(root, "git -C two log --format=%s mine") == "mine"


@pytest.mark.parametrize(
    "before, place",
    [
        ("", "sub"),
        ("git worktree add -qb w ../other", "../other"),
        ("git submodule add -q ./ lib", "lib"),
    ],
)
def test_a_workspace_whose_git_folder_lies_outside_it(root, before, place):
    sh(root, f"{before}\n git -C {place} pack-refs --all")
    start = sh(root / place, STATE)
    script = "touch new; git add new; git commit -qm x; git tag v2; echo x > new; git stash -q"
    agent((root / place).resolve(), script, "git checkout -qb fix").revert()
    assert sh(root / place, STATE) == start


def test_a_submodule_is_a_repository_of_its_own(root):
    sh(root, "git submodule add -q ./ lib; git commit -qm lib")
    journal = agent(root, "git -C lib commit -qm x --allow-empty; git tag v2")
    sh(root, "git commit -qm mine --allow-empty")
    journal.revert()
    assert (
        sh(root, "git -C lib log -1 --format=%s; git log -1 --format=%s; git tag")
        == "main\nmine\nv1"
    )


def test_a_journal_without_notes_as_the_first_release_wrote_still_undoes(root):
    sh(root, "git pack-refs --all")
    start = sh(root, STATE)
    journal = agent(root, "echo x > a; git add a", "git commit -qm x", "git checkout -qb fix")
    file = next(root.parent.glob(f"state/**/{journal.id}.jsonl"))
    records = [json.loads(line) for line in file.read_text().splitlines()]
    for record in records:
        record.pop("git", None)
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    journal.revert()
    assert sh(root, STATE) == start
