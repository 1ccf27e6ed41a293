"""Running a shell command as a check, and reading whether it really passed."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import blocking, governed, shell
from chimera.errors import UsageError
from chimera_solve import _options, _tally
from chimera_solve._evidence import pipes, reports
from chimera_solve._evidence.records import Run, TestResult

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.shell import ShellResult

_READ_CHARS, _KEPT_CHARS = 4_000_000, 60_000
_NOT_FOUND = re.compile(r"^(?:\S*/)?(?:bash|sh): (?:line )?(?:\d+: )?([^/\s]+): .*not found$", re.M)
_NO_RUNNER = re.compile(r"^\S*python[\d.]*: No module named (pytest|mypy|ruff|tox|coverage)$", re.M)
_BAD_SYNTAX = re.compile(r"^(?:\S*/)?bash: -c: line \d+: (.*)", re.M)
_PROGRAM = re.compile(r"[\w+-][\w.+-]*|/[\w./+-]+")
# With any of these, only running the command tells which programs it can reach.
_DYNAMIC = re.compile(r"PATH|[<$`({\n]|(^|[;&|] *)\. |\b(source|eval|alias|install|case)\b|\|\|")
_SHELL_WORDS = set(
    "cd exit export set unset test true false echo printf if then else elif fi for while until do "  # noqa: SIM905
    "done time exec command builtin type trap ulimit umask wait read pushd popd shopt pwd kill "
    "local declare let hash return break continue".split()
)


async def run_command(
    runtime: Runtime, command: str, *, by_owner: bool, watch: Mapping[str, Any] | None = None
) -> Run:
    """Run `command` in the sandbox. Raises `UsageError` if no change of the code could help.

    `watch` names the new code and the tests for `injected/chimera_neighbours.py`.
    """
    for program in _programs(command):
        if _is_absent(runtime, program):
            raise _absent(program)
    with shell.scratch("check") as folder:
        env = reports.request(folder, command, {**runtime.settings.environ, **runtime.shell_env})
        if watch:
            (folder / "site/watch.json").write_text(json.dumps(watch), encoding="utf-8")
        # No run finds the temporary files of another.
        (folder / "tmp").mkdir()
        env |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(folder / "tmp"))
        # Python trusts bytecode whose source has the same size and second, as a quick fix may.
        env["PYTHONDONTWRITEBYTECODE"] = "1"
        result = await governed.run(
            runtime,
            command,
            name="verify",
            by_owner=by_owner,
            timeout=runtime.settings[_options.VERIFY_TIMEOUT],
            env=env,
            limit=_READ_CHARS,
            writable=[folder],
            instrumented=pipes.with_pipefail(reports.keeping_python_path(command)),
        )
        return await blocking.in_thread(lambda: _read(runtime, command, result, folder))


def _read(runtime: Runtime, command: str, result: ShellResult, folder: Path) -> Run:
    found = reports.read(folder, result.output, runtime.workspace)
    unusable = _unusable(command, result.output)
    if result.timed_out:
        timeout = runtime.settings[_options.VERIFY_TIMEOUT]
        reason = f"the check was still running after {timeout:g} s (CHIMERA_VERIFY_TIMEOUT)"
    elif not result.ok:
        reason = f"the check exited with {result.exit_code}"
    elif unusable:
        reason = "part of the check could not run"
    else:
        reason = _hollow(found, result.output)
    redact = runtime.settings.redact
    tests = {}
    for test in (test for report in found for test in report):
        name = redact(test.name)
        tests[name] = replace(test, name=name, trace=redact(test.trace))
    output = reports.without_noise(result.output).rstrip()
    if len(output) > _KEPT_CHARS:
        output = f"{output[: _KEPT_CHARS // 3]}\n[…]\n{output[-2 * _KEPT_CHARS // 3 :]}"
    return Run(
        ok=not reason,
        output="\n".join(filter(None, (output, result.note))),
        reason=reason,
        tests=tests,
        sandbox_note=result.note,
        refusal=result.refusal,
        exit_code=result.exit_code,
        unusable=unusable,
        calls=list(_calls(folder)),
        answers=dict(_answers(folder)),
    )


def _hollow(found: Sequence[Sequence[TestResult]], output: str) -> str:
    """Why a check that exited with 0 has not passed, or ""."""
    if reason := _tally.objection(_tally.tally(output), None):
        return reason
    # An earlier report may be that of a run which a test itself made, and meant to fail.
    if found and any(test.state == "failed" for test in found[-1]):
        return "the check exited with 0, but its runner reports failures"
    return ""


def _calls(folder: Path) -> Iterator[Mapping[str, Any]]:
    for file in reports.written(folder, "calls.jsonl"):
        for line in file.read_bytes().splitlines():
            with suppress(ValueError, RecursionError):
                yield json.loads(line)


def _answers(folder: Path) -> Iterator[tuple[int, str]]:
    for file in reports.written(folder, "answer-*"):
        with suppress(ValueError):
            yield int(file.name.removeprefix("answer-")), file.read_text("utf-8", "replace")[:300]


def _unusable(check: str, output: str) -> str:
    """Why the check itself is at fault, going by what the shell said."""
    for program in _NOT_FOUND.findall(output):
        has_fallback = re.search(rf"{re.escape(program)}[^;&|]*\|\| *(?!true|:|echo|exit)\S", check)
        if program in check and not has_fallback:
            return str(_absent(program))
    if runner := _NO_RUNNER.search(output):
        return f"The check's Python has no {runner[1]}. Install it, or correct --verify."
    if syntax := _BAD_SYNTAX.search(output):
        return f"The check is no valid shell command: {syntax[1]}. Correct --verify."
    return ""


def _absent(program: str) -> UsageError:
    where = "does not exist" if "/" in program else "is not on the PATH"
    return UsageError(f"The check runs {program}, which {where}. Install it, or correct --verify.")


def _is_absent(runtime: Runtime, program: str) -> bool:
    if "/" in program:
        inside = os.path.realpath(program).startswith(f"{runtime.workspace}/")
        return not inside and not os.path.exists(program)
    folders = runtime.settings.environ.get("PATH", os.defpath).split(os.pathsep)
    return not shutil.which(
        program, path=os.pathsep.join(str(runtime.workspace / f) for f in folders)
    )


def _programs(check: str) -> Iterator[str]:
    """The programs of a plain chain, even those that a failure before them would not reach."""
    if _DYNAMIC.search(check):
        return
    lexer = shlex.shlex(check, posix=False, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return
    if any(word.count('"') % 2 or word.count("'") % 2 or "\\" in word for word in words):
        return
    first = True
    for word in words:
        if first and _PROGRAM.fullmatch(word) and word not in _SHELL_WORDS and not word.isdigit():
            yield word
        first = word in (";", "&&", "|") or (first and "=" in word)
