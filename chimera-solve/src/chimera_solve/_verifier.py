"""The `command` verifier: a shell command that must exit with 0, having really tested."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.contracts import Outcome, Verifier
from chimera.errors import UsageError
from chimera_solve import _options, _tally

if TYPE_CHECKING:
    from chimera.runtime import Runtime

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


class CommandVerifier(Verifier):
    name = "command"

    async def verify(self, runtime: Runtime, check: str) -> Outcome:
        """Run `check` in the sandbox. Raises `UsageError` if no change of the code could help."""
        from chimera import shell

        for program in _programs(check):
            if _is_absent(runtime, program):
                raise _absent(program)
        timeout = runtime.settings[_options.VERIFY_TIMEOUT]
        # Python trusts bytecode whose source has the same size and second, as a quick fix may.
        env = {"PYTHONDONTWRITEBYTECODE": "1"}
        result = await blocking.in_thread(
            lambda: shell.run(runtime, check, timeout=timeout, env=env, limit=60_000)
        )
        unusable = _unusable(check, result.output)
        if result.timed_out:
            reason = f"the check was still running after {timeout:g} s (CHIMERA_VERIFY_TIMEOUT)"
        elif not result.ok:
            reason = f"the check exited with {result.exit_code}"
        elif unusable:
            reason = "part of the check could not run"
        else:
            reason = _tally.objection(_tally.tally(result.output), None)
        output = "\n".join(filter(None, (result.output.rstrip(), result.note)))
        data = {"exit_code": result.exit_code, "unusable": unusable}
        return Outcome(not reason, output, reason=reason, data=data)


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
