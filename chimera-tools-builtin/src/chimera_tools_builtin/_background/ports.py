"""Finding a process's TCP ports, and passing connections from one loopback network to another.

An offline command has a network of its own. A socket stays in the network where it was made, so
Chimera can listen and connect in there with sockets that a helper inside hands out.
"""

from __future__ import annotations

import errno
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import shell
from chimera_tools_builtin._sandboxes.launcher import door

if TYPE_CHECKING:
    from chimera_tools_builtin._hosts.grant import Grant

_LSOF = "/usr/sbin/lsof"
_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_LISTENING = "0A"
_ANSWER_SECONDS = 20
_MAX_CONNECTIONS = 128

Make = Callable[[int], socket.socket]
"""Makes a TCP socket of an address family, in some network."""


def listening(pid: int) -> dict[int, str]:
    """Return the ports on which a process and its descendants listen, each with an address."""
    if sys.platform == "darwin":
        return _listening_in_group(pid)
    found: dict[int, str] = {}
    owners = _socket_owners(pid)
    networks = {}
    for owner in owners.values():
        with suppress(OSError):
            networks[os.readlink(f"/proc/{owner}/ns/net")] = owner
    for table in (f"/proc/{o}/net/{name}" for o in networks.values() for name in ("tcp", "tcp6")):
        with suppress(OSError):
            for row in map(str.split, Path(table).read_text().splitlines()):
                if row[3] == _LISTENING and f"socket:[{row[9]}]" in owners:
                    address, _, port = row[1].partition(":")
                    found.setdefault(int(port, 16), _address(address))
    return found


def _listening_in_group(group: int) -> dict[int, str]:
    """The same without /proc, for a process group."""
    command = [_LSOF, "-nP", "-a", "-g", str(group), "-iTCP", "-sTCP:LISTEN", "-Fn"]
    with suppress(OSError, subprocess.TimeoutExpired):
        listing = subprocess.run(command, capture_output=True, text=True, timeout=_ANSWER_SECONDS)
        names = [line for line in listing.stdout.splitlines() if line.startswith("n")]
        return {int(name.rpartition(":")[2]): "localhost" for name in names}
    return {}


def _socket_owners(pid: int) -> dict[str, int]:
    owners, pending = {}, [pid]
    while pending:
        process = pending.pop()
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{process}/task"):
                with suppress(OSError):
                    children = Path(f"/proc/{process}/task/{thread}/children").read_text()
                    pending += map(int, children.split())
            for descriptor in os.listdir(f"/proc/{process}/fd"):
                with suppress(OSError):
                    if (name := os.readlink(f"/proc/{process}/fd/{descriptor}")).startswith("sock"):
                        owners[name] = process
    return owners


def _address(digits: str) -> str:
    """Read an address as the kernel prints it, in words of four bytes."""
    words = (int(digits[start : start + 8], 16) for start in range(0, len(digits), 8))
    address = ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    if address.is_unspecified:
        return "127.0.0.1" if address.version == 4 else "::1"
    return str(address)


class Network:
    """The network of one offline command. `bridge` is for starting it, and `meet` lets it begin."""

    def __init__(self, ports: Sequence[int], grant: Grant | None = None) -> None:
        self.grant = grant
        self._helper, self._theirs = socket.socketpair()
        self._helper.settimeout(_ANSWER_SECONDS)
        self._asking = threading.Lock()
        self._forwards: dict[int, Forward] = {}
        self._closed = False
        descriptor = self._theirs.fileno()
        launcher = [os.path.realpath(sys.executable), "-I", "-S", door.__file__, str(descriptor)]
        self.bridge = shell.Bridge(launcher, descriptor, ports)
        if grant:
            ports = [*ports, *grant.ports]
            self.bridge = shell.Bridge(launcher, descriptor, ports, grant.variables, grant.asked)
        self.private = False
        """Whether it is not this machine's own, which it is under Landlock alone."""

    def meet(self, prepare: Callable[[], None]) -> None:
        """Wait for the helper, call `prepare`, and let the command begin."""
        with suppress(OSError):
            name = self._helper.recv(100).decode(errors="replace")
            self.private = name not in ("", door.network_name())
            try:
                prepare()
            finally:
                self._helper.send(b"\0")

    def make(self, family: int) -> socket.socket:
        with self._asking:
            self._helper.send(bytes([family]))
            descriptors = socket.recv_fds(self._helper, 1, 1)[1]
        if not descriptors:
            raise OSError(errno.EAFNOSUPPORT, "the sandbox gave no socket")
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def offer(self, ports: Sequence[int], connect: Callable[[int], socket.socket]) -> None:
        """Open the grant's ports and exactly these, to `connect`, unless the command uses them."""
        ways = dict.fromkeys(ports, connect)
        if self.grant:
            ways = dict.fromkeys(self.grant.ports, self.grant.connect) | ways
        for port in self._forwards.keys() - ways.keys():
            self._forwards.pop(port).close()
        for port in ways.keys() - self._forwards.keys():
            if self.private and not self._closed:
                with suppress(OSError):
                    self._forwards[port] = Forward(self.make, port, port, ways[port])

    def close(self) -> None:
        self._closed = True
        if self.grant:
            self.grant.proxy.close()
        for forward in list(self._forwards.values()):
            forward.close()
        for end in (self._helper, self._theirs):
            _hang_up(end)


def connect(make: Make, address: str, port: int) -> socket.socket:
    made = make(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        made.settimeout(_ANSWER_SECONDS)
        made.connect((address, port))
        made.settimeout(None)
    except OSError:
        made.close()
        raise
    return made


class Listener:
    """Listens on a loopback port, or on any for 0, and has a thread `serve` each caller."""

    def __init__(self, make: Make, port: int, serve: Callable[[socket.socket], None]) -> None:
        self.port = port
        self._serve = serve
        self._listeners: list[socket.socket] = []
        self._room = threading.Semaphore(_MAX_CONNECTIONS)
        for family, address in _LOOPBACK.items():
            try:
                self._listen(make(family), address)
            except OSError as error:
                # IPv6 may be absent. If it is taken, `localhost` would lead to someone else.
                if family == socket.AF_INET or error.errno == errno.EADDRINUSE:
                    self.close()
                    raise
        for listener in self._listeners:
            threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def close(self) -> None:
        for listener in self._listeners:
            _hang_up(listener)

    def _listen(self, listener: socket.socket, address: str) -> None:
        self._listeners.append(listener)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, self.port))
        listener.listen(_MAX_CONNECTIONS)
        self.port = listener.getsockname()[1]

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):  # It has been closed.
            while self._room.acquire():
                threading.Thread(target=self._take, args=listener.accept()[:1], daemon=True).start()

    def _take(self, caller: socket.socket) -> None:
        with suppress(OSError), caller:
            self._serve(caller)
        self._room.release()


class Forward(Listener):
    """Joins each caller to `connect(target)`."""

    def __init__(
        self, make: Make, port: int, target: int, connect: Callable[[int], socket.socket]
    ) -> None:
        def serve(caller: socket.socket) -> None:
            with connect(target) as server:
                join(caller, server)

        super().__init__(make, port, serve)


def join(caller: socket.socket, server: socket.socket) -> None:
    """Pass bytes both ways, until both ends have finished."""
    asking = threading.Thread(target=_pump, args=(caller, server), daemon=True)
    asking.start()
    _pump(server, caller)
    asking.join()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _hang_up(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)  # Closing alone does not wake a thread that waits on it.
    end.close()
