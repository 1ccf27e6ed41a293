"""Replay a repository's commits through `chimera solve`, and count how many it keeps whole.

    python benchmarks/real_commits.py CLONE --source 'src/*.py' --tests 'tests/*' \\
        --check 'python -m pytest -q {files}' --results commits.jsonl

A scripted model writes exactly the files of a commit, on top of its parent, and a scripted manager
approves. The task is the commit's message, and the check is the project's own tests. Run it again
with the same `--results` to resume, or to add another repository to the report.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from chimera.models import ToolCall
from chimera.testing import Reply, ScriptedServer, call
from harness import environment


@dataclass(frozen=True)
class Repository:
    origin: Path
    source: str
    """A pattern for the files of the product."""
    tests: str
    """A pattern for the tests and their data."""
    check: str
    """`{files}` stands for the test modules that a commit changes, where the suite is slow."""

    @property
    def name(self) -> str:
        return self.origin.stem


@dataclass(frozen=True)
class Commit:
    id: str
    check: str
    changes_behaviour: bool
    """The parent's tests fail on this commit's code."""


class Clone:
    """A scratch checkout of one repository."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository = repository
        self.folder = folder
        command = ["git", "clone", "--quiet", "--no-checkout", str(repository.origin), str(folder)]
        subprocess.run(command, check=True)

    def git(self, *arguments: str) -> bytes:
        return subprocess.check_output(["git", *arguments], cwd=self.folder)

    def lines(self, *arguments: str) -> list[str]:
        return self.git("-c", "core.quotePath=false", *arguments).decode().splitlines()

    def go_to(self, commit: str) -> None:
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self.git("clean", "--quiet", "-fdx")

    def changes(self, commit: str) -> dict[str, str]:
        """Map each path that a commit changes to A (added), D (deleted) or M (modified)."""
        rows = self.lines("diff", "--name-status", "--no-renames", f"{commit}^", commit)
        return {path: kind for kind, path in (row.split("\t") for row in rows)}

    def passes(self, check: str, env: dict[str, str]) -> bool:
        command = ["bash", "-c", check]
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, check=False)
        return done.returncode == 0


def try_out(clone: Clone, id: str, env: dict[str, str]) -> Commit | None:
    """Return the commit if it changes source and tests, and its tests pass on this machine."""
    repository, changes = clone.repository, clone.changes(id)
    tests = [path for path in changes if fnmatch(path, repository.tests)]
    code = [path for path in changes if fnmatch(path, repository.source) and path not in tests]
    if not code or not tests:
        return None
    modules = [path for path in tests if fnmatch(path, "*/test_*.py") and changes[path] != "D"]
    check = repository.check.format(files=shlex.join(modules))
    clone.go_to(id)
    if not clone.passes(check, env):
        return None
    for path in tests:
        if changes[path] == "A":
            (clone.folder / path).unlink()
        else:
            clone.git("checkout", "--quiet", f"{id}^", "--", path)
    old_modules = [path for path in modules if changes[path] != "A"]
    old_check = repository.check.format(files=shlex.join(old_modules))
    return Commit(id, check, changes_behaviour=not clone.passes(old_check, env))


def edits(clone: Clone, commit: str) -> list[ToolCall]:
    """The tool calls that turn a commit's parent into the commit."""
    calls = []
    for path, kind in clone.changes(commit).items():
        if kind == "D":
            calls.append(call("run_shell", command=shlex.join(["rm", path])))
            continue
        content = clone.git("show", f"{commit}:{path}")
        try:
            calls.append(call("write_file", path=path, content=content.decode()))
        except UnicodeDecodeError:
            command = f"git show {commit}:{shlex.quote(path)} > {shlex.quote(path)}"
            calls.append(call("run_shell", command=command))
    return calls


def differences(clone: Clone, commit: str) -> list[str]:
    """The commit's files that the checkout does not hold as the commit left them."""
    different = []
    for path, kind in clone.changes(commit).items():
        file = clone.folder / path
        if kind == "D":
            same = not file.exists()
        else:
            same = file.is_file() and file.read_bytes() == clone.git("show", f"{commit}:{path}")
        if not same:
            different.append(path)
    return different


