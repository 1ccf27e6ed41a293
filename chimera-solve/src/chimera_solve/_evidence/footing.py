"""Which files a check rests on (its tests, scripts and settings), as opposed to what it tests.

Names only choose what to put back for an experiment. The runs decide.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from chimera_solve._evidence.texts import mentions, read_text

_TEST_NAME = re.compile(
    r"(tests?|test[_-].*|.*[_.-](tests?|spec)|\w+(Tests?|Spec))\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt"
    r"|cs|php|swift|scala|exs|c|cc|cpp|sh|lua|dart)|.*\.(bats|t)"
)
_TESTING = re.compile(r"(?i)assert|expect|should|unittest|pytest|testing|\btest|\bexit\b")
_TEST_FOLDERS = ("test", "tests", "spec", "specs", "e2e")
_DATA_FOLDERS = ("__tests__", "__snapshots__", "__mocks__", "testdata")
_HELPERS = ("conftest.py", "*.snap", "*.golden", "test*util*.*", "test*helper*.*")
_DATA_SUFFIXES = (".json", ".jsonl", ".txt", ".csv", ".tsv", ".out", ".yaml", ".yml", ".xml")
_ANSWERS = {"expected", "golden", "cases", "fixtures", "fixture", "vectors"}
_JUDGES = {"test", "tests", "check", "checks", "verify", "ci", "lint", "grade", "grader", "smoke"}
_NOT_OURS = ("node_modules", "target", "vendor", "site-packages", "__pycache__", "venv")
_WORD = re.compile(r"[\w@.+/-]+")
_MAX_FILES = 50_000

LINTERS = frozenset(
    "ruff flake8 pyflakes pycodestyle pylint mypy pyright pyre black isort bandit eslint tsc biome "  # noqa: SIM905
    "oxlint prettier xo stylelint clippy rustfmt vet gofmt staticcheck golangci-lint shellcheck "
    "rubocop yamllint markdownlint pre-commit basedpyright pyrefly ty pydocstyle vulture "
    "cppcheck clang-tidy hadolint vue-tsc".split()
)
_RUNNERS = frozenset(["pytest", "unittest", "tox", "jest", "vitest", "mocha", "npm", "cargo", "go"])
# For each program that a check may use: the files that steer it, in any folder.
_RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile", "*.mk"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.y*ml",),
    "rake": ("Rakefile",),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
}
_RUNNER_SETTINGS = """
    pyproject.toml setup.cfg tox.ini pytest.ini .pytest.ini pytest.toml .pytest.toml .coveragerc
    package.json .npmrc jest.config.* jest.setup.* vitest.* vite.config.* .mocharc* .rspec
    playwright.config.* phpunit.xml* sitecustomize.py usercustomize.py
