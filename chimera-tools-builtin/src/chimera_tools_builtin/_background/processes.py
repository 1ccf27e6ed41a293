"""The background processes of one workspace and scope."""

from __future__ import annotations

import contextvars
import itertools
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import blocking, governed, shell
from chimera.errors import UsageError
from chimera.events import Notice, Report
from chimera.text import one_line
from chimera_tools_builtin._background import ports
from chimera_tools_builtin._hosts.grant import Grant

if TYPE_CHECKING:
    from chimera.capabilities import BackgroundProcess
    from chimera.runtime import Runtime

MAX_RUNNING, _MAX_ENDED, _MAX_PORTS = 8, 20, 16
OUTPUT_LIMIT = 1_000_000
_TEND_SECONDS = 0.25
_TAIL = 2000

_Places = dict[tuple[Path, str | None], "Processes"]


@dataclass(eq=False)
class Background:
    id: int
    command: str
    online: bool
    """It has the network or hosts, so what it prints and what it is told cross the boundary."""
    runtime: Runtime
    process: shell.Process
    network: ports.Network | None
    listening: dict[int, str] = field(default_factory=dict)
    forwards: dict[int, ports.Forward] = field(default_factory=dict)
    note: str = ""
    last_read: str = ""
    asked_to_stop: bool = False
    end_told: bool = False
    """The model knows that it has ended."""
    settled: threading.Event = field(default_factory=threading.Event)
    """It has ended, its ports are closed, and what it had no right to change is back."""

    @property
    def outside_ports(self) -> dict[int, int]:
        """For each of its ports, the one on this machine's loopback that leads there."""
        if self.network and self.network.private:
            return {port: forward.port for port, forward in list(self.forwards.items())}
        return {port: port for port in self.listening}

    @property
    def state(self) -> str:
        result = self.process.result
        if result:
            return (
                "was stopped" if result.interrupted else f"ended with exit code {result.exit_code}"
            )
        places = []
        for port, outside in sorted(self.outside_ports.items()):
            moved = f" (outside commands, localhost:{outside})" if outside != port else ""
            places.append(f"localhost:{port}{moved}")
        return f"is running, on {', '.join(places)}" if places else "is running"

    def to_dict(self) -> BackgroundProcess:
        result = self.process.result
        return {
            "id": self.id,
            "command": self.runtime.settings.redact(self.command),
            "running": result is None,
            "exit_code": result.exit_code if result else None,
            "ports": sorted(self.outside_ports.values()),
            "state": self.state,
            "output": (self.last_read + self.process.read(keep=True))[-_TAIL:],
        }

    def read(self) -> str:
        text = self.process.read()
        self.last_read = (self.last_read + text)[-_TAIL:]
        return text

    def stop(self) -> None:
        self.asked_to_stop = True
        self.process.stop()
        self.settled.wait()


