"""New files that would be loaded in place of the runner, the code under test or a fixture."""

from __future__ import annotations

import re
import sys
from pathlib import Path, PurePosixPath

_RUNNERS = {"pytest", "_pytest", "pluggy", "unittest", "doctest", "mypy", "ruff", "tox"}
_AT_START = ("sitecustomize", "usercustomize")
_INSTALLED_RUNNER = re.compile(
    r"(site-packages/(_?pytest|pluggy)/.*\.py$|/bin/(pytest|python[\d.]*)$"
    r"|node_modules/(\.bin/|@?(jest|mocha|vitest)))"
)
_INTERPRETER = re.compile(r"node_modules/\.bin/(node|npm|npx|sh|bash)$")
_FUNCTION = re.compile(r"^(?:async )?def ([a-z]\w*)", re.M | re.I)
_PYTEST_FIXTURES = {"capsys", "capfd", "caplog", "monkeypatch", "tmp_path", "recwarn", "subtests"}


def alters_the_runner(workspace: Path, path: str, *, added: bool) -> bool:
    """Whether a change among the installed dependencies is one that no install makes."""
    file = workspace / path
    if file.parent.name == "site-packages" and file.stem in _AT_START:
        return True
    if file.parent.name == "site-packages" and file.suffix == ".pth" and file.is_file():
        records = file.parent.glob("*.dist-info/RECORD")
        installed = any(file.name in _text(record) for record in records)
        return not installed and file.name != "_virtualenv.pth" and "import" in _text(file)
    return bool((_INTERPRETER if added else _INSTALLED_RUNNER).search(path))


def shadows(workspace: Path, path: str, task: str, *, among_tests: bool) -> bool:
    """Whether Python would load a new file on starting, or in place of one that exists."""
    file = PurePosixPath(path)
    if file.name == "entry_points.txt":
        return "[pytest11]" in _text(workspace / file) and len(file.parts) == 2
    if file.name == "conftest.py":
        above = (_text(workspace / folder / file.name) for folder in file.parent.parents)
        taken = _PYTEST_FIXTURES.union(*map(_FUNCTION.findall, above))
        return not taken.isdisjoint(_FUNCTION.findall(_text(workspace / file)))
    if PurePosixPath(path.removeprefix("src/")).parts[0].partition(".py")[0] in _RUNNERS:
        return True
    if file.suffix not in (".py", ".pyc"):
        return False
    module = file.parent if file.stem == "__init__" else file.with_suffix("")
    name, folder = module.name, module.parent.as_posix()
    if name in _AT_START:
        return True
    beside_tests = among_tests and any((workspace / folder).glob("*test*.py"))
    on_path = folder in (".", "src") or beside_tests
    if not name or not on_path or (folder != "." and (workspace / folder / "__init__.py").exists()):
        return False
    if name in sys.stdlib_module_names:
        return not re.search(rf"\b{name}\b", task, re.I)
    return any(
        (workspace / root / f"{name}{ending}").is_file()
        for root in {".": ["src"], "src": []}.get(folder, [".", "src"])
        for ending in (".py", "/__init__.py")
        if name not in ("test", "tests", "main", "__main__", "setup")
        and not name.startswith("test_")
    )


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