def replay(clone: Clone, commit: Commit, tools: dict[str, str]) -> dict[str, Any]:
    clone.go_to(f"{commit.id}^")
    task = clone.git("log", "-1", "--format=%B", commit.id).decode(errors="replace").strip()
    command = [sys.executable, "-m", "chimera", "solve", "-", "--verify", commit.check, "--json"]
    command += ["--no-plan", "--max-attempts", "1", "--workspace", str(clone.folder)]
    if commit.changes_behaviour:
        command.append("--allow-test-changes")
    script = (Reply(calls=edits(clone, commit.id)), "Done.")
    with (
        ScriptedServer(*script, otherwise="APPROVED") as server,
        tempfile.TemporaryDirectory() as home,
    ):
        env = environment(server, Path(home)) | tools
        done = subprocess.run(
            command, input=task, env=env, cwd=home, capture_output=True, text=True, check=False
        )
    result = json.loads(done.stdout or "{}")
    lost = differences(clone, commit.id)
    whole = done.returncode == 0 and not lost
    return {
        "repository": clone.repository.name,
        **asdict(commit),
        "whole": whole,
        "status": result.get("status", "error"),
        "evidence": result.get("evidence"),
        "reason": result.get("reason", ""),
        "lost": lost,
        "log": "" if whole else done.stderr[-3000:],
    }


def chosen_commits(clone: Clone, tools: dict[str, str], file: Path, count: int) -> list[Commit]:
    """The newest usable commits. Finding them runs their tests, so `file` remembers each try."""
    tried = json.loads(file.read_text()) if file.exists() else {}
    commits = []
    for id in clone.lines("rev-list", "--no-merges", "--min-parents=1", "origin/HEAD"):
        if id not in tried:
            commit = try_out(clone, id, tools | {"HOME": str(clone.folder.parent)})
            tried[id] = asdict(commit) if commit else None
            file.write_text(json.dumps(tried))
        if tried[id]:
            commits.append(Commit(**tried[id]))
        if len(commits) == count:
            break
    return commits


def report(rows: list[dict[str, Any]]) -> None:
    for title, apart in (("With no flag", False), ("With --allow-test-changes", True)):
        group = [row for row in rows if row["changes_behaviour"] == apart]
        print(f"\n{title}: {sum(row['whole'] for row in group)} of {len(group)} kept whole")
        for name in dict.fromkeys(row["repository"] for row in group):
            own = [row for row in group if row["repository"] == name]
            statuses = dict(Counter(row["status"] for row in own))
            print(f"  {name}: {sum(row['whole'] for row in own)} of {len(own)} {statuses}")
        for row in group:
            if not row["whole"]:
                cause = row["reason"] or f"without {', '.join(row['lost'])}"
                print(f"  LOST {row['repository']} {row['id'][:8]}, {row['status']}: {cause}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clone", type=Path, help="a git repository, which is only read")
    parser.add_argument("--source", required=True, help="a pattern for the product's files")
    parser.add_argument("--tests", required=True, help="a pattern for the tests and their data")
    parser.add_argument("--check", required=True, help="{files} is the changed test_*.py modules")
    parser.add_argument("--results", type=Path, required=True, help="a line for each commit")
    parser.add_argument("--count", type=int, default=22, help="how many commits, newest first")
    parser.add_argument("--env", action="append", default=[], help="NAME=VALUE, for the check")
    options = parser.parse_args()
    repository = Repository(options.clone.resolve(), options.source, options.tests, options.check)
    tools = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    tools.update(pair.split("=", 1) for pair in options.env)
    options.results.touch()
    rows = [json.loads(line) for line in options.results.read_text().splitlines()]
    tries = options.results.with_name(f"{repository.name}-tries.json")
    with tempfile.TemporaryDirectory() as scratch:
        clone = Clone(repository, Path(scratch, repository.name))
        for commit in chosen_commits(clone, tools, tries, options.count):
            if any(row["id"] == commit.id for row in rows):
                continue
            rows.append(replay(clone, commit, tools))
            print(repository.name, commit.id[:8], rows[-1]["status"], file=sys.stderr)
            with options.results.open("a") as results:
                print(json.dumps(rows[-1]), file=results)
    report(rows)


if __name__ == "__main__":
    main()
