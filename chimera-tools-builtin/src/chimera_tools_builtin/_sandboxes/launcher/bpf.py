"""Writing and installing seccomp filters."""

import ctypes
import errno
import os
import struct
from collections import namedtuple

from .kernel import call

# The audit architecture, then the numbers of system calls.
Machine = namedtuple("Machine", "arch seccomp prctl socket sendto sendmsg sendmmsg")
_MACHINES = {
    "x86_64": Machine(0xC000003E, 317, 157, 41, 44, 46, 307),
    "aarch64": Machine(0xC00000B7, 277, 167, 198, 206, 211, 269),
}
_IO_URING_SETUP, _FOREIGN_CALLS = 425, 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06

NEW_LISTENER = 8
RECEIVE, ANSWER = 0xC0502100, 0xC0182101


def machine() -> Machine:
    name = os.uname().machine
    if name not in _MACHINES:
        raise OSError(f"there is no seccomp filter for {name}")
    return _MACHINES[name]


def _step(code: int, value: int, skip: int = 0) -> bytes:
    return struct.pack("HBBI", code, 0, skip, value)


def _branch(test: int, value: int, *then: bytes) -> bytes:
    body = b"".join(then)
    return _step(test, value, len(body) // 8) + body


ALLOW, ASK = _step(_RETURN, 0x7FFF0000), _step(_RETURN, 0x7FC00000)


def fail(number: int) -> bytes:
    return _step(_RETURN, 0x00050000 | number)


def argument(index: int) -> bytes:
    """Make the tests that follow look at one of the call's arguments."""
    return _step(_LOAD, 16 + 8 * index)


def when(value: int, *then: bytes) -> bytes:
    return _branch(_IF_EQUAL, value, *then)


def when_any_bit(bits: int, *then: bytes) -> bytes:
    return _branch(_IF_ANY_BIT, bits, *then)


def program(*rules: bytes) -> bytes:
    """Join rules on a call's number. Refuse io_uring and 32-bit calls, which would pass them by."""
    absent = fail(errno.ENOSYS)
    by_call = (
        _step(_LOAD, 0),
        _branch(_IF_AT_LEAST, _FOREIGN_CALLS, absent),
        when(_IO_URING_SETUP, absent),
        *rules,
        ALLOW,
    )
    return _step(_LOAD, 4) + when(machine().arch, *by_call) + absent


def install(code: bytes, flags: int) -> int:
    """Filter this thread and all that it starts. With `NEW_LISTENER`, return the listener."""
    buffer = ctypes.create_string_buffer(code)
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    return call("syscall", machine().seccomp, 1, flags, header)
