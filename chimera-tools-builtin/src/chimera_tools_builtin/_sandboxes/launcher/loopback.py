"""Keeping a command off the network when it cannot have a network namespace.

Landlock knows ports but not addresses. So a seccomp filter passes each `socket` call to the
supervisor, which answers with a socket tied to the loopback device; only a privileged process
can untie it. Landlock then closes the ports on which this machine already listens.
"""

import contextlib
import errno
import fcntl
import os
import socket
import struct
import threading

from . import bpf
from .kernel import landlock_version

_ADD_HANDLE, _AS_ANSWER = 0x40182103, 2


def listening_ports() -> set[int]:
    ports: set[int] = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(FileNotFoundError), open(table) as file:
            rows = [line.split() for line in file]
            ports.update(int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A")
    return ports


class Broker:
    """Made before the fork. The command's side calls `submit`, and the supervisor `serve`."""

    def __init__(self) -> None:
        self._supervisor, self._command = socket.socketpair()

    def submit(self) -> None:
        listener = bpf.install(_program(bpf.ASK), bpf.NEW_LISTENER)
        socket.send_fds(self._command, [b"."], [listener])
        os.close(listener)

    def serve(self) -> None:
        self._command.close()
        for listener in socket.recv_fds(self._supervisor, 1, 1)[1]:
            threading.Thread(target=_answer_all, args=[listener], daemon=True).start()


def submit_to_watcher() -> None:
    """Install the filter without a broker. A process has one listener, and Chimera's answers."""
    bpf.install(_program(bpf.ALLOW), 0)


def _program(internet: bytes) -> bytes:
    def no_fast_open(number: int, flags_at: int) -> bytes:
        # It would connect without Landlock's check of the port.
        refuse = bpf.when_any_bit(socket.MSG_FASTOPEN, bpf.fail(errno.EOPNOTSUPP))
        return bpf.when(number, bpf.argument(flags_at), refuse, bpf.ALLOW)

    # Before version 9, Landlock cannot keep a command from other programs' Unix sockets.
    unix = bpf.ALLOW if landlock_version() >= 9 else bpf.fail(errno.EACCES)
    by_family = (
        bpf.argument(0),
        bpf.when(socket.AF_INET, internet),
        bpf.when(socket.AF_INET6, internet),
        bpf.when(socket.AF_UNIX, unix),
        bpf.when(socket.AF_NETLINK, bpf.ALLOW),
        bpf.fail(errno.EAFNOSUPPORT),
    )
    machine = bpf.machine()
    return bpf.program(
        bpf.when(machine.socket, *by_family),
        no_fast_open(machine.sendto, 3),
        no_fast_open(machine.sendmsg, 2),
        no_fast_open(machine.sendmmsg, 3),
    )


def _answer_all(listener: int) -> None:
    while True:
        request = bytearray(80)
        try:
            fcntl.ioctl(listener, bpf.RECEIVE, request)
        except (FileNotFoundError, InterruptedError):  # The caller is gone.
            continue
        answer(listener, request)


def answer(listener: int, request: bytearray) -> None:
    """Answer a stopped `socket` call with a socket that is tied to the loopback device."""
    ticket, family, kind, protocol = struct.unpack_from("Q24xi4xi4xi", request)
    try:
        with _tied(family, kind, protocol) as made:
            flags = os.O_CLOEXEC if kind & socket.SOCK_CLOEXEC else 0
            handle = struct.pack("Q4I", ticket, _AS_ANSWER, made.fileno(), 0, flags)
            fcntl.ioctl(listener, _ADD_HANDLE, handle)
    except OSError as error:
        with contextlib.suppress(OSError):
            refusal = struct.pack("QqiI", ticket, 0, -(error.errno or errno.EACCES), 0)
            fcntl.ioctl(listener, bpf.ANSWER, refusal)


def _tied(family: int, kind: int, protocol: int) -> socket.socket:
    # UDP could carry data out through a name server on this machine.
    if kind & 0xF != socket.SOCK_STREAM or protocol not in (0, socket.IPPROTO_TCP):
        raise OSError(errno.ENETUNREACH, "only TCP")
    made = socket.socket(family, kind, protocol)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    # A connection to another machine gets no answer: give up on it in seconds.
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_SYNCNT, 1)
    return made
