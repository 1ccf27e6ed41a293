"""Asking test runners for their own reports, and reading them test by test."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

from chimera_solve._evidence.records import State, TestResult

_MAX_REPORT_BYTES = 100_000_000
_MAX_TRACE = 4000
_MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
_STATES: dict[str, State] = {
    **dict.fromkeys(["passed", "ok", "PASS", "✔"], "passed"),
    **dict.fromkeys(["failed", "not ok", "FAIL", "FAILED", "✖"], "failed"),
}
# pytest spells the escape character as #x1B in XML.
_COLOUR = re.compile(r"(?:\x1b|#x1B)\[[0-9;]*m")
_TAP = re.compile(r"( *)(ok|not ok) \d+(?: -)? (.*?)( # (?i:skip|todo).*)?")
_NODE = re.compile(r"( *)([✔✖﹣⚠]) (.*) \([\d.]+m?s\)( # .*)?")
_GO = re.compile(r" *--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)")
_GO_PACKAGE = re.compile(r"(?:ok|FAIL) *\t(\S+).*")
_CARGO = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored).*")
_CARGO_TARGET = re.compile(r" +(?:Running (?:unittests )?|Doc-tests )(\S+).*")
_NOISE = re.compile(
    r"^(?:-* ?generated xml file: |(?:Test results|JSON report) written to).*chimera-check-.*\n?",
    re.M,
)
_GO_NOISE = re.compile(r"^(?:=== (?:RUN|PAUSE|CONT|NAME) | *--- PASS: ).*\n", re.M)


def request(folder: Path, command: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that make runners, at any depth of a check, report into `folder`."""
    site = folder / "site"
    shutil.copytree(Path(__file__).with_name("injected"), site)
    added = {
        "NODE_OPTIONS": f"--require {json.dumps(str(site / 'node_reports.cjs'))}",
        "GOFLAGS": "-test.v=true",
    }
    if "no:junitxml" not in command:
        # pytest expands the variable, which sitecustomize.py sets for each process.
        report = folder / "pytest-$CHIMERA_PROCESS.xml"
        added["PYTEST_ADDOPTS"] = shlex.quote(f"--junitxml={report}")
    variables = {name: f"{environ.get(name, '')} {text}".strip() for name, text in added.items()}
    python_path = os.pathsep.join(filter(None, [str(site), environ.get("PYTHONPATH")]))
    return variables | {"PYTHONPATH": python_path, "CHIMERA_REPORTS": str(folder)}


def keeping_python_path(command: str) -> str:
    """Keep our folder on a PYTHONPATH that the command sets for itself."""
    return re.sub(r"(^|[;&|] *|export )PYTHONPATH=", r'\g<0>"$CHIMERA_REPORTS/site":', command)


def read(folder: Path, output: str, workspace: Path) -> list[list[TestResult]]:
    """Return the tests of each report in `folder` and in `output`, oldest report first."""
    reports = [_from_file(file, workspace) for file in written(folder, "*-*.*")]
    lines = _COLOUR.sub("", output).replace(f"{workspace}/", "").splitlines()
    reports += [list(_nested(lines)), list(_go(lines)), list(_cargo(lines))]
    return [report for report in reports if report]


def written(folder: Path, pattern: str) -> list[Path]:
    """The plain files that a check left in `folder`, oldest first."""
    files = [file for file in folder.glob(pattern) if file.is_file() and not file.is_symlink()]
    files = [file for file in files if file.stat().st_size < _MAX_REPORT_BYTES]
    return sorted(files, key=lambda file: file.stat().st_mtime_ns)


def without_noise(output: str) -> str:
    """The output without the lines that only our request for reports caused."""
    return _GO_NOISE.sub("", _NOISE.sub("", output))


def _from_file(file: Path, workspace: Path) -> list[TestResult]:
    readers = {"pytest": _junit, "unittest": _unittest, "jest": _jest}
    reader = readers.get(file.name.partition("-")[0])
    if reader is None:
        return []
    try:
        return list(reader(file.read_text("utf-8", "replace").replace(f"{workspace}/", "")))
    except (*_MALFORMED, ElementTree.ParseError):
        return []  # The code under test may have written anything here.


