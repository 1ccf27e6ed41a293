"""Running pip or uv on this very environment, whether a venv, pipx's or `uv tool`'s."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera.errors import ChimeraError, MissingError

if TYPE_CHECKING:
    from chimera.settings import Settings

_SHOWN_LINES = 20


class Installer:
    """Paths must be absolute: it works in an empty folder, out of reach of a project's files."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._uv = None if find_spec("pip") else shutil.which("uv")
        if not (self._uv or find_spec("pip")):
            raise MissingError(
                f"This environment has no pip, and uv is not on PATH. "
                f"Run: {sys.executable} -m ensurepip"
            )

    def install(self, arguments: Sequence[str], constraints: Sequence[str]) -> None:
        self._pip("install", *arguments, constraints=constraints)

    def reinstall(
        self, requirements: dict[str, list[str]], others: Sequence[str], constraints: Sequence[str]
    ) -> None:
        """Install each named requirement anew, even if its version is the one that is installed."""
        arguments = [word for words in requirements.values() for word in words]
        if self._uv:
            anew = [f"--reinstall-package={name}" for name in requirements]
            self.install([*anew, *arguments, *others], constraints)
            return
        self.install([*arguments, *others], constraints)
        # pip builds a folder anew, but passes over such a wheel.
        if wheels := [word for word in arguments if word.endswith(".whl")]:
            self._pip("install", "--force-reinstall", "--no-deps", *wheels)

    def uninstall(self, names: Sequence[str]) -> None:
        self._pip("uninstall", *names, *([] if self._uv else ["--yes"]))

    def plugins(self) -> list[dict[str, Any]]:
        """Load the plugins in a new process, since this one has the old code."""
        command = [sys.executable, "-m", "chimera", "features", "--json"]
        *_, result = self.run(command, "Starting Chimera").splitlines()  # A plugin may print.
        found: list[dict[str, Any]] = json.loads(result)["plugins"]
        return found

    def _pip(self, *words: str, constraints: Sequence[str] = ()) -> None:
        if self._uv:
            command = [self._uv, "pip", *words, "--python", sys.executable]
        else:
            command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *words]
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
            if constraints:
                print(*constraints, sep="\n", file=file, flush=True)
                command += ["--constraint", file.name]
                # Or uv would install a checkout's members as editable, from its workspace table.
                command += ["--no-sources"] if self._uv else []
            self.run(command, "uv" if self._uv else "pip")

    def run(self, command: Sequence[str | Path], what: str) -> str:
        with tempfile.TemporaryDirectory() as empty:
            done = subprocess.run(
                command,
                cwd=empty,
                env=self._settings.environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
        if done.returncode:
            said = (done.stdout + done.stderr).strip().splitlines()[-_SHOWN_LINES:]
            raise ChimeraError("\n".join([f"{what} failed:", *said]))
        return done.stdout
