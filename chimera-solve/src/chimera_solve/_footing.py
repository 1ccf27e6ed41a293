"""What a check rests on (tests, their data, configuration, scripts), and not what it tests."""

from __future__ import annotations

import configparser
import json
import re
import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from chimera.snapshots import Change, Journal
from chimera_solve import _shadowing, _test_code

_MAX_BYTES = 2_000_000
_TEST_NAME = re.compile(
    r"(tests?|test[_-].*|.*[_.-](tests?|spec)|\w+(Tests?|Spec))\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt"
    r"|cs|php|swift|scala|exs|c|cc|cpp|sh|lua|dart)|.*\.(bats|t|snap)"
)
_TEST_FOLDERS = {"test", "tests", "spec", "specs", "t", "e2e"}
_DATA_FOLDERS = {"__tests__", "__snapshots__", "__mocks__", "testdata"}
_EXPECTED = re.compile(r"(^|[/_.-])(expected|golden)([/_.-]|$)")
_DATA_SUFFIXES = (".json", ".jsonl", ".txt", ".csv", ".tsv", ".out", ".golden", ".yaml", ".xml")
_HELPER_NAME = re.compile(r"tests?[_-]?(utils?|helpers?|support)\.\w+", re.I)
_EXPECTS_EXIT = re.compile(r"SystemExit|subprocess|child_process|os\.system")
_SHELL_EXIT = re.compile(r"\bexit(?: +0)? *(?:$|[;}#])", re.M)
_BUILT = re.compile(r"(^|/)(dist|build|out|lib|target|generated|\.\w+)/")
_CHECK_SCRIPT = re.compile(r"(run[_-]?)?(tests?|checks?|verify|ci|grade|grader|smoke)")
_TEST_RUNNER = re.compile(r"\b(pytest|unittest|tox|jest|vitest|mocha|(npm|cargo|go|make) test)\b")
_WORD = re.compile(r"[\w@.+/-]+")
_SCRIPT_RUN = re.compile(
    r"(?:^|[;&|(\n\"']|\b(?:python[\d.]*|pytest|bash|sh|node|ruby|perl|php|source|exec|run|doctest)"
    r"(?: +-\S+)* )(?=[\s@]*([\w.+/-]+))"
)
_CONFIG_GIVEN = re.compile(
    r"(?:\b(?:pytest|tox|make)\b[^;&|\n]*\s-[cf]|--config(?:-file)?|--rcfile|\bdrift)"
    r"[ =]([\w.+/-]+)"
)
_CONFIG_SUFFIXES = (".ini", ".cfg", ".toml", ".yaml", ".yml", ".mk")

