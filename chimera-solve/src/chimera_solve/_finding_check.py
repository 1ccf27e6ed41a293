"""`--verify auto`: the command that a project says runs its tests."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chimera import formats
from chimera.errors import UsageError
from chimera_solve._files import read_text

_RUNS_TESTS = re.compile(
    r"(^|[\s/])(pytest|py\.test|unittest|jest|vitest|mocha|rspec|phpunit|ctest|node --test"
    r"|(npm|pnpm|yarn|bun)( run)? test|(go|cargo|deno|dotnet|mix|mvn|gradlew?|rake|swift) test"
    r"|(make|just|task) (test|tests|check)|\S*/(run[_-]?)?(tests?|check)\.sh)(\s|$)"
)
# An installation that names a test runner, or an example that the reader is to fill in.
_NOT_A_CHECK = re.compile(r"\b(install|add)\b|<\w|\$\{\{| \.\.\.|path/to|::|--watch")
_CODE = re.compile(r"```[^`\n]*\n(.*?)```|`([^`\n]+)`", re.S)
_CI_FILES = (".github/workflows/*.y*ml", ".gitlab-ci.yml", ".circleci/config.yml", ".travis.yml")
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}


@dataclass(frozen=True)
class Found:
    command: str
    source: str
    """The file that it comes from."""


def find_check(workspace: Path, search_path: str) -> Found:
    """Return the first command whose program is on `search_path`, or raise `UsageError`."""
    passed_over = []
    for finder in (_from_notes, _from_ci, _from_python, _from_package, _from_build_files):
        for found in finder(workspace):
            if _can_start(found.command, workspace, search_path):
                return found
            passed_over.append(found)
    if passed_over:
        first = passed_over[0]
        raise UsageError(
            f"{first.source} gives the check `{first.command}`, whose program is not installed. "
            "Install it, or give --verify COMMAND."
        )
    raise UsageError(
        "--verify auto found no check in AGENTS.md, the CI configuration, pyproject.toml, "
        "package.json, a Makefile, Cargo.toml or go.mod. Give --verify COMMAND."
    )


def _can_start(command: str, workspace: Path, search_path: str) -> bool:
    program = next((word for word in command.split() if "=" not in word), "")
    if "/" in program:
        return os.path.isfile(workspace / program)
    return program == "cd" or shutil.which(program, path=search_path) is not None


def _test_commands(script: str) -> Iterator[str]:
    for line in script.replace("\\\n", " ").splitlines():
        command = line.partition(" #")[0].strip().removeprefix("$ ")
        if _RUNS_TESTS.search(command) and not _NOT_A_CHECK.search(command):
            yield command


def _from_notes(workspace: Path) -> Iterator[Found]:
    for block, span in _CODE.findall(read_text(workspace / "AGENTS.md")):
        for command in _test_commands(block or span):
            yield Found(command, "AGENTS.md")


def _from_ci(workspace: Path) -> Iterator[Found]:
    for pattern in _CI_FILES:
        for file in sorted(workspace.glob(pattern)):
            try:
                configuration = formats.parse_yaml(read_text(file), file)
            except UsageError:
                continue  # It is the CI service's to complain about.
            for script in _scripts(configuration):
                for command in _test_commands(script):
                    # The CI service sets variables that are missing here.
                    if "$" not in command:
                        yield Found(command, file.relative_to(workspace).as_posix())


def _scripts(node: Any, is_script: bool = False) -> Iterator[str]:
    """The shell scripts in a CI configuration that run in the repository's own folder."""
    if isinstance(node, str) and is_script:
        yield node
    elif isinstance(node, list):
        for item in node:
            yield from _scripts(item, is_script)
    elif isinstance(node, dict) and "working-directory" not in node:
        for key, value in node.items():
            yield from _scripts(value, key in ("run", "script", "command"))


def _from_python(workspace: Path) -> Iterator[Found]:
    tests = [*workspace.glob("test_*.py"), *workspace.glob("test*/**/test_*.py")]
    names = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
    configured = [name for name in names if "pytest" in read_text(workspace / name)]
    if not configured and not tests:
        return
    source = configured[0] if configured else tests[0].relative_to(workspace).as_posix()
    yield Found(".venv/bin/pytest -q", source)
    yield Found("pytest -q", source)
    if not configured and "unittest" in read_text(tests[0]):
        yield Found("python3 -m unittest", source)


def _from_package(workspace: Path) -> Iterator[Found]:
    package = formats.json_object(read_text(workspace / "package.json"), "scripts")
    scripts = package.get("scripts")
    if not isinstance(scripts, dict) or "test" not in scripts:
        return
    if "no test specified" in str(scripts["test"]):
        return
    for lock_file, manager in _LOCK_FILES.items():
        if (workspace / lock_file).exists():
            yield Found(f"{manager} run test", "package.json")
    yield Found("npm test", "package.json")


def _from_build_files(workspace: Path) -> Iterator[Found]:
    for name in ("GNUmakefile", "makefile", "Makefile"):
        targets = re.findall(r"^([\w-]+) *:(?!=)", read_text(workspace / name), re.M)
        for target in ("test", "tests", "check"):
            if target in targets:
                yield Found(f"make {target}", name)
    if (workspace / "Cargo.toml").is_file():
        yield Found("cargo test", "Cargo.toml")
    if (workspace / "go.mod").is_file():
        yield Found("go test ./...", "go.mod")
