"""The system calls that change files: a filter that stops them, and the paths that they name."""

from __future__ import annotations

import errno
import os
import socket
import struct
from typing import Literal, NamedTuple

from chimera_tools_builtin._sandboxes.launcher import bpf

Kind = Literal["open", "alter", "name", "move", "link", "bind"]


class Place(NamedTuple):
    """Which of a call's arguments name one file. With no `text`, `folder` is the file itself."""

    folder: int | None
    text: int | None
    follows: bool = False
    """Whether a symbolic link at the end is followed, unless the flags say otherwise."""


class Shape(NamedTuple):
    x86_64: int
    aarch64: int | None
    kind: Kind
    places: tuple[Place, ...]
    flags: int | None = None


_PATH, _FOLLOWED = (Place(None, 0),), (Place(None, 0, True),)
_AT, _AT_FOLLOWED = (Place(0, 1),), (Place(0, 1, True),)
_TWO_PATHS, _TWO_AT = (Place(None, 0), Place(None, 1)), (Place(0, 1), Place(2, 3))
_HANDLE = (Place(0, None),)
_SHAPES = {
    "open": Shape(2, None, "open", _FOLLOWED, 1),
    "openat": Shape(257, 56, "open", _AT_FOLLOWED, 2),
    "openat2": Shape(437, 437, "open", _AT_FOLLOWED),
    "creat": Shape(85, None, "open", _FOLLOWED),
    "truncate": Shape(76, 45, "alter", _FOLLOWED),
    "chmod": Shape(90, None, "alter", _FOLLOWED),
    "fchmod": Shape(91, 52, "alter", _HANDLE),
    "fchmodat": Shape(268, 53, "alter", _AT_FOLLOWED),
    "fchmodat2": Shape(452, 452, "alter", _AT_FOLLOWED, 3),
    "chown": Shape(92, None, "alter", _FOLLOWED),
    "fchown": Shape(93, 55, "alter", _HANDLE),
    "lchown": Shape(94, None, "alter", _PATH),
    "fchownat": Shape(260, 54, "alter", _AT_FOLLOWED, 4),
    "setxattr": Shape(188, 5, "alter", _FOLLOWED),
    "lsetxattr": Shape(189, 6, "alter", _PATH),
    "fsetxattr": Shape(190, 7, "alter", _HANDLE),
    "setxattrat": Shape(463, 463, "alter", _AT_FOLLOWED, 2),
    "utime": Shape(132, None, "alter", _FOLLOWED),
    "utimes": Shape(235, None, "alter", _FOLLOWED),
    "futimesat": Shape(261, None, "alter", _AT_FOLLOWED),
    "utimensat": Shape(280, 88, "alter", _AT_FOLLOWED, 3),
    "mkdir": Shape(83, None, "name", _PATH),
    "mkdirat": Shape(258, 34, "name", _AT),
    "mknod": Shape(133, None, "name", _PATH),
    "mknodat": Shape(259, 33, "name", _AT),
    "rmdir": Shape(84, None, "name", _PATH),
    "unlink": Shape(87, None, "name", _PATH),
    "unlinkat": Shape(263, 35, "name", _AT),
    "symlink": Shape(88, None, "name", (Place(None, 1),)),
    "symlinkat": Shape(266, 36, "name", (Place(1, 2),)),
    "rename": Shape(82, None, "move", _TWO_PATHS),
    "renameat": Shape(264, 38, "move", _TWO_AT),
    "renameat2": Shape(316, 276, "move", _TWO_AT),
    "link": Shape(86, None, "link", _TWO_PATHS),
    "linkat": Shape(265, 37, "link", _TWO_AT, 4),
    "bind": Shape(49, 200, "bind", ()),
}
_BY_NUMBER = {getattr(shape, os.uname().machine, None): shape for shape in _SHAPES.values()}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_AT_CWD, _AT_NO_FOLLOW, _AT_FOLLOW = -100, 0x100, 0x400
_OPENAT2, _RESOLVE_IN_ROOT, _SET_DUMPABLE = 437, 0x10, 4
_MAX_PATH, _MAX_LINKS = 4096, 40


def program(*, sockets: bool) -> bytes:
    """Return the filter. With `sockets`, it also stops each call for an internet socket."""
    machine = bpf.machine()
    rules = []
    for number, shape in _BY_NUMBER.items():
        if number is None:
            continue
        if shape.kind == "open" and shape.flags is not None:
            to_write = bpf.when_any_bit(_WRITING, bpf.ASK)
            rules.append(bpf.when(number, bpf.argument(shape.flags), to_write, bpf.ALLOW))
        else:
            rules.append(bpf.when(number, bpf.ASK))
    # A process that is not dumpable could not be read, so asking for that does nothing.
    stay_readable = bpf.when(_SET_DUMPABLE, bpf.fail(0))
    rules.append(bpf.when(machine.prctl, bpf.argument(0), stay_readable, bpf.ALLOW))
    if sockets:
        families = [bpf.when(family, bpf.ASK) for family in (socket.AF_INET, socket.AF_INET6)]
        rules.append(bpf.when(machine.socket, bpf.argument(0), *families, bpf.ALLOW))
    return bpf.program(*rules)