def _junit(text: str) -> Iterator[TestResult]:
    for case in ElementTree.fromstring(text).iter("testcase"):
        group, name = case.get("classname", ""), case.get("name", "")
        faults = [child for child in case if child.tag in ("failure", "error")]
        state: State = "passed"
        if faults:
            state = "failed"
        elif case.find("skipped") is not None:
            state = "skipped"
        trace = "\n".join(fault.text or fault.get("message", "") for fault in faults)
        full = "::".join(filter(None, [group, name]))
        if full:
            yield TestResult(full, state, _cut(trace), name.partition("[")[0], stand_in=not group)


def _unittest(text: str) -> Iterator[TestResult]:
    for name, (state, trace) in json.loads(text).items():
        stand_in = name.startswith("unittest.loader.") or " (" in name
        title = name.rpartition(".")[2]
        yield TestResult(name, _STATES.get(state, "skipped"), _cut(trace), title, stand_in)


def _jest(text: str) -> Iterator[TestResult]:
    """vitest writes the same format."""
    for file in json.loads(text)["testResults"]:
        if not file["assertionResults"] and file["status"] == "failed":
            yield TestResult(str(file["name"]), "failed", _cut(file["message"]), stand_in=True)
        for test in file["assertionResults"]:
            name = " > ".join(filter(None, [file["name"], *test["ancestorTitles"], test["title"]]))
            trace = _cut("\n".join(test.get("failureMessages") or []))
            state = _STATES.get(test["status"], "skipped")
            yield TestResult(name, state, trace, str(test["title"]))


def _nested(lines: list[str]) -> Iterator[TestResult]:
    """TAP, and the listing of `node --test`. In both, a group's result follows its members'."""
    if "✖ failing tests:" in lines:
        lines = lines[: lines.index("✖ failing tests:")]
    groups: list[tuple[int, str]] = []
    found = []
    for number in reversed(range(len(lines))):
        match = _TAP.fullmatch(lines[number]) or _NODE.fullmatch(lines[number])
        if not match:
            continue
        indent, title = len(match[1]), match[3].replace("\\#", "#")
        groups = [group for group in groups if group[0] < indent]
        name = " > ".join([*(group[1] for group in groups), title])
        groups.append((indent, title))
        state = "skipped" if match[4] else _STATES.get(match[2], "skipped")
        trace = _indented(lines, number, indent) if state == "failed" else ""
        # Node counts a file that ran no test, or ended early, as one test.
        stand_in = bool(re.fullmatch(r"\S+\.[cm]?[jt]s", title))
        found.append(TestResult(name, state, trace, title, stand_in))
    yield from reversed(found)


def _indented(lines: list[str], number: int, indent: int) -> str:
    block = []
    for line in lines[number + 1 : number + 60]:
        if line and not line.startswith(" " * (indent + 1)):
            break
        block.append(line)
    return _cut("\n".join(block))


def _go(lines: list[str]) -> Iterator[TestResult]:
    """Go names a package after its tests, and prints a test's messages after `=== RUN`."""
    results: list[tuple[str, str]] = []
    printed: dict[str, list[str]] = {}
    running = ""
    for line in lines:
        if line.startswith("=== "):
            running = line.split()[-1]
        elif result := _GO.fullmatch(line):
            results.append((result[2], result[1]))
        elif package := _GO_PACKAGE.fullmatch(line):
            for name, word in results:
                trace = _cut("\n".join(printed.get(name, []))) if word == "FAIL" else ""
                state = _STATES.get(word, "skipped")
                yield TestResult(f"{package[1]}.{name}", state, trace, name.partition("/")[0])
            results, printed = [], {}
        else:
            printed.setdefault(running, []).append(line)


def _cargo(lines: list[str]) -> Iterator[TestResult]:
    target = ""
    for line in lines:
        if heading := _CARGO_TARGET.fullmatch(line):
            target = heading[1]
        elif result := _CARGO.fullmatch(line):
            trace, header = "", f"---- {result[1]} stdout ----"
            if result[2] == "FAILED" and header in lines:
                rest = "\n".join(lines[lines.index(header) + 1 :][:60]).strip()
                trace = _cut(rest.partition("\n\n")[0])
            # The name of an example in the docs holds its line, which any edit moves.
            name = re.sub(r" \(line \d+\)", "", result[1])
            state = _STATES.get(result[2], "skipped")
            yield TestResult(f"{target}::{name}".lstrip(":"), state, trace, name.split("::")[-1])


def _cut(trace: str) -> str:
    trace = _COLOUR.sub("", trace)
    if len(trace) <= _MAX_TRACE:
        return trace
    return f"{trace[: _MAX_TRACE // 2]}\n[…]\n{trace[-_MAX_TRACE // 2 :]}"
