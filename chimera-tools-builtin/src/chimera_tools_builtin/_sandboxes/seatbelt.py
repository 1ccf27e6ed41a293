"""Confinement by macOS's Seatbelt, through `sandbox-exec`.

It has never been run on a Mac, so it is used only after it has passed the trial in `proof`.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from chimera.errors import ChimeraError
from chimera.shell import Confinement, Sandbox
from chimera_tools_builtin._sandboxes import mounts, proof

# By their whole paths, so that no command can plant another.
_PROGRAM, _NETSTAT = "/usr/bin/sandbox-exec", "/usr/sbin/netstat"
_ALWAYS = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty")
  (literal "/dev/ptmx") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))"""
# Users and groups, the temp folder's name, and checking a certificate. Not the keychain, and not
# Launch Services, which would start a program outside the sandbox.
_SERVICES = (
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.bsd.dirhelper",
    "com.apple.trustd.agent",
)
_ONLINE = """\
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.networkd"))"""
_OFFLINE = """\
(allow network-bind network-inbound (local tcp "localhost:*"))
(allow network-outbound (remote tcp "localhost:*"))"""

_trials: dict[str, str | None] = {}


class Seatbelt(Sandbox):
    name = "seatbelt"

    def problem(self) -> str | None:
        if sys.platform != "darwin" or not os.path.exists(_PROGRAM):
            return "it exists only on macOS, with sandbox-exec"
        if _PROGRAM not in _trials:
            try:
                _trials[_PROGRAM] = proof.failure(self)
            except ChimeraError as error:
                return str(error).rstrip(".")
        return _trials[_PROGRAM]

    def wrap(self, argv: Sequence[str], rules: Confinement) -> Sequence[str]:
        profile = _Profile(rules)
        text = "\n".join([_ALWAYS, *profile.files(), *profile.services(), *_network(rules)])
        names = [f"-DP{number}={path}" for path, number in profile.numbers.items()]
        return [_PROGRAM, "-p", text, *names, "--", *argv]

    def unprotected(self, rules: Confinement) -> Sequence[Path]:
        # What does not exist yet is judged afterwards, as on Linux, or `git init` could not work.
        return mounts.unmountable(rules)

    def limits(self) -> Sequence[str]:
        return (
            "Seatbelt passed its trial here, and is otherwise untested.",
            "A daemon that leaves its process group outlives the command, still confined.",
        )


class _Profile:
    """Writes rules in which each path is a parameter, so that no file name is read as a rule."""

    def __init__(self, rules: Confinement) -> None:
        self._rules = rules
        self.numbers: dict[Path, int] = {}

    def files(self) -> list[str]:
        rules = self._rules
        absent = mounts.unmountable(rules)
        protected = [path for path in (*rules.hidden, *rules.read_only) if path not in absent]
        lines = []
        for path in (Path("/"), *rules.read_only, *rules.writable):
            lines.append(f"(allow file-read* {self._under(path, rules.hidden)})")
        for path in rules.writable:
            area = self._under(path, protected)
            lines.append(f"(allow file-write* {area})")
            lines.append(f"(allow network-bind network-inbound network-outbound {area})")
        for path in rules.read_only:  # The sockets that the owner opened.
            lines.append(f"(allow network-outbound (literal {self._name(path)}))")
        # Rules go by path, so moving a folder would uncover what is protected in it.
        above = {up for path in protected if os.path.lexists(path) for up in path.parents}
        for path in sorted(above):
            if rules.access(path) == "write":
                lines.append(f"(deny file-write-unlink (literal {self._name(path)}))")
        return lines

    def services(self) -> list[str]:
        lines = [f'(allow mach-lookup (global-name "{name}"))' for name in _SERVICES]
        return [*lines, "(allow system-socket (socket-domain AF_UNIX))"]

    def _under(self, top: Path, closed: Iterable[Path]) -> str:
        """Match `top` and what is in it, less the deeper of the `closed` paths."""
        parts = [f"(subpath {self._name(top)})"]
        for path in closed:
            if top in path.parents:
                parts.append(f"(require-not (literal {self._name(path)}))")
                parts.append(f"(require-not (subpath {self._name(path)}))")
        return f"(require-all {' '.join(parts)})"

    def _name(self, path: Path) -> str:
        return f'(param "P{self.numbers.setdefault(path, len(self.numbers))}")'


def _network(rules: Confinement) -> list[str]:
    """An offline command shares the machine's loopback, less the servers that are there now."""
    if rules.network:
        return [_ONLINE]
    closed = sorted(_listening_ports() - set(rules.ports))
    return [_OFFLINE, *(f'(deny network-outbound (remote tcp "localhost:{n}"))' for n in closed)]


def _listening_ports() -> set[int]:
    try:
        command = [_NETSTAT, "-an", "-p", "tcp"]
        listing = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError) as error:
        raise ChimeraError(f"netstat cannot list this machine's servers ({error}).") from None
    rows = [line.split() for line in listing.stdout.splitlines()]
    ports = [row[3].rpartition(".")[2] for row in rows if row[5:6] == ["LISTEN"]]
    return {int(port) for port in ports if port.isdecimal()}
