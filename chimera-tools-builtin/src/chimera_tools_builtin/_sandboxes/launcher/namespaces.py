"""A private network and a private view of the file system."""

import fcntl
import os
import struct

from .kernel import call

_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE = 442, -100, 0x8000
_SET_FLAGS, _UP = 0x8914, 1


def enter(mounts: list[list[str]], network: bool) -> None:
    """Make the root read-only and apply `mounts`. Without `network`, leave only a new loopback."""
    flags = _NEW_MOUNTS | _NEW_IPC | (0 if network else _NEW_NETWORK)
    try:
        call("unshare", flags)
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        call("unshare", flags | _NEW_USER)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    if not network:
        handle = call("socket", 2, 2, 0)
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        os.close(handle)
    _mount(None, "/", None, _RECURSIVE | _PRIVATE)
    _apply(mounts)


def _apply(mounts: list[list[str]]) -> None:
    # Opened first, because one mount can cover the source of the next.
    sources = [os.open(source, os.O_PATH) for _, source, _ in mounts]
    _set_read_only("/", True, _AT_RECURSIVE)
    if os.path.isdir("/dev/shm"):
        _mount("tmpfs", "/dev/shm", "tmpfs", 0)
    if os.path.isdir("/dev/pts"):
        _mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666")
    for (kind, _, target), handle in zip(mounts, sources, strict=True):
        source = f"/proc/self/fd/{handle}"
        if not os.path.exists(target):
            folder = kind == "empty" or os.path.isdir(source)
            os.makedirs(target if folder else os.path.dirname(target), exist_ok=True)
            if not folder:
                os.close(os.open(target, os.O_CREAT | os.O_WRONLY, 0o600))
        if kind == "empty":
            _mount("tmpfs", target, "tmpfs", 0)
        elif kind == "overlay":
            _overlay(source, target)
        else:
            _mount(source, target, None, _BIND | _RECURSIVE)
            if kind == "write":
                _make_writable(target)
        os.close(handle)
    for kind, _, target in mounts:
        if kind == "empty":
            _set_read_only(target, True, 0)


def _overlay(source: str, target: str) -> None:
    """Show `source` at `target`, with any changes kept in memory until the command ends."""
    _mount("tmpfs", target, "tmpfs", 0)
    os.chdir(target)
    os.mkdir("upper")
    os.mkdir("work")
    options = f"lowerdir={source},upperdir=upper,workdir=work,userxattr"
    _mount("overlay", target, "overlay", 0, options)


def _make_writable(target: str) -> None:
    # The kernel refuses where the mount was read-only to begin with.
    for flags in (_AT_RECURSIVE, 0):
        try:
            _set_read_only(target, False, flags)
        except PermissionError:
            continue
        return


def _mount(source: str | None, target: str, kind: str | None, flags: int, data: str = "") -> None:
    names = (None if text is None else os.fsencode(text) for text in (source, target, kind))
    call("mount", *names, flags, data.encode())


def _set_read_only(path: str, on: bool, flags: int) -> None:
    change = struct.pack("4Q", on, not on, 0, 0)
    call("syscall", _MOUNT_SETATTR, _AT_CWD, os.fsencode(path), flags, change, len(change))
