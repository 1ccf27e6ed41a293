"""Running `chimera` with a kill, or a disk that fills, at a chosen point of its work.

A point is the moment before a file is opened, written, renamed or removed, an SQL statement runs or
a process starts. A helper process imports Chimera once and forks for each command. Where it may,
it works on a small tmpfs in a mount namespace of its own; elsewhere a file-size limit stands in.
"""

import contextlib
import functools
import importlib
import itertools
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import traceback
from dataclasses import dataclass
from pathlib import Path

_MOUNT = ["unshare", "-rm", "sh", "-ec", 'mount -t tmpfs -o size=8m tmpfs "$0"; exec "$@"']
_EVENTS = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.symlink"}


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str
    points: int


class Machine:
    """`root` holds the workspace `work` and the user's folders."""

    def __init__(self, folder):
        try:
            self.tmpfs = not subprocess.run(
                [*_MOUNT, folder, "true"], capture_output=True
            ).returncode
        except FileNotFoundError:
            self.tmpfs = False
        prefix = [*_MOUNT, folder] if self.tmpfs else []
        self._helper = subprocess.Popen(
            [*prefix, sys.executable, __file__, folder, "tmpfs" if self.tmpfs else "limit"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._helper.stdout.readline() == "ready\n"
        self.root = Path(f"/proc/{self._helper.pid}/root{folder}") if self.tmpfs else folder
        self.workspace = self.root / "work"

    def reset(self, files):
        for path in self.root.iterdir():
            shutil.rmtree(path)
        self.workspace.mkdir()
        (self.root / "tmp").mkdir()
        for name, text in files.items():
            (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace / name).write_text(text)

    def run(self, *arguments, typed="", fault=None, at=0):
        """Run a command. `fault` is "kill" or "full"; the disk has room again afterwards."""
        order = [arguments, typed, fault, at, dict(os.environ)]
        print(json.dumps(order), file=self._helper.stdin, flush=True)
        return Ran(*json.loads(self._helper.stdout.readline()))

    def close(self):
        self._helper.communicate()


def _fill(root, mode):
    if mode == "limit":
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        return
    with contextlib.suppress(OSError), open(root / "ballast", "wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 20))


def _watch(root, at, strike):
    """Call `strike` at the point numbered `at`, and return the counter of points."""
    count, write, connect = itertools.count(1), os.write, sqlite3.connect

    def point(*_):
        if next(count) == at:
            strike()

    def audit(event, details):
        if event == "subprocess.Popen" or (event in _EVENTS and str(root) in str(details[0])):
            point()

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_trace_callback(lambda sql: sql.startswith(("SELECT", "--")) or point())
        return database

    sys.addaudithook(audit)
    os.write = lambda descriptor, data: point() or write(descriptor, data)
    sqlite3.connect = traced
    return count


def _child(root, mode, order, report):
    from chimera import cli

    arguments, typed, fault, at, environ = order
    os.environ.clear()
    os.environ.update(
        environ, **{f"XDG_{n}_HOME": f"{root}/{n}" for n in ("CONFIG", "STATE", "DATA")}
    )
    os.chdir(root / "work")
    with tempfile.TemporaryFile(buffering=0) as stdin:
        stdin.write(typed.encode())
        stdin.seek(0)
        os.dup2(stdin.fileno(), 0)
    os.environ.pop("CHIMERA_TEST_POINTS", None)
    tempfile.tempdir = f"{root}/tmp"
    sys.stdin, sys.stdout, sys.stderr = map(open, (0, 1, 2), "rww", (-1, 1, 1))
    kill = functools.partial(os.kill, os.getpid(), signal.SIGKILL)
    count = _watch(root, at, kill if fault == "kill" else functools.partial(_fill, root, mode))
    code = 70
    try:
        cli.main(arguments)
    except SystemExit as exit:
        code = exit.code or 0
    except BaseException:
        traceback.print_exc()
    print(json.dumps([next(count) - 1, list(sys.modules)]), file=report, flush=True)
    os._exit(code)


def _run(root, mode, order):
    pipes = [os.pipe() for _ in range(3)]
    if not (pid := os.fork()):
        os.dup2(pipes[0][1], 1)
        os.dup2(pipes[1][1], 2)
        _child(root, mode, order, os.fdopen(pipes[2][1], "w"))
    texts = [""] * 3

    def read(number):
        os.close(pipes[number][1])
        with open(pipes[number][0]) as pipe:
            texts[number] = pipe.read()

    readers = [threading.Thread(target=read, args=[number]) for number in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        for reader in readers:
            step(reader)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    (root / "ballast").unlink(missing_ok=True)
    points, modules = json.loads(texts[2] or "[0, []]")
    for name in modules:  # So that the next child starts with them.
        if name not in sys.modules and not name.endswith("__main__"):
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
    return [code, *texts[:2], points]


if __name__ == "__main__":
    print("ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(_run(Path(sys.argv[1]), sys.argv[2], json.loads(line))), flush=True)
