"""`chimera service`, against service managers that only note what they are told."""

import plistlib
import shlex
import sys
from pathlib import Path

import pytest

from chimera.settings import Settings
from chimera_server._service import managers

TOKEN = "123456:stand-in-telegram-token"
MANAGER = """#!/bin/sh
echo "$*" >> "$0.log"
[ -e "$0.broken" ] && { echo "Failed to connect to bus" >&2; exit 1; }
case "$*" in
  *restart*|bootstrap*) : > "$0.on" ;;
  *disable*|bootout*) /bin/rm "$0.on" ;;
  *is-active*) [ -e "$0.on" ] && echo active || { echo inactive; exit 3; } ;;
  print*) [ -e "$0.on" ] && printf '\\tstate = running\\n' || exit 113 ;;
esac
"""


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """Nothing else is on the PATH, so no test can reach the real ones."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(MANAGER)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CHIMERA_TELEGRAM_BOT_TOKEN", TOKEN)
    monkeypatch.setenv("CHIMERA_TELEGRAM_ME", "42")
    return folder


@pytest.fixture(params=["systemd", "launchd"])
def manager(request, monkeypatch):
    chosen = managers.Systemd(Settings().config_dir.parent)
    if request.param == "launchd":
        chosen = managers.Launchd()
    monkeypatch.setattr(managers, "of_this_machine", lambda settings: chosen)
    return chosen


def test_install_status_and_uninstall(chimera, manager):
    assert chimera("service", "status").exit_code == 1
    shown = chimera("service", "install", "--print").stdout
    assert shown == chimera("service", "--print").stdout and not manager.file.exists()
    for _ in range(2):
        assert chimera("service", "install").exit_code == 0
    assert manager.file.read_text() == shown
    assert "--telegram" in shown and "CHIMERA_TELEGRAM_ME" in shown and TOKEN not in shown
    assert TOKEN in (Settings().config_dir / ".env").read_text()
    status = chimera("service", "status")
    assert (status.exit_code, status.stdout.splitlines()[0]) == (0, "The service is running.")
    assert chimera("service", "uninstall").exit_code == 0
    assert not manager.file.exists() and manager.state() != "running"


def test_the_service_sends_traces_where_the_shell_does(chimera, manager, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "https://collector.example")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=stand-in-key")
    assert chimera("service", "install").exit_code == 0
    written = manager.file.read_text()
    assert "https://collector.example" in written and "stand-in-key" not in written
    seen_by_service = Settings({"XDG_CONFIG_HOME": str(Settings().config_dir.parent)})
    assert seen_by_service.raw("OTEL_EXPORTER_OTLP_HEADERS") == "x-team=stand-in-key"


def test_a_manager_that_fails_or_is_absent_leaves_no_file(chimera, manager, programs):
    for name in ("systemctl", "launchctl"):
        (programs / f"{name}.broken").touch()
    failed = chimera("service", "install")
    assert failed.exit_code == 1 and "Failed to connect to bus" in failed.stderr
    for name in ("systemctl", "launchctl"):
        (programs / name).unlink()
    assert chimera("service", "install").exit_code == 3
    assert not manager.file.exists()


@pytest.mark.parametrize("flags", [["--prot", "1"], ["--port", "x"], ["--mcp"], ["pair"], ["x"]])
def test_flags_are_checked_as_serve_would(chimera, flags):
    assert chimera("service", "install", "--print", *flags).exit_code == 2


def test_odd_paths_survive_both_formats(tmp_path):
    command = [sys.executable, "-w", 'my "50%" $HOME \\ <dir>']
    service = managers.Service(command, Path("/home/a b/100%"), {"TZ": "a $b%"})
    assert (
        plistlib.loads(managers.Launchd().render(service).encode())["ProgramArguments"] == command
    )
    unit = managers.Systemd(tmp_path).render(service)
    fields = dict(line.split("=", 1) for line in unit.splitlines() if "=" in line)
    assert shlex.split(fields["ExecStart"])[2] == 'my "50%%" $$HOME \\ <dir>'
    assert (fields["WorkingDirectory"], fields["Environment"]) == ("/home/a b/100%%", '"TZ=a $b%%"')
