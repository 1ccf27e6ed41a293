"""Making and comparing folders, independently of the code under test."""

import os
import stat
import subprocess
from pathlib import Path


def write(root, files):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def picture(root, skip=(".chimera",)):
    """Every path beneath `root` with its type, mode and content."""
    found = {}
    for entry in os.scandir(root):
        if entry.name in skip:
            continue
        mode = entry.stat(follow_symlinks=False).st_mode
        if stat.S_ISLNK(mode):
            found[entry.name] = ("link", os.readlink(entry))
        elif stat.S_ISDIR(mode):
            found[entry.name] = (mode, picture(entry.path, skip))
        else:
            found[entry.name] = (mode, Path(entry).read_bytes() if stat.S_ISREG(mode) else None)
    return found


def git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def repository(root, files):
    write(root, files)
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start")