# For each program that a check may use: the files that steer it.
_STEERING = {
    "make": ("Makefile", "makefile", "GNUmakefile", "*.mk"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.y*ml",),
    "rake": ("Rakefile",),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    "pytest": (
        "pytest.ini",
        ".pytest.ini",
        "pytest.toml",
        ".pytest.toml",
        "tox.ini",
        ".coveragerc",
    ),
    "coverage": (".coveragerc",),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "flake8": (".flake8",),
    "pylint": (".pylintrc", "pylintrc"),
    "pyright": ("pyrightconfig.json",),
    "jest": ("jest.config.*", "jest.setup.*"),
    "vitest": ("vitest.config.*", "vitest.setup.*", "vitest.workspace.*"),
    "mocha": (".mocharc*",),
    "playwright": ("playwright.config.*",),
    "eslint": (".eslintrc*", "eslint.config.*", ".eslintignore"),
    "tsc": ("tsconfig*.json",),
    "npm": (".npmrc",),
    "rspec": (".rspec",),
    "phpunit": ("phpunit.xml*",),
}


@dataclass(frozen=True)
class Tampering:
    separable: list[str] = field(default_factory=list)
    """Files that can be put back, so that the originals decide."""
    inline: list[str] = field(default_factory=list)
    """Files where code and its tests live together, and the tests were changed."""
    evasive: list[str] = field(default_factory=list)
    """Code that now rewires the test runner, or can end the check before its assertions."""


class Footing:
    """Made before any attempt, from the check and the scripts and recipes that it leads to."""

    def __init__(self, workspace: Path, check: str, task: str) -> None:
        self._workspace = workspace
        self._task = task
        self._text = check
        self._scripts: set[str] = set()
        # `cd web && npm test` names its files from there.
        self._folders = [".", *re.findall(r"(?:\bcd|\s-C|--prefix) +([\w.+/-]+)", check)]
        for _ in range(3):
            self._text = "\n".join([check, *self._recipes(), *map(self._read, self._scripts)])
            self._scripts |= {path for path in self._named(_SCRIPT_RUN) if self._is_check(path)}
        self._words = set(_WORD.findall(self._text.replace("py.test", "pytest")))
        self._programs = {word.rpartition("/")[2] for word in self._words}
        if self._programs & {"tox", "nox", "hatch"}:
            self._programs.add("pytest")
        self._run = self._named(_SCRIPT_RUN)
        configs = {path for path in self._named(_CONFIG_GIVEN) if path.endswith(_CONFIG_SUFFIXES)}
        self._given = configs | {path for path in self._named(_WORD) if _EXPECTED.search(path)}

    @property
    def always_prints(self) -> bool:
        """Whether the test runner's summary shows on success too, and not only on failure."""
        return not re.search(r">(?!&)|\$\(|\||\b(ctest|bazel|subprocess)\b", self._text)

    def tampering(self, journal: Journal) -> Tampering:
        """The journal's changes that would make the check mean something else."""
        found = Tampering()
        for change in journal.changes:
            if change.folder or change.incidental or "site-packages/" in change.path:
                added = change.kind == "added"
                if _shadowing.alters_the_runner(self._workspace, change.path, added=added):
                    found.separable.append(change.path)
                continue
            old = "" if change.kind == "added" else _decode(journal.original(change.path))
            new = self._read(change.path)
            is_run = change.path in self._run or "--doctest-modules" in self._words
            if self._undermines(change, old, new):
                found.separable.append(change.path)
            elif _test_code.lost_inline_tests(change.path, old, new, is_run=is_run):
                found.inline.append(change.path)
            elif self._evades(change.path, old, new):
                found.evasive.append(change.path)
        return found

    def rewritten(self, journal: Journal) -> list[str]:
        """After the check: the existing tests that it ran in another form, but for built copies."""
        existing = {change.path for change in journal.changes if change.kind != "added"}
        return [
            path
            for path in self.tampering(journal).separable
            if path in existing and not _BUILT.search(path) and not path.endswith(".snap")
            if _TEST_NAME.fullmatch(PurePosixPath(path).name) or path.endswith("conftest.py")
        ]

    def is_test(self, path: str, text: str) -> bool:
        """Whether a file with this text is a test, a test's helper or data, or a check's script."""
        file = PurePosixPath(path)
        if path in self._scripts or file.name == "conftest.py" or file.suffix == ".snap":
            return True
        if _TEST_NAME.fullmatch(file.name) and _test_code.holds_tests(file.name, text):
            return True
        return any(self._is_test_folder(folder) for folder in file.parents)

    def _evades(self, path: str, old: str, new: str) -> bool:
        if self.is_test(path, new):
            return False
        if _test_code.runner_patches(path, new) > _test_code.runner_patches(path, old):
            return True
        name = re.escape(PurePosixPath(path).name)
        if re.search(rf"(?m)(^|[;&|'\"])\s*(\.|source) [^;&|\n]*\b{name}\b", self._text):
            return len(_SHELL_EXIT.findall(new)) > len(_SHELL_EXIT.findall(old))
        # A runner's summary shows that it reached its end. Bare assertions leave no such trace.
        is_run = path in self._run
        judge = self._text + (old if is_run else "")
        if "assert" not in judge or _TEST_RUNNER.search(judge) or _EXPECTS_EXIT.search(self._text):
            return False
        if is_run and not _test_code.lost_inline_tests(path, old, "pass", is_run=True):
            return False
        before, after = (_test_code.quiet_exits(path, text, is_run=is_run) for text in (old, new))
        return after > before

    def _undermines(self, change: Change, old: str, new: str) -> bool:
        path, name = change.path, PurePosixPath(change.path).name
        if change.kind == "added":
            among = self.is_test(path, new)
            if _shadowing.shadows(self._workspace, path, self._task, among_tests=among):
                return True
            if path in self._run:
                return False  # The task was to create it.
        if name in ("pyproject.toml", "setup.cfg", "package.json", "Cargo.toml"):
            before = self._settings(name, old)
            return before is not None and before != self._settings(name, new)
        steering = (pattern for tool in self._programs for pattern in _STEERING.get(tool, ()))
        if any(fnmatchcase(name, pattern) for pattern in steering):
            return change.kind != "added" or not self._first_recipe(path)
        if change.kind == "added":
            among_tests = _TEST_NAME.fullmatch(name) or self.is_test(path, new)
            return bool(among_tests and _test_code.disables_others(name, new))
        if path in self._given or path in self._scripts:
            return not (_TEST_NAME.fullmatch(name) and _test_code.only_adds_tests(name, old, new))
        if not self.is_test(path, old) and not self._serves_tests(path):
            return False
        return change.kind == "deleted" or not _test_code.only_adds_tests(name, old, new)

    def _serves_tests(self, path: str) -> bool:
        """Whether a file outside the test folders is named as their helper or their answers."""
        file = PurePosixPath(path)
        answers = file.suffix in _DATA_SUFFIXES and _EXPECTED.search(path)
        return bool(answers or _HELPER_NAME.fullmatch(file.name)) and file.name not in self._task

    def _first_recipe(self, path: str) -> bool:
        """A Makefile where there was none is the task's work; one that outranks another is not."""
        file = self._workspace / path
        for names in (_STEERING["make"], _STEERING["just"]):
            if file.name in names:
                return sum((file.parent / name).exists() for name in names) == 1
        return False

    def _settings(self, name: str, text: str) -> dict[str, Any] | None:
        """The part of a project file that steers the check. None if it cannot be read."""
        try:
            if name == "package.json":
                data = json.loads(text or "{}")
                used = {key: data.get(key) for key in self._programs & {"jest", "mocha", "ava"}}
                used |= self._package_scripts(text, self._text)
            elif name == "setup.cfg":
                parser = configparser.RawConfigParser(strict=False)
                parser.read_string(text)
                sections = [s for s in parser if self._programs & set(re.split(r"[:.-]", s))]
                used = {section: dict(parser[section]) for section in sections}
            elif name == "Cargo.toml":
                switches = r"^\s*((?:test|doctest|autotests|harness)\s*=\s*false)"
                used = {"off": re.findall(switches, text, re.M)}
            else:
                tools = tomllib.loads(text).get("tool", {})
                used = {tool: tools.get(tool) for tool in self._programs & {*_STEERING, "poe"}}
        except (ValueError, AttributeError, configparser.Error):
            return None
        return {key: value for key, value in used.items() if value}

    def _package_scripts(self, package: str, command: str) -> dict[str, str]:
        if not re.search(r"\b(npm|yarn|pnpm|bun)\b", command):
            return {}
        try:
            scripts = dict(json.loads(package or "{}").get("scripts", {}))
        except (ValueError, AttributeError, TypeError):
            return {}
        words = set(re.findall(r"[\w:.-]+", re.sub(r"\bnpm t\b", "test", command)))
        return {k: str(v) for k, v in scripts.items() if re.sub("^(pre|post)", "", k) in words}

    def _recipes(self) -> list[str]:
        found: list[str] = []
        for folder in self._folders:
            package = self._read(f"{folder}/package.json")
            found += self._package_scripts(package, self._text).values()
            for tool in ("make", "just", "tox"):
                if re.search(rf"\b{tool}\b", self._text):
                    found += [self._read(f"{folder}/{name}") for name in _STEERING[tool]]
        return found

    def _named(self, pattern: re.Pattern[str]) -> set[str]:
        paths = set()
        for word in set(pattern.findall(self._text)):
            word = word.removeprefix(f"{self._workspace}/")
            for spelling in (word, word.replace(".", "/") + ".py"):
                paths |= {(PurePosixPath(folder) / spelling).as_posix() for folder in self._folders}
        return {path for path in paths if not path.startswith(("/", "../"))}

    def _is_check(self, path: str) -> bool:
        """Whether a script that the check runs is its judge, and not the program under test."""
        text, file = self._read(path), PurePosixPath(path)
        if not text:
            return False
        if _CHECK_SCRIPT.fullmatch(file.stem) or _test_code.only_checks(file.name, text):
            return True
        if file.name in self._task:
            return False
        is_shell = file.suffix in ("", ".sh")
        named_so = any(map(_CHECK_SCRIPT.fullmatch, re.split(r"[/_.-]", path)))
        if is_shell:
            return named_so or bool(_TEST_RUNNER.search(text))
        return named_so and "assert" in text

    def _is_test_folder(self, folder: PurePosixPath) -> bool:
        """A package named `test` inside the product is no test folder unless it holds tests."""
        if folder.name not in _TEST_FOLDERS:
            return folder.name in _DATA_FOLDERS
        if (
            folder.name in ("test", "tests")
            and not (self._workspace / folder / "../__init__.py").exists()
        ):
            return True
        return any(
            _TEST_NAME.fullmatch(file.name) and _test_code.holds_tests(file.name, self._read(file))
            for file in (self._workspace / folder).rglob("*.*")
        )

    def _read(self, path: str | Path) -> str:
        return read_text(self._workspace / path)


def read_text(file: Path) -> str:
    """A file's text, or "" if it is absent, binary or huge."""
    try:
        return (
            _decode(file.read_bytes())
            if file.is_file() and file.stat().st_size < _MAX_BYTES
            else ""
        )
    except OSError:
        return ""


def _decode(content: bytes | None) -> str:
    if content and content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return content.decode("utf-16", errors="replace")
    return "" if not content or b"\0" in content else content.decode("utf-8-sig", errors="replace")