class Call:
    """One stopped call. Reading it raises `OSError` if its arguments are bad or out of reach."""

    def __init__(self, request: bytes | bytearray) -> None:
        self.ticket, self.thread, self.number = struct.unpack_from("QI4xi", request)
        self.arguments: tuple[int, ...] = struct.unpack_from("6Q", request, 32)
        self.by_handle = False
        """Whether it reaches its file through a descriptor. Known after `paths`."""
        self._folder_is_root = False

    @property
    def kind(self) -> Kind:
        return _BY_NUMBER[self.number].kind

    def paths(self) -> list[str]:
        """Return the real paths that the call names, as the command sees them."""
        shape = _BY_NUMBER[self.number]
        if shape.kind == "bind":
            return self._socket_file()
        flags = 0 if shape.flags is None else self.arguments[shape.flags]
        if self.number == _OPENAT2:  # Its flags are in memory, out of the filter's sight.
            flags, _, resolve = struct.unpack("3Q", self._read(self.arguments[2], 24).ljust(24))
            self._folder_is_root = bool(resolve & _RESOLVE_IN_ROOT)
            if not flags & _WRITING:
                return []
        places = list(shape.places)
        if shape.kind == "open":
            if flags & os.O_DIRECTORY:  # O_TMPFILE: the file has no name until it is linked.
                return []
            if flags & os.O_CREAT and flags & os.O_EXCL:
                flags |= os.O_NOFOLLOW
            places[0] = places[0]._replace(follows=not flags & os.O_NOFOLLOW)
        elif flags & (_AT_FOLLOW | _AT_NO_FOLLOW):
            places[0] = places[0]._replace(follows=bool(flags & _AT_FOLLOW))
        return [self._path(place) for place in places]

    def _path(self, place: Place) -> str:
        text = ""
        if place.text is not None and self.arguments[place.text]:
            text = _string(self._read(self.arguments[place.text], _MAX_PATH))
        folder = _AT_CWD
        if place.folder is not None:
            (folder,) = struct.unpack_from("i", struct.pack("Q", self.arguments[place.folder]))
        if not text and folder != _AT_CWD:
            self.by_handle = True
        return self._resolve(folder, text, place.follows)

    def _socket_file(self) -> list[str]:
        address = self._read(self.arguments[1], min(self.arguments[2], 128))
        name = _string(address[2:])
        if address[:2] != struct.pack("H", socket.AF_UNIX) or not name:
            return []
        return [self._resolve(_AT_CWD, name, False)]

    def _read(self, address: int, size: int) -> bytes:
        if address >= 1 << 63:
            raise OSError(errno.EFAULT, "bad address")
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def _resolve(self, folder: int, text: str, follows: bool) -> str:
        """Follow links as the kernel is about to, in the command's own view of the files."""
        process, path = f"/proc/{self.thread}", ""
        if self._folder_is_root or not text.startswith("/"):
            start = "cwd" if folder == _AT_CWD else f"fd/{folder}"
            path = os.readlink(f"{process}/{start}").rstrip("/")
        root = path if self._folder_is_root else ""
        parts, links = _parts(text), 0
        while parts and links <= _MAX_LINKS:
            part = parts.pop()
            if part == "..":
                if path != root:
                    path = path.rpartition("/")[0]
                continue
            target = _link(process, f"{path}/{part}") if parts or follows else None
            if target is None:
                path = f"{path}/{part}"
                continue
            if not parts and path.startswith("/proc/"):
                self.by_handle = True
            if target.startswith("/"):
                path = root
            parts += _parts(target)
            links += 1
        return path or "/"


def _string(data: bytes) -> str:
    return os.fsdecode(data.partition(b"\0")[0])


def _parts(text: str) -> list[str]:
    """Split a path into its names, the last first."""
    return [part for part in reversed(text.split("/")) if part not in ("", ".")]


def _link(process: str, path: str) -> str | None:
    """Return where a link leads for `process`, or None if the path is no link."""
    seen = f"{process}/root{path}"
    for own in ("/proc/self", "/proc/thread-self"):
        if path == own or path.startswith(f"{own}/"):
            seen = process + path.removeprefix(own)
    try:
        return os.readlink(seen)
    except OSError:
        return None
