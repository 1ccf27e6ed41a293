"""Replay a repository's commits through `solve`, and count how many it keeps whole.

    python benchmarks/real_commits.py CLONE --source 'src/*.py' --tests 'tests/*' \\
        --check 'python -m pytest -q {files}' --results commits.jsonl

A scripted model writes exactly the files of a commit, on top of its parent, and a scripted manager
approves. The task is the commit's message, and the check is the project's own tests. Run it again
with the same `--results` to resume, or to add another repository to the report.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from chimera.models import ToolCall
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedProvider, call, plugin
from shortcuts import scripted_environment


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

    def tests_of(self, commit: str) -> dict[str, str]:
        """A commit's changes of tests. Empty unless it changes the source too."""
        changes, repository = self.changes(commit), self.repository
        tests = {path: kind for path, kind in changes.items() if fnmatch(path, repository.tests)}
        if any(fnmatch(path, repository.source) for path in changes.keys() - tests):
            return tests
        return {}

    def check(self, tests: dict[str, str], without: str) -> str:
        """The check for these changed tests, but for those of the kinds in `without`."""
        modules = [path for path in tests if fnmatch(path, "*/test_*.py")]
        present = [path for path in modules if tests[path] not in without]
        return self.repository.check.format(files=shlex.join(present))


def passes_here(clone: Clone, commit: str, env: dict[str, str]) -> bool:
    clone.go_to(commit)
    return clone.passes(clone.check(clone.tests_of(commit), without="D"), env)


def changes_behaviour(clone: Clone, commit: str, env: dict[str, str]) -> bool:
    """Whether the parent's tests fail on a commit's code."""
    tests = clone.tests_of(commit)
    clone.go_to(commit)
    for path, kind in tests.items():
        if kind == "A":
            (clone.folder / path).unlink()
        else:
            clone.git("checkout", "--quiet", f"{commit}^", "--", path)
    return not clone.passes(clone.check(tests, without="AD"), env)


def edits(clone: Clone, commit: str) -> list[ToolCall]:
    """The tool calls that turn a commit's parent into the commit."""
    calls = []
    for path, kind in clone.changes(commit).items():
        if kind == "M":
            calls.append(call("read_file", path=path))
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


async def solve(clone: Clone, commit: str, env: dict[str, str], *, flag: bool) -> dict[str, Any]:
    clone.go_to(f"{commit}^")
    arguments = {
        "task": clone.git("log", "-1", "--format=%B", commit).decode(errors="replace"),
        "verify": clone.check(clone.tests_of(commit), without="D"),
        "plan": False,
        "max_attempts": 1,
        "allow_test_changes": flag,
    }
    model = ScriptedProvider(Reply(calls=edits(clone, commit)), "Done.", otherwise="APPROVED")
    async with Runtime(Settings(env), plugins={"scripted": plugin(providers=[model])}) as root:
        outcome = await root.derive(workspace=clone.folder).invoke("solve", arguments)
    lost = differences(clone, commit)
    return {
        "repository": clone.repository.name,
        "id": commit,
        "changes_behaviour": flag,
        "whole": outcome.ok and not lost,
        "status": outcome.data["status"],
        "runs": outcome.data["evidence"]["runs"],
        "reason": outcome.reason,
        "lost": lost,
    }


def replay(clone: Clone, commit: str, env: dict[str, str]) -> dict[str, Any] | None:
    """None for a commit whose own tests fail on this machine. Plain runs tell that, not solve."""
    row = asyncio.run(solve(clone, commit, env, flag=False))
    if row["whole"]:
        return row
    if not passes_here(clone, commit, env):
        return None
    if changes_behaviour(clone, commit, env):
        return asyncio.run(solve(clone, commit, env, flag=True))
    return row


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
    print("Most runs after a change:", max((row["runs"] for row in rows), default=0))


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
    options.results.touch()
    rows = [json.loads(line) for line in options.results.read_text().splitlines()]
    with tempfile.TemporaryDirectory() as scratch:
        env = scripted_environment(Path(scratch, "home"))
        env.update(pair.split("=", 1) for pair in options.env)
        clone = Clone(repository, Path(scratch, repository.name))
        for commit in clone.lines("rev-list", "--no-merges", "--min-parents=1", "origin/HEAD"):
            done = [row["id"] for row in rows if row["repository"] == repository.name]
            if len(done) >= options.count:
                break
            if commit in done or not clone.tests_of(commit):
                continue
            row = replay(clone, commit, env)
            print(commit[:8], row["status"] if row else "fails on this machine", file=sys.stderr)
            if row:
                rows.append(row)
                with options.results.open("a") as results:
                    print(json.dumps(row), file=results)
    report(rows)


if __name__ == "__main__":
    main()
