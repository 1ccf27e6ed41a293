"""Picking single failing cases out of what a Python test runner printed."""

from __future__ import annotations

import re
from collections.abc import Collection

# pytest heads each failure with underscores. unittest uses FAIL: or ERROR:, and then a rule.
_HEADING = re.compile(r"^(?:_+ [^\s_].* _+|(?:FAIL|ERROR): .*\n(?:.*\n)?-{10,})$", re.M)
_END = re.compile(r"^[-=+]{3,}(?: .* [-=+]+)?$", re.M)
_PLACE = re.compile(r'^(?:\s*File ")?(\S+?\.py)(?::|", line )(\d+)', re.M)
_NOISE = re.compile(r"[-_~^ ]*|E|\s*@pytest.*|E +(?:Use -v|Full diff).*|Traceback \(most.*")
_LINES, _WIDTH = 24, 200


def cases(output: str) -> list[str]:
    """The account of each failing test, shortest first. Other output counts as one case."""
    output = re.sub(r"\x1b\[[0-9;]*m| at 0x[0-9a-f]+", "", output)
    found = [_END.split(section)[0] for section in _HEADING.split(output)[1:]]
    return sorted(found, key=len) or [output]


def places(case: str) -> list[tuple[str, int]]:
    """The file and line of each step of a case's traceback, innermost first."""
    return [(path, int(line)) for path, line in reversed(_PLACE.findall(case))]


def shortened(case: str, hidden: Collection[str]) -> str:
    """A case's inputs, assertion and error, without the source lines in `hidden`."""
    unwanted = {line.strip() for line in hidden}
    lines = [
        line.rstrip()[:_WIDTH]
        for line in case.splitlines()
        if not (_NOISE.fullmatch(line.rstrip()) or _PLACE.match(line))
        if line.removeprefix(">").strip() not in unwanted
    ]
    lines = list(dict.fromkeys(lines))  # A recursion repeats its steps.
    if len(lines) > _LINES:
        lines[_LINES // 2 : -_LINES // 2] = ["[…]"]
    return "\n".join(lines)
