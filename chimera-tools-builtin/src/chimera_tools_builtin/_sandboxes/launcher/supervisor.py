"""Starting the confined command, and seeing that nothing it started outlives it."""

import contextlib
import json
import os
import signal
import sys

from . import kernel, namespaces

_ADOPT_ORPHANS = 36
_CANNOT_RUN = 126


def main(arguments: list[str]) -> int:
    split = arguments.index("--")
    options, argv = json.loads(arguments[0]), arguments[split + 1 :]
    grants = [(right, path) for right, _, path in (a.partition("=") for a in arguments[1:split])]
    broker, add_filter, ports = None, None, set[int]()
    try:
        if options["mounts"] is not None:
            namespaces.enter(options["mounts"], options["network"])
        elif not options["network"]:
            from . import loopback

            ports = loopback.listening_ports() - set(options["ports"])
            add_filter = loopback.submit_to_watcher
            if not options["watched"]:
                broker = loopback.Broker()
                add_filter = broker.submit
        os.chdir(options["cwd"])
        kernel.call("prctl", _ADOPT_ORPHANS, 1, 0, 0, 0)
        kernel.drop_privileges()
        command = os.fork()
        if command == 0:
            kernel.restrict(grants, ports)
            if add_filter:
                add_filter()
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
                signal.signal(number, signal.SIG_DFL)
            os.execv(argv[0], argv)
    except OSError as error:
        print(f"Landlock could not confine the command: {error}", file=sys.stderr)
        return _CANNOT_RUN
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        if broker:
            broker.serve()
        return _wait_for(command)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _end_descendants()


def _wait_for(command: int) -> int:
    while True:
        child, status = os.wait()
        if child == command:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _end_descendants() -> None:
    # A daemon that left the process group is adopted here once its parent dies.
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            children = _children()
            for child in children:
                os.kill(child, signal.SIGKILL)
            for child in children:
                os.waitpid(child, 0)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found
