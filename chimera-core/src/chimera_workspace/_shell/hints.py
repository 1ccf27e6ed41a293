"""Telling from a command's output that the sandbox stopped it, and which setting would not."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from chimera.shell import Confinement, Refusal

_OFFLINE = re.compile(
    r"network is unreachable|resolve (?:host|proxy)|name resolution|name or service not known"
    r"|ENETUNREACH|EAI_AGAIN|\bENOTFOUND|network (?:connectivity is|was) disabled|offline mode"
    r"|--offline was specified|dns error|failed to establish a new connection|dial (?:tcp|udp)"
    r"|connection refused|ECONNREFUSED|(?:failed to|couldn't|could not|cannot) connect"
    r"|connect: permission denied|connect EACCES|connection timed out",
    re.IGNORECASE,
)
# A refused connection may be a bug in the command. These can only be the sandbox.
_SURELY_OFFLINE = ("network is unreachable", "enetunreach", "name resolution", "eai_again")
_REFUSED = re.compile(
    r"read-only file system|\bEROFS|permission denied|EACCES|resource busy|not permitted", re.I
)
_MISSING = re.compile(r"no such file|not found|not exist|ENOENT|cannot (?:open|connect)", re.I)
_PATH = re.compile(r"""[\w.~@+-]*/[^\s'"‘’`:,;()]+|(?<![\w/])\.\w[\w.-]*""")
_OPEN_IT = "The owner can open it with CHIMERA_SANDBOX_READ."
_BASH_SOCKETS = (("dev", "tcp"), ("dev", "udp"))
_PROGRAM = re.compile(r"^\S+: (?=.*: )")


class Hint(NamedTuple):
    """A limit of the sandbox that a command seems to have met, for programs and for people."""

    refusal: Refusal
    text: str


def explain(
    command: str, output: str, code: int, rules: Confinement, withheld: Collection[str]
) -> list[Hint]:
    """Return the limits that the output suggests were hit: the network, a file, then a key."""
    found = []
    if code and not rules.network and _OFFLINE.search(output):
        certain = any(sign in output.lower() for sign in _SURELY_OFFLINE)
        text = (
            "The sandbox has no network. If the command needs it, ask for its hosts or the "
            "network. The owner can set CHIMERA_SANDBOX_HOSTS or CHIMERA_SANDBOX_NETWORK=on."
        )
        found.append(Hint(Refusal("network", certain), text))
    if hint := _about_files(command, output, code, rules):
        found.append(hint)
    if code and (key := next((w for w in re.findall(r"\w+", output) if w in withheld), None)):
        text = f"Commands get no keys. If it needs one, set CHIMERA_SANDBOX_ENV={key}."
        found.append(Hint(Refusal("key"), text))
    return found


def _about_files(command: str, output: str, code: int, rules: Confinement) -> Hint | None:
    refusals = [line[:500] for line in output.splitlines() if _REFUSED.search(line)][-20:]
    if not refusals and not code:
        return None
    # A hidden folder looks empty, and a hidden file too.
    missing = [line for line in output.splitlines() if _MISSING.search(line)][-20:]
    for path in _paths([*refusals, *missing, *command[:2000].split()], rules):
        if rules.access(path) == "none":
            return Hint(Refusal("read"), f"The sandbox hides {path}. {_OPEN_IT}")
    for path in _paths([line for line in output.splitlines() if ".sock" in line][-5:], rules):
        if rules.access(path) == "read" and path.suffix == ".sock":
            return Hint(Refusal("read"), f"The sandbox closes {path}. {_OPEN_IT}")
    write = Refusal("write", signs=tuple(sorted(set(_REFUSED.findall(output.lower())))))
    for path in reversed(_paths(refusals, rules)):
        if path in rules.read_only and rules.access(path.parent) == "write":
            text = f"Commands may not change {path}, which steers git or Chimera. Ask the owner."
            return Hint(Refusal("other"), text)
        if rules.access(path) == "read" and path.parts[1:3] not in _BASH_SOCKETS:
            text = (
                f"The sandbox does not let commands write {path}. Use the workspace or $TMPDIR, "
                "or add the path to CHIMERA_SANDBOX_WRITE."
            )
            return Hint(write, text)
    if any("read-only" in line.lower() for line in refusals):
        text = "The sandbox lets commands write only in the workspace and CHIMERA_SANDBOX_WRITE."
        return Hint(write, text)
    return None


def _paths(lines: list[str], rules: Confinement) -> list[Path]:
    names = [name for line in lines for name in _PATH.findall(_PROGRAM.sub("", line[:500]))][:100]
    return [Path(os.path.realpath(rules.cwd / os.path.expanduser(name))) for name in names]
