"""A throwaway PostgreSQL cluster, from the binaries that Debian's `postgresql` installs."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

_names = itertools.count(1)


def _binaries() -> Path:
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        raise RuntimeError("These tests need PostgreSQL: apt-get install postgresql")
    return Path(found[0]).parent


class PostgresCluster:
    """Runs on loopback inside a `with` block. PostgreSQL refuses root, so root uses `nobody`."""

    def __enter__(self) -> "PostgresCluster":
        self._folder = Path(tempfile.mkdtemp(prefix="chimera-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        try:
            self._run("initdb", "--no-sync", "--auth=trust", "-U", "chimera", "-E", "UTF8")
            self.start()
        except BaseException:
            shutil.rmtree(self._folder)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if (self._folder / "data/postmaster.pid").exists():
                self.stop()
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def database(self) -> str:
        """Create an empty database, and return its value for CHIMERA_DATABASE_URL."""
        name = f"test{next(_names)}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "chimera", name)
        # On a busy machine, the server may need longer than the usual 10 s to answer.
        return f"postgresql://chimera@127.0.0.1:{self.port}/{name}?connect_timeout=120"

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        # After a crash the server would sync each of its files, which a busy disk makes very slow.
        options += " -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", "log", "-o", options)

    def stop(self) -> None:
        """Stop as a crash would: with no checkpoint, and every connection cut."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def restart(self) -> None:
        self.stop()
        self.start()

    def _run(self, program: str, *arguments: str) -> None:
        done = subprocess.run(
            [_binaries() / program, *arguments],
            cwd=self._folder,
            env={"PGDATA": str(self._folder / "data"), "PATH": os.defpath, "LC_ALL": "C"},
            user=self._user,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