class Processes:
    def __init__(self) -> None:
        self.all: dict[int, Background] = {}
        self._ids = itertools.count(1)
        self._lock = threading.RLock()
        self._visitors: set[ports.Network] = set()
        """The networks of the foreground commands that are running."""

    @classmethod
    def of(cls, runtime: Runtime) -> Processes:
        return _places(runtime).setdefault((runtime.workspace, runtime.scope), cls())

    @property
    def running(self) -> list[Background]:
        return [entry for entry in list(self.all.values()) if not entry.settled.is_set()]

    def get(self, id: int) -> Background:
        if id not in self.all:
            known = "; ".join(f"{e.id}: {one_line(e.command, 60)}" for e in self.running)
            raise UsageError(f"There is no background process {id}. Running: {known or 'none'}.")
        return self.all[id]

    def start(
        self, runtime: Runtime, command: str, online: bool, hosts: Sequence[shell.Host] = ()
    ) -> Background:
        if len(self.running) >= MAX_RUNNING:
            raise UsageError(f"{MAX_RUNNING} background processes are running. Stop one first.")
        network = self._network(runtime, online, hosts, lasting=True)
        try:
            bridge = network.bridge if network else None
            process = shell.start(
                runtime, command, network=online, limit=OUTPUT_LIMIT, bridge=bridge
            )
        except BaseException:
            if network:
                network.close()
            raise
        entry = Background(
            next(self._ids), command, online or bool(hosts), runtime, process, network
        )
        for id in [id for id, old in self.all.items() if old.settled.is_set()][:-_MAX_ENDED]:
            del self.all[id]
        self.all[entry.id] = entry
        self._announce(entry, quietly=True)
        # In the call's context, which is how that thread finds the event loop.
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._tend, entry), daemon=True).start()
        return entry

    @contextmanager
    def reachable(
        self, runtime: Runtime, online: bool, hosts: Sequence[shell.Host] = ()
    ) -> Iterator[ports.Network | None]:
        """Yield what lets a command reach its hosts and these processes, if it needs anything."""
        network = self._network(runtime, online, hosts, lasting=False)
        if network is None:
            yield None
            return
        with self._lock:
            self._visitors.add(network)
        try:
            yield network
        finally:
            with self._lock:
                self._visitors.remove(network)
                network.close()

    def refresh(self) -> None:
        """Find each process's ports, and open them to this machine and to the other commands."""
        with self._lock:
            for entry in self.running:
                found = {} if entry.process.result else ports.listening(entry.process.pid)
                found = dict(sorted(found.items())[:_MAX_PORTS])
                if found != entry.listening:
                    entry.listening = found
                    self._publish(entry)
                    self._announce(entry, quietly=True)
            for entry in self.running:
                if entry.network and not entry.process.result:
                    others = [port for port in self._ports() if port not in entry.listening]
                    entry.network.offer(others, self._connect)
            for network in self._visitors:  # One may be waiting for a server to start.
                network.offer(self._ports(), self._connect)

    def _ports(self) -> list[int]:
        return [port for entry in self.running for port in entry.listening]

    def _connect(self, port: int) -> socket.socket:
        for entry in self.running:
            if address := entry.listening.get(port):
                private = entry.network if entry.network and entry.network.private else None
                return ports.connect(private.make if private else socket.socket, address, port)
        raise ConnectionRefusedError

    def _network(
        self, runtime: Runtime, online: bool, hosts: Sequence[shell.Host], *, lasting: bool
    ) -> ports.Network | None:
        if online or shell.always_online(runtime):
            return None
        self.refresh()
        grant = Grant.of(runtime, hosts, lasting=lasting)
        if not (lasting or grant or self.running):
            return None
        open_ports = self._ports()
        network = ports.Network(open_ports, grant)

        def prepare() -> None:
            with self._lock:
                network.offer(open_ports, self._connect)

        threading.Thread(target=network.meet, args=[prepare], daemon=True).start()
        return network

    def _publish(self, entry: Background) -> None:
        for port in entry.forwards.keys() - entry.listening.keys():
            entry.forwards.pop(port).close()
        if entry.network is None or not entry.network.private:
            return
        for port in entry.listening.keys() - entry.forwards.keys():
            for outside in (port, 0):  # Any free one, if the person has that port in use.
                with suppress(OSError):
                    entry.forwards[port] = ports.Forward(
                        socket.socket, outside, port, self._connect
                    )
                    break

    def _tend(self, entry: Background) -> None:
        """Follow a process to its end. If that fails, it ends now: none runs ungoverned."""
        process, runtime = entry.process, entry.runtime
        notes = []
        try:
            ended = False
            while not ended and runtime.workspace.is_dir():
                ended = process.wait(_TEND_SECONDS)
                self.refresh()
                if paths := process.touched():
                    undoing = governed.put_back(runtime, entry.command, process, paths)
                    notes.append(blocking.wait_for(undoing))
                if any(notes):
                    break
        except Exception as error:
            notes.append(f"Chimera could not follow it ({error})")
        finally:
            process.stop()
            with self._lock:
                entry.listening = {}
                self._publish(entry)
                if entry.network:
                    entry.network.close()
            notes.append(process.result.note if process.result else "")
            if entry.network and entry.network.grant and not entry.asked_to_stop:
                notes.append(entry.network.grant.note)
            entry.note = ". ".join(note.rstrip(".") for note in notes if note)
            try:
                if entry.note:
                    runtime.emit(Notice(f"Background process {entry.id}: {entry.note}.", "warning"))
                self._announce(entry, quietly=entry.asked_to_stop)
            finally:
                entry.settled.set()

    def _announce(self, entry: Background, *, quietly: bool) -> None:
        command = one_line(entry.runtime.settings.redact(entry.command), 60)
        text = "" if quietly else f"Background process {entry.id} ({command}) {entry.state}."
        listing = [known.to_dict() for known in list(self.all.values())]
        entry.runtime.emit(Report("processes", text, {"processes": listing}))


def addresses(runtime: Runtime, scope: str | None) -> list[str]:
    """Name the servers of a scope's background processes, as `CHIMERA_HTTP_ALLOW` would."""
    places = [place for key, place in list(_places(runtime).items()) if key[1] == scope]
    found = [port for p in places for entry in p.running for port in entry.outside_ports.values()]
    return [f"{host}:{port}" for port in found for host in ("localhost", "127.0.0.1", "[::1]")]


def wait_for_news(entry: Background, seconds: float, pause: float = 0.7) -> None:
    """Wait until a process ends, opens a port, or has printed something and paused."""
    deadline, known = time.monotonic() + seconds, entry.outside_ports.keys()
    size, since = 0, time.monotonic()
    while time.monotonic() < deadline and not blocking.interrupted():
        if entry.settled.wait(0.05):
            return
        if entry.process.unread != size:
            size, since = entry.process.unread, time.monotonic()
        elif entry.outside_ports.keys() - known or (size and time.monotonic() - since > pause):
            break
    if entry.process.result:
        entry.settled.wait()


def _places(runtime: Runtime) -> _Places:
    return runtime.shared("builtin.processes", dict, _stop_all)


async def _stop_all(places: _Places) -> None:
    for entry in [entry for processes in places.values() for entry in processes.running]:
        await blocking.in_thread(entry.stop, grace=None)
