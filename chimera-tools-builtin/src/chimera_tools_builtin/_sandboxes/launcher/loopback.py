"""Keeping a command off the network when it cannot have a network namespace.

Landlock knows ports but not addresses. So a seccomp filter passes each `socket` call to the
supervisor, which answers with a socket tied to the loopback device; only a privileged process
can untie it. Landlock then closes the ports on which this machine already listens.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import struct
import threading

from .kernel import call, landlock_version

# The audit architecture, then the numbers of seccomp, socket, sendto, sendmsg and sendmmsg.
_MACHINES = {
    "x86_64": (0xC000003E, 317, 41, 44, 46, 307),
    "aarch64": (0xC00000B7, 277, 198, 206, 211, 269),
}
_IO_URING_SETUP, _FOREIGN_CALLS = 425, 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_RECEIVE, _ANSWER, _ADD_HANDLE = 0xC0502100, 0xC0182101, 0x40182103
_NEW_LISTENER, _AS_ANSWER = 8, 2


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
        machine = os.uname().machine
        if machine not in _MACHINES:
            raise OSError(f"there are no namespaces, and no seccomp filter for {machine}")
        code = _program(*_MACHINES[machine])
        buffer = ctypes.create_string_buffer(code)
        program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
        listener = call("syscall", _MACHINES[machine][1], 1, _NEW_LISTENER, program)
        socket.send_fds(self._command, [b"."], [listener])
        os.close(listener)

    def serve(self) -> None:
        self._command.close()
        for listener in socket.recv_fds(self._supervisor, 1, 1)[1]:
            threading.Thread(target=_answer_all, args=[listener], daemon=True).start()


def _program(arch: int, _: int, socket_call: int, sendto: int, sendmsg: int, many: int) -> bytes:
    def step(code: int, value: int, skip: int = 0) -> bytes:
        return struct.pack("HBBI", code, 0, skip, value)

    def when(test: int, value: int, *then: bytes) -> bytes:
        body = b"".join(then)
        return step(test, value, len(body) // 8) + body

    def fail(number: int) -> bytes:
        return step(_RETURN, _FAIL | number)

    allow, ask = step(_RETURN, _ALLOW), step(_RETURN, _ASK)

    def no_fast_open(number: int, flags_at: int) -> bytes:
        # It would connect without Landlock's check of the port.
        refuse = when(_IF_ANY_BIT, socket.MSG_FASTOPEN, fail(errno.EOPNOTSUPP))
        return when(_IF_EQUAL, number, step(_LOAD, 16 + 8 * flags_at), refuse, allow)

    # Before version 9, Landlock cannot keep a command from other programs' Unix sockets.
    unix = allow if landlock_version() >= 9 else fail(errno.EACCES)
    by_family = (
        step(_LOAD, 16),
        when(_IF_EQUAL, socket.AF_INET, ask),
        when(_IF_EQUAL, socket.AF_INET6, ask),
        when(_IF_EQUAL, socket.AF_UNIX, unix),
        when(_IF_EQUAL, socket.AF_NETLINK, allow),
        fail(errno.EAFNOSUPPORT),
    )
    by_call = (
        step(_LOAD, 0),
        when(_IF_AT_LEAST, _FOREIGN_CALLS, fail(errno.ENOSYS)),
        when(_IF_EQUAL, _IO_URING_SETUP, fail(errno.ENOSYS)),
        when(_IF_EQUAL, socket_call, *by_family),
        no_fast_open(sendto, 3),
        no_fast_open(sendmsg, 2),
        no_fast_open(many, 3),
        allow,
    )
    return step(_LOAD, 4) + when(_IF_EQUAL, arch, *by_call) + fail(errno.ENOSYS)


def _answer_all(listener: int) -> None:
    while True:
        request = bytearray(80)
        try:
            fcntl.ioctl(listener, _RECEIVE, request)
        except (FileNotFoundError, InterruptedError):  # The caller is gone.
            continue
        ticket, family, kind, protocol = struct.unpack_from("Q24xi4xi4xi", request)
        try:
            with _tied(family, kind, protocol) as made:
                flags = os.O_CLOEXEC if kind & socket.SOCK_CLOEXEC else 0
                answer = struct.pack("Q4I", ticket, _AS_ANSWER, made.fileno(), 0, flags)
                fcntl.ioctl(listener, _ADD_HANDLE, answer)
        except OSError as error:
            with contextlib.suppress(OSError):
                refusal = struct.pack("QqiI", ticket, 0, -(error.errno or errno.EACCES), 0)
                fcntl.ioctl(listener, _ANSWER, refusal)


def _tied(family: int, kind: int, protocol: int) -> socket.socket:
    # UDP could carry data out through a name server on this machine.
    if kind & 0xF != socket.SOCK_STREAM or protocol not in (0, socket.IPPROTO_TCP):
        raise OSError(errno.ENETUNREACH, "only TCP")
    made = socket.socket(family, kind, protocol)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    # A connection to another machine gets no answer: give up on it in seconds.
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_SYNCNT, 1)
    return made
