"""Landlock and capabilities, which the standard library has no calls for."""

import contextlib
import ctypes
import os
import stat
import struct

_libc = ctypes.CDLL(None, use_errno=True)

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICE = 1 << 6 | 1 << 11
_TRUNCATE, _IOCTL, _RESOLVE_UNIX = 1 << 14, 1 << 15, 1 << 16
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL | _RESOLVE_UNIX
_RIGHTS = {
    "list": _READ_DIR,
    "read": _EXECUTE | _READ_FILE,
    "connect": _RESOLVE_UNIX,
    "write": ~_MAKE_DEVICE,
}
# The number of file rights that Landlock knows, from each version on.
_KNOWN_RIGHTS = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}
_CONNECT_TCP = 2
_SCOPE_SOCKETS_AND_SIGNALS = 3
_NO_NEW_PRIVS = 38
_CHOWN_DAC_OVERRIDE_FOWNER = 0b1011


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call a function of the C library, raising `OSError` if it fails."""
    words = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return result


def landlock_version() -> int:
    """Return the version of the kernel's Landlock interface, or 0 if it has none."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def forbid_new_privileges() -> None:
    """Keep this thread, and all that it starts, from gaining rights by running a program."""
    call("prctl", _NO_NEW_PRIVS, 1, 0, 0, 0)


def drop_privileges() -> None:
    """Give up every capability but root's rights over files, and the means to regain any."""
    forbid_new_privileges()
    header, sets = struct.pack("Ii", 0x20080522, 0), ctypes.create_string_buffer(24)
    call("capget", header, ctypes.addressof(sets))
    kept = struct.unpack("6I", sets.raw)[1] & _CHOWN_DAC_OVERRIDE_FOWNER if os.getuid() == 0 else 0
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def restrict(grants: list[tuple[str, str]], closed_ports: set[int]) -> None:
    """Confine this process to the granted (right, path) pairs, and keep it from some ports."""
    version = landlock_version()
    if not version:
        raise OSError("this kernel has no Landlock")
    handled = (1 << max(n for since, n in _KNOWN_RIGHTS.items() if since <= version)) - 1
    network = _CONNECT_TCP if closed_ports and version >= 4 else 0
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if version >= 6 else 0
    ruleset = call("syscall", _CREATE_RULESET, struct.pack("3Q", handled, network, scopes), 24, 0)
    for right, path in [("list", "/"), *grants]:
        # A path that is missing or cannot take a rule is simply not granted.
        with contextlib.suppress(OSError):
            _grant(ruleset, path, _RIGHTS[right] & handled)
    if network:
        add = _libc.syscall
        for port in set(range(1 << 16)) - closed_ports:
            add(_ADD_RULE, ruleset, 2, struct.pack("2Q", _CONNECT_TCP, port), 0)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _grant(ruleset: int, path: str, rights: int) -> None:
    handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISDIR(os.fstat(handle).st_mode):
            rights &= _ON_FILES
        call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
    finally:
        os.close(handle)
