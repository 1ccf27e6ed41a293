"""The service managers of Linux and macOS, each for the user's own session."""

from __future__ import annotations

import plistlib
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from chimera import posix
from chimera.errors import ChimeraError, MissingError, UsageError
from chimera.settings import Settings
from chimera.text import one_line

_COMMAND_SECONDS = 120
_STOP_SECONDS = 90  # The gateway's turns drain for 30 s, and its worker's steps as long.

_UNIT = """\
[Unit]
Description=Chimera gateway and worker

[Service]
WorkingDirectory={folder}
ExecStart={command}
{environment}
Restart=on-failure
RestartSec=5
# Bad settings or a missing key: a restart would not help.
RestartPreventExitStatus=2 3
# Only the gateway gets SIGTERM, so that its commands can finish during the drain.
KillMode=mixed
TimeoutStopSec={seconds}

[Install]
WantedBy=default.target
"""


@dataclass(frozen=True)
class Service:
    command: Sequence[str]
    folder: Path
    environment: Mapping[str, str]


class Manager(ABC):
    file: Path
    logs: str
    """Where to read the service's output."""
    advice = ""

    @abstractmethod
    def render(self, service: Service) -> str:
        """Return the text of `file`."""

    @abstractmethod
    def start(self) -> None:
        """Run the service as `file` now describes it, and at every login."""

    @abstractmethod
    def stop(self) -> None:
        """End the service, and do not start it again."""

    @abstractmethod
    def state(self) -> str:
        """Return "running", or the manager's word for what it does instead."""


def of_this_machine(settings: Settings) -> Manager:
    if sys.platform == "darwin":
        return Launchd()
    return Systemd(settings.config_dir.parent)


class Systemd(Manager):
    logs = "journalctl --user -u chimera"
    advice = "To keep it running while you are logged out, run: loginctl enable-linger"

    def __init__(self, config: Path) -> None:
        self.file = config / "systemd/user/chimera.service"

    def render(self, service: Service) -> str:
        words = (*service.command, str(service.folder), *service.environment.values())
        if not all(word.isprintable() for word in words):
            raise UsageError("A service's folder, flags and settings must each be one line.")
        return _UNIT.format(
            folder=str(service.folder).replace("%", "%%"),
            command=" ".join(_quoted(word.replace("$", "$$")) for word in service.command),
            environment="\n".join(
                f"Environment={_quoted(f'{name}={value}')}"
                for name, value in service.environment.items()
            ),
            seconds=_STOP_SECONDS,
        )

    def start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self.file.name)
        _run("systemctl", "--user", "restart", self.file.name)

    def stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.file.name)

    def state(self) -> str:
        said = _run("systemctl", "--user", "is-active", self.file.name, check=False).strip()
        return "running" if said == "active" else said or "unknown"


class Launchd(Manager):
    _LABEL = "chimera.gateway"

    def __init__(self) -> None:
        self.file = Path.home() / f"Library/LaunchAgents/{self._LABEL}.plist"
        self.logs = str(Path.home() / "Library/Logs/chimera.log")
        self._session = f"gui/{posix.user_id()}"

    def render(self, service: Service) -> str:
        agent = {
            "Label": self._LABEL,
            "ProgramArguments": list(service.command),
            "WorkingDirectory": str(service.folder),
            "EnvironmentVariables": dict(service.environment),
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": _STOP_SECONDS,
            "StandardOutPath": self.logs,
            "StandardErrorPath": self.logs,
        }
        return plistlib.dumps(agent).decode()

    def start(self) -> None:
        self.stop()  # launchd reads the file only as it loads it.
        _run("launchctl", "bootstrap", self._session, str(self.file))

    def stop(self) -> None:
        if self.state() != "not loaded":
            _run("launchctl", "bootout", f"{self._session}/{self._LABEL}")

    def state(self) -> str:
        said = _run("launchctl", "print", f"{self._session}/{self._LABEL}", check=False)
        for line in said.splitlines():
            name, _, value = line.strip().partition(" = ")
            if name == "state":
                return value
        return "not loaded"


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'


def _run(*command: str, check: bool = True) -> str:
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            timeout=_COMMAND_SECONDS,
        )
    except FileNotFoundError:
        raise MissingError(
            f"This machine has no {command[0]}. Have its own supervisor run `chimera serve`."
        ) from None
    except subprocess.TimeoutExpired:
        raise ChimeraError(f"`{' '.join(command)}` did not end in time.") from None
    if check and done.returncode:
        raise ChimeraError(f"`{' '.join(command)}` failed: {one_line(done.stderr, 300)}")
    return done.stdout
