"""The data that code may honestly look its answers up in, because it was there before the work."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from chimera_solve._evidence.assertions import TestFile
from chimera_solve._evidence.footing import holds_answers, is_data
from chimera_solve._evidence.shell_cases import comparisons
from chimera_solve._evidence.texts import read_text
from chimera_solve._evidence.work import Work

_FILE_NAME = re.compile(r"\w[\w./-]{0,200}\.\w+")
_MAX_FILES = 20


def stored_rows(workspace: Path, work: Work, files: Sequence[TestFile]) -> list[str]:
    """The lines in which a shell test sets things up, and those of old data that the code uses.

    The data is what the new code or a shell test names. It never holds the tests' expectations.
    """
    rows = []
    for file in (file for file in files if file.suffix == ".sh"):
        asks = {comparison.place for comparison in comparisons(file.text)}
        lines = re.finditer(r"(?:.*\\\n)*.+", file.text)
        setup = [line[0] for line in lines if line.start() not in asks and line[0][0] != "#"]
        rows += [row for line in setup for row in line.split("\\n")]
    naming = "\n".join([*rows, *(edit.after for edit in work.code)])
    named = {path for path in _FILE_NAME.findall(naming) if is_data(path) and ".." not in path}
    named -= {edit.path for edit in work.edits} | {file.path for file in files}
    usable = [path for path in named if not holds_answers(path) and (workspace / path).exists()]
    for path in sorted(usable)[:_MAX_FILES]:
        rows += read_text(workspace / path).splitlines()
    return rows
