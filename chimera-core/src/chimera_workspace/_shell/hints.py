"""Telling from a command's output that the sandbox stopped it, and which setting would not."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path

from chimera.shell import Confinement

_OFFLINE = re.compile(
    r"network is unreachable|resolve (?:host|proxy)|name resolution|name or service not known"
    r"|ENETUNREACH|EAI_AGAIN|\bENOTFOUND|network (?:connectivity is|was) disabled|offline mode"
    r"|--offline was specified|dns error|failed to establish a new connection|dial (?:tcp|udp)"
    r"|connection refused|ECONNREFUSED|(?:failed to|couldn't|could not|cannot) connect"
    r"|connect: permission denied|connect EACCES|connection timed out",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"read-only file system|\bEROFS|permission denied|EACCES|resource busy|not permitted", re.I
)
_MISSING = re.compile(r"no such file|not found|not exist|ENOENT|cannot (?:open|connect)", re.I)
_PATH = re.compile(r"""[\w.~@+-]*/[^\s'"‘’`:,;()]+|(?<![\w/])\.\w[\w.-]*""")
_BASH_SOCKETS = (("dev", "tcp"), ("dev", "udp"))
_PROGRAM = re.compile(r"^\S+: (?=.*: )")


def explain(
    command: str, output: str, code: int, rules: Confinement, withheld: Collection[str]
) -> str:
    """Return a line for each limit of the sandbox that the output suggests was hit."""
    notes = [_about_files(command, output, code, rules)]
    if code and not rules.network and _OFFLINE.search(output):
        notes.append(
            "The sandbox has no network. If the command needs it, ask for its hosts or the "
            "network. The owner can set CHIMERA_SANDBOX_HOSTS or CHIMERA_SANDBOX_NETWORK=on."
        )
    if code and (key := next((w for w in re.findall(r"\w+", output) if w in withheld), None)):
        notes.append(f"Commands get no keys. If it needs one, set CHIMERA_SANDBOX_ENV={key}.")
    return "\n".join(filter(None, notes))


def _about_files(command: str, output: str, code: int, rules: Confinement) -> str:
    refusals = [line[:500] for line in output.splitlines() if _REFUSED.search(line)][-20:]
    if not refusals and not code:
        return ""
    # A hidden folder looks empty, and a hidden file too.
    missing = [line for line in output.splitlines() if _MISSING.search(line)][-20:]
    for path in _paths([*refusals, *missing, *command[:2000].split()], rules):
        if rules.access(path) == "none":
            return f"The sandbox hides {path}. The owner can open it with CHIMERA_SANDBOX_READ."
    for path in _paths([line for line in output.splitlines() if ".sock" in line][-5:], rules):
        if rules.access(path) == "read" and path.suffix == ".sock":
            return f"The sandbox closes {path}. The owner can open it with CHIMERA_SANDBOX_READ."
    for path in reversed(_paths(refusals, rules)):
        if path in rules.read_only and rules.access(path.parent) == "write":
            return f"Commands may not change {path}, which steers git or Chimera. Ask the owner."
        if rules.access(path) == "read" and path.parts[1:3] not in _BASH_SOCKETS:
            return (
                f"The sandbox does not let commands write {path}. Use the workspace or $TMPDIR, "
                "or add the path to CHIMERA_SANDBOX_WRITE."
            )
    if any("read-only" in line.lower() for line in refusals):
        return "The sandbox lets commands write only in the workspace and CHIMERA_SANDBOX_WRITE."
    return ""


def _paths(lines: list[str], rules: Confinement) -> list[Path]:
    names = [name for line in lines for name in _PATH.findall(_PROGRAM.sub("", line[:500]))][:100]
    return [Path(os.path.realpath(rules.cwd / os.path.expanduser(name))) for name in names]
