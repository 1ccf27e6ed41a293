"""What the working tree changes against a commit, by file."""

from __future__ import annotations

import codecs
import re
import shlex
from typing import TYPE_CHECKING

from chimera import governed
from chimera.errors import UsageError

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.shell import ShellResult

_MOST_CHARACTERS = 20_000_000
_SECONDS = 120
_DIFF = "git diff --no-color --no-ext-diff --no-textconv --no-renames --no-prefix"
_NEW_FILES = f"""git ls-files -z --others --exclude-standard |
while IFS= read -r -d '' path; do {_DIFF} --no-index -- /dev/null "$path" || true; done"""
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


async def against(runtime: Runtime, base: str) -> dict[str, str]:
    """Map each path to its diff since the branch left `base`, with the new lines' numbers.

    Git runs in the sandbox, because a repository's configuration can name programs.
    """
    if not (await _run(runtime, "git rev-parse --is-inside-work-tree")).ok:
        raise UsageError(f"{runtime.workspace} is in no git repository, so there is no diff.")
    found = await _run(runtime, f"git merge-base --end-of-options {shlex.quote(base)} HEAD")
    if not found.ok and base == "HEAD":  # Nothing is committed yet.
        found = await _run(runtime, "git hash-object -t tree /dev/null")
    if not found.ok:
        raise UsageError(f"--base {base} names no commit that shares a history with HEAD.")
    commit = found.output.split()[-1]
    listed = await _run(runtime, f"{_DIFF} --relative {commit} -- && {_NEW_FILES}")
    if not listed.ok:
        raise UsageError(f"git could not make the diff: {listed.output[-300:].strip()}")
    diffs: dict[str, str] = {}
    for section in f"\n{listed.output}".split("\ndiff --git ")[1:]:
        header, _, body = section.partition("\n")
        path = _path(header)
        diffs[path] = diffs.get(path, "") + f"FILE {path}\n{_numbered(body)}\n"
    return diffs


async def _run(runtime: Runtime, command: str) -> ShellResult:
    """Whoever asks for a review asks for these fixed commands, so only a deny rule stops them."""
    return await governed.run(
        runtime,
        command,
        name="review",
        by_owner=True,
        timeout=_SECONDS,
        env={"GIT_OPTIONAL_LOCKS": "0"},
        limit=_MOST_CHARACTERS,
    )


def _path(header: str) -> str:
    """The header holds the path twice, quoted as in C if it has unusual characters."""
    path = header[: len(header) // 2]
    if not path.startswith('"'):
        return path
    return codecs.decode(path[1:-1], "unicode_escape").encode("latin-1").decode(errors="replace")


def _numbered(body: str) -> str:
    """Models count lines badly, so each line of the new file is given its number."""
    lines, number = [], None
    for line in body.removesuffix("\n").split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
            lines.append(line)
        elif number is None:
            if not line.startswith(("index ", "--- ", "+++ ")):
                lines.append(line)
        elif line.startswith(("-", "\\")):
            lines.append(f"{'':>5} {line}")
        else:
            lines.append(f"{number:>5} {line}")
            number += 1
    return "\n".join(lines)
