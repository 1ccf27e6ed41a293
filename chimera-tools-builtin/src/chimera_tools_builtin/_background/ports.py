"""Finding a process's TCP ports, and passing connections from one loopback network to another.

An offline command has a network of its own. A socket stays in the network where it was made, so
Chimera can listen and connect in there with sockets that a helper inside hands out.
"""

from __future__ import annotations

import errno
import os
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from chimera import shell

_DOOR = Path(__file__).parents[1] / "_sandboxes/launcher/door.py"
_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_LISTENING = "0A"
_ANSWER_SECONDS = 20
_MAX_CONNECTIONS = 128

Make = Callable[[int], socket.socket]
"""Makes a TCP socket of an address family, in some network."""


def listening(pid: int) -> dict[int, str]:
    """Return the ports on which a process and its descendants listen, each with an address."""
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

    def __init__(self, ports: Sequence[int]) -> None:
        self._helper, self._theirs = socket.socketpair()
        self._helper.settimeout(_ANSWER_SECONDS)
        self._asking = threading.Lock()
        self._forwards: dict[int, Forward] = {}
        self._closed = False
        descriptor = self._theirs.fileno()
        launcher = [os.path.realpath(sys.executable), "-I", "-S", str(_DOOR), str(descriptor)]
        self.bridge = shell.Bridge(launcher, descriptor, ports)
        self.private = False
        """Whether it is not this machine's own, which it is under Landlock alone."""

    def meet(self, prepare: Callable[[], None]) -> None:
        """Wait for the helper, call `prepare`, and let the command begin."""
        with suppress(OSError):
            name = self._helper.recv(100).decode(errors="replace")
            self.private = name not in ("", os.readlink("/proc/self/ns/net"))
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
        """Make exactly these ports lead to `connect`, where the command does not use them."""
        for port in self._forwards.keys() - set(ports):
            self._forwards.pop(port).close()
        for port in set(ports) - self._forwards.keys():
            if self.private and not self._closed:
                with suppress(OSError):
                    self._forwards[port] = Forward(self.make, port, port, connect)

    def close(self) -> None:
        self._closed = True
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


class Forward:
    """Listens on a loopback port, or on any for 0, and joins each caller to `connect(target)`."""

    def __init__(
        self, make: Make, port: int, target: int, connect: Callable[[int], socket.socket]
    ) -> None:
        self.port = port
        self._target, self._connect = target, connect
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
                threading.Thread(target=self._join, args=listener.accept()[:1], daemon=True).start()

    def _join(self, caller: socket.socket) -> None:
        with suppress(OSError), caller, self._connect(self._target) as server:
            asking = threading.Thread(target=_pump, args=(caller, server), daemon=True)
            asking.start()
            _pump(server, caller)
            asking.join()
        self._room.release()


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