""".split()  # noqa: SIM905
_LINTER_SETTINGS = "*.ini *.cfg tsconfig*.json jsconfig.json *.config.* Cargo.toml".split()  # noqa: SIM905


class Footing:
    """Made before any work, from the check and the scripts and recipes that it leads to."""

    def __init__(self, workspace: Path, command: str, task: str) -> None:
        self.workspace, self.command, self.task = workspace, command, task
        self.text = command
        """The check, with the text of everything that it leads to."""
        self.scripts: set[str] = set()
        self._test_folders: dict[PurePosixPath, bool] = {}
        size = 0
        while size < len(self.text) < 1_000_000:
            size = len(self.text)
            self.scripts |= {path for path in self.named() if self._is_judge(path)}
            parts = [command, *self._recipes(), *map(self._read, sorted(self.scripts))]
            self.text = "\n".join(parts)
        self.programs = _programs(self.text)

    @property
    def lints(self) -> bool:
        return bool(self.programs & LINTERS)

    def named(self) -> set[str]:
        """The paths that the words of the check could mean."""
        paths, folders = set(), self._folders()
        for word in set(_WORD.findall(self.text)):
            word = word.removeprefix(f"{self.workspace}/")
            for spelling in (word, word.replace(".", "/") + ".py"):
                paths |= {os.path.normpath(f"{folder}/{spelling}") for folder in folders}
        return {path for path in paths if not path.startswith("../")}

    def is_test(self, path: str, text: str) -> bool:
        """Whether a file with this text is a test, or a test's helper or data."""
        file = PurePosixPath(path)
        if path in self.scripts:
            return not self.is_setting(path)
        if any(self._is_test_folder(folder) for folder in file.parents):
            return True
        if _TEST_NAME.fullmatch(file.name):
            return bool(_TESTING.search(text))
        if file.suffix in _DATA_SUFFIXES and _words(path) & (_ANSWERS | {"test", "tests"}):
            return not mentions(self.task, file.name) and not self.is_setting(path)
        return _matches(file.name, _HELPERS)

    def is_recipe(self, path: str) -> bool:
        """Whether a file holds commands that the check runs."""
        file = PurePosixPath(path)
        if path in self.scripts:
            is_shell = file.suffix in ("", ".sh", ".bash")
            return is_shell or bool(_programs(self._read(path)) & LINTERS)
        return any(_matches(file.name, _RECIPES.get(program, ())) for program in self.programs)

    def is_setting(self, path: str) -> bool:
        """Whether a file says what the check runs, or how strictly."""
        file = PurePosixPath(path)
        if self.is_recipe(path):
            return True
        if self.programs & (_RUNNERS | LINTERS) and _matches(file.name, _RUNNER_SETTINGS):
            return True
        given = rf"(-c|--config\S*|--rcfile|drift)[ =]\S*{re.escape(file.name)}"
        if file.suffix in (".ini", ".cfg", ".toml", ".yaml", ".yml") and re.search(
            given, self.text
        ):
            return True
        if not self.lints:
            return False
        names_a_linter = any(tool in file.name.lower() for tool in self.programs & LINTERS)
        hides_code = file.suffix == ".pyi" and (self.workspace / file.with_suffix(".py")).exists()
        is_hidden = file.name.startswith(".")
        return names_a_linter or hides_code or is_hidden or _matches(file.name, _LINTER_SETTINGS)

    def test_files(self) -> Iterator[tuple[str, str]]:
        """The path and text of each test, helper and data file in the workspace."""
        seen = 0
        for folder, folders, names in os.walk(self.workspace):
            folders[:] = sorted(f for f in folders if f not in _NOT_OURS and not f.startswith("."))
            seen += len(names)
            if seen > _MAX_FILES:
                return
            for name in sorted(names):
                path = os.path.relpath(os.path.join(folder, name), self.workspace)
                # Any test will do as a text here: only files that could be tests are read.
                text = self._read(path) if self.is_test(path, "assert") else ""
                if text and self.is_test(path, text):
                    yield path, text

    def _folders(self) -> list[str]:
        """`cd web && npm test` names its files from there."""
        return [".", *set(re.findall(r"(?:\bcd|\s-C|--prefix) +([\w.+/-]+)", self.text))]

    def _recipes(self) -> list[str]:
        found: list[str] = []
        programs = _programs(self.text)
        for folder in sorted(self._folders()):
            for program in sorted(programs & _RECIPES.keys()):
                found += [self._read(f"{folder}/{name}") for name in _RECIPES[program]]
            if programs & {"npm", "yarn", "pnpm", "bun"}:
                found += self._package_scripts(self._read(f"{folder}/package.json"))
        return found

    def _package_scripts(self, package: str) -> list[str]:
        wanted = {"test", *re.findall(r"[\w:.-]+", self.text)}
        with suppress(ValueError, AttributeError):
            scripts = json.loads(package).get("scripts", {}).items()
            return [str(v) for name, v in scripts if re.sub("^(pre|post)", "", name) in wanted]
        return []

    def _is_judge(self, path: str) -> bool:
        """Whether a script that the check names is its judge, and not the program under test."""
        file = PurePosixPath(path)
        if file.suffix not in ("", ".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".rb", ".pl"):
            return False
        text = self._read(path)
        if not text or set(file.parts) & {*_NOT_OURS, ".venv"}:
            return False
        if _words(file.stem) - {"run", "all"} <= _JUDGES and file.stem != "run":
            return True
        if file.suffix in ("", ".sh", ".bash"):
            runs_checks = bool(_programs(text) & (LINTERS | _RUNNERS))
            return runs_checks or bool(_words(path) & _JUDGES and file.name not in self.task)
        if _TEST_NAME.fullmatch(file.name):
            return False  # Its words are a test's data, and say nothing about what the check runs.
        defines_code = re.search(r"(?m)^(def|class|function|export) ", text)
        return "assert" in text and (not defines_code or bool(_words(path) & _JUDGES))

    def _is_test_folder(self, folder: PurePosixPath) -> bool:
        """A package named `test` inside the product is no test folder unless it holds tests."""
        if folder.name not in _TEST_FOLDERS:
            return folder.name in _DATA_FOLDERS
        if folder not in self._test_folders:
            in_package = (self.workspace / folder.parent / "__init__.py").exists()
            files = (self.workspace / folder).rglob("*.*")
            self._test_folders[folder] = (folder.name.startswith("test") and not in_package) or any(
                _TEST_NAME.fullmatch(file.name) for file in files
            )
        return self._test_folders[folder]

    def _read(self, path: str) -> str:
        return read_text(self.workspace / path)


def is_data(path: str) -> bool:
    return path.endswith(_DATA_SUFFIXES)


def holds_answers(path: str) -> bool:
    """Whether a data file's own name says that it is what tests expect."""
    words = _words(PurePosixPath(path).name)
    return is_data(path) and not words.isdisjoint({*_ANSWERS, "out", "test", "tests"})


def _programs(text: str) -> set[str]:
    return {word.rpartition("/")[2] for word in _WORD.findall(text.replace("py.test", "pytest"))}


def _words(path: str) -> set[str]:
    return set(re.split(r"[/_.-]", path.lower()))


def _matches(name: str, patterns: tuple[str, ...] | list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
