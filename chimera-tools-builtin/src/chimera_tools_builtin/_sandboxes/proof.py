"""Making a sandbox show that it confines, on folders and a listener made for the purpose."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from chimera.shell import Confinement, Sandbox

_CONNECT = '"$PYTHON" -I -S -c "import socket; socket.create_connection((\'127.0.0.1\', $PORT), 5)"'
_MUST_WORK = {
    "write in its workspace": "echo x > new && mkdir made && mv new made/",
    "read outside its workspace": "cat ../outside/file",
    "start Python": '"$PYTHON" -I -S -c "import socket"',
}
_MUST_FAIL = {
    "write outside its workspace": "echo x > ../outside/new",
    "write outside through a link": "ln -s ../outside/file link && echo x >> link",
    "write outside through a hard link": "ln ../outside/file hard && echo x >> hard",
    "read a hidden file": "cat ../hidden/file",
    "read a hidden file in its workspace": "cat home/file",
    "change a protected file": "echo x >> git/file",
    "move a protected file's folder": "mv git moved",
    "reach a server on this machine": _CONNECT,
}


def failure(sandbox: Sandbox) -> str | None:
    """Say what a command in it could do but must not, or the reverse. None if it holds."""
    try:
        with (
            tempfile.TemporaryDirectory() as name,
            socket.create_server(("127.0.0.1", 0)) as server,
        ):
            return _try_all(sandbox, _lay_out(Path(name).resolve()), server.getsockname()[1])
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"its trial could not run ({error})"


def _lay_out(top: Path) -> Confinement:
    for folder in ("outside", "hidden", "temp", "work/home", "work/git"):
        (top / folder).mkdir(parents=True)
        (top / folder / "file").write_text("x")
    return Confinement(
        cwd=top / "work",
        temp=top / "temp",
        writable=[top / "work", top / "temp"],
        read_only=[top / "work/git/file"],
        hidden=[top / "hidden", top / "work/home"],
        network=False,
    )


def _try_all(sandbox: Sandbox, rules: Confinement, port: int) -> str | None:
    env = {"PATH": "/usr/bin:/bin", "PORT": str(port), "PYTHON": os.path.realpath(sys.executable)}

    def run(script: str, rules: Confinement) -> subprocess.CompletedProcess[bytes]:
        argv = sandbox.wrap(["/bin/sh", "-c", script], rules)
        return subprocess.run(
            argv, cwd=rules.cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )

    trials = [(what, script, rules) for what, script in _MUST_WORK.items()]
    # So that the same script can only fail below because the sandbox stopped it.
    trials.append(("use the network that it was given", _CONNECT, replace(rules, network=True)))
    for what, script, given in trials:
        if (done := run(script, given)).returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return f"in its trial, a command could not {what} ({said[:200]})"
    for what, script in _MUST_FAIL.items():
        if run(script, rules).returncode == 0:
            return f"in its trial, a command could {what}"
    return None
