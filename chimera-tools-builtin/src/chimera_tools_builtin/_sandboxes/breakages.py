"""Telling from a command's output that it failed only because Landlock has no namespaces."""

from __future__ import annotations

import re
from pathlib import Path

from chimera.shell import Confinement

REMEDY = (
    "Install bubblewrap (apt install bubblewrap) and allow it user namespaces: on Ubuntu 24.04 and "
    "later, by an AppArmor profile for /usr/bin/bwrap with the rule `userns,`"
)

_REFUSED = re.compile(r"permission ?(denied|error)|not permitted|EACCES|EPERM", re.IGNORECASE)
_UNREACHABLE = re.compile(r"network is unreachable|ENETUNREACH", re.IGNORECASE)
_UNIX_SOCKET = re.compile(r"socket|\.sock\b|\blisten\b|forkserver", re.IGNORECASE)
_UDP = re.compile(r"udp|dgram|datagram", re.IGNORECASE)
_NAMESPACE = re.compile(r"namespace|uid_map|\bunshare\b|\bbwrap\b|\bmount\b", re.IGNORECASE)
_IN_TMP = re.compile(r"(?<![\w/])/tmp/[\w./-]*")


def explain(command: str, output: str, version: int, rules: Confinement) -> str:
    """Name the limit of this version of Landlock that a failed command seems to have met."""
    refusals = "\n".join(line for line in output.splitlines() if _REFUSED.search(line))
    if refusals and not rules.network and version < 9 and _UNIX_SOCKET.search(output):
        return _lifted(
            "lets an offline command open no Unix socket, which Python's forkserver pools and many "
            "databases need",
            "Use TCP on localhost or the spawn start method, or ask for the network",
        )
    if not rules.network and _UNREACHABLE.search(output) and _UDP.search(command + output):
        return _lifted("gives an offline command no UDP, even on localhost", "Ask for the network")
    if _NAMESPACE.search(refusals):
        return (
            "Under Landlock a program cannot make a sandbox or a mount of its own. "
            "Switch that off, as with Chromium's --no-sandbox."
        )
    # A hidden path is refused under any sandbox, and has a hint of its own.
    if {rules.access(Path(name)) for name in _IN_TMP.findall(refusals)[:100]} == {"read"}:
        return _lifted("keeps /tmp read-only", "Use $TMPDIR, or set CHIMERA_SANDBOX_WRITE=/tmp")
    if version < 2 and "cross-device" in output.lower():
        return _lifted("cannot move a file to another folder on this kernel", "Copy and delete it")
    return ""


def _lifted(limit: str, way_round: str) -> str:
    return f"Landlock works alone here, and {limit}. {way_round}. The owner's remedy: {REMEDY}."
