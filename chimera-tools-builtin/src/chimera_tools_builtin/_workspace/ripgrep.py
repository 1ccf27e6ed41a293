"""Finding files through ripgrep, where it is installed.

It only chooses the files. Their lines are matched as without it, after secrets are masked.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.contracts import Diagnostic, Finding

if TYPE_CHECKING:
    from chimera.runtime import Runtime

# Only .gitignore files count, as in the search without ripgrep.
_FLAGS = (
    *("--no-config", "--null", "--hidden", "--no-require-git", "--no-ignore-messages"),
    *("--no-ignore-dot", "--no-ignore-exclude", "--no-ignore-global", "--no-ignore-parent"),
)


def program(runtime: Runtime) -> str | None:
    """Where ripgrep is. Never in the workspace, where a command could have put it."""
    found = shutil.which("rg", path=runtime.settings.environ.get("PATH"))
    if found is None or Path(found).absolute().parent.resolve().is_relative_to(runtime.workspace):
        return None
    return None if Path(found).resolve().is_relative_to(runtime.workspace) else found


def containing(pattern: str, glob: str) -> list[str] | None:
    """The arguments that find the files with a match, or None if ripgrep could miss some."""
    if not pattern.isascii() or any(escape in pattern for escape in (r"\<", r"\>", r"\x", r"\u")):
        return None  # It reads no legacy encoding, and reads these escapes differently.
    arguments = ["--files-with-matches", "--text", "--crlf", f"--regexp={pattern}"]
    if glob.startswith("*.") and glob[2:].isalnum():
        arguments += [f"--type-add=wanted:{glob}", "--type=wanted"]
    return arguments


def run(program: str, folder: Path, arguments: Sequence[str], deadline: float) -> list[str] | None:
    """The paths that it prints, relative to `folder`.

    None means that it could not read the pattern or some file, so its answer is not the whole one.
    """
    command = [program, *_FLAGS, *arguments, "--", "."]
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except (OSError, ValueError):
        return None
    with process:
        while True:
            try:
                output, _ = process.communicate(timeout=0.2)
                break
            except subprocess.TimeoutExpired:
                if time.monotonic() > deadline or blocking.interrupted():
                    process.kill()
                    raise TimeoutError from None
    if process.returncode not in (0, 1):
        return None
    return [name.removeprefix("./") for name in os.fsdecode(output).split("\0")[:-1]]


class RipgrepDiagnostic(Diagnostic):
    name = "ripgrep"

    def findings(self, runtime: Runtime) -> Sequence[Finding]:
        if program(runtime):
            return [Finding("file search", "grep and glob use ripgrep")]
        remedy = "Install ripgrep (apt install ripgrep, or brew install ripgrep)."
        return [
            Finding("file search", "slow in a large project, with no ripgrep", "warning", remedy)
        ]
