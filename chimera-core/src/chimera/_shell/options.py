"""The settings that govern shell commands."""

from __future__ import annotations

from chimera._shell.hosts import Host
from chimera.settings import Setting, boolean, items


def _sandbox_name(text: str) -> str:
    try:
        return "auto" if boolean(text) else "off"
    except ValueError:
        return text.lower()


def _list(name: str, help: str) -> Setting[tuple[str, ...]]:
    return Setting(name, items, (), help)


SANDBOX = Setting(
    "CHIMERA_SANDBOX",
    _sandbox_name,
    "auto",
    "auto, off, or one sandbox: bubblewrap, landlock, seatbelt.",
)
NETWORK = Setting("CHIMERA_SANDBOX_NETWORK", boolean, False, "Give every command the network.")
HOSTS = Setting[tuple[Host, ...]](
    "CHIMERA_SANDBOX_HOSTS",
    lambda text: Host.parse_all(word for item in items(text) for word in item.split()),
    (),
    "Hosts that the model's commands reach without a question.",
)
WATCH = Setting(
    "CHIMERA_SANDBOX_WATCH", boolean, True, "Learn what a command writes from its system calls."
)
WRITE = _list("CHIMERA_SANDBOX_WRITE", "More paths that commands may write.")
READ = _list("CHIMERA_SANDBOX_READ", "Hidden paths and sockets that commands may use after all.")
HIDE = _list("CHIMERA_SANDBOX_HIDE", "More paths that commands may not read.")
ENV = _list("CHIMERA_SANDBOX_ENV", "Variables that commands get although they hold secrets.")

ALL: tuple[Setting[object], ...] = (SANDBOX, NETWORK, HOSTS, WATCH, WRITE, READ, HIDE, ENV)
