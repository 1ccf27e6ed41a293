"""The settings that govern shell commands."""

from __future__ import annotations

from chimera.settings import Setting, boolean, items


def _sandbox_name(text: str) -> str:
    try:
        return "auto" if boolean(text) else "off"
    except ValueError:
        return text.lower()


def _list(name: str, help: str) -> Setting[tuple[str, ...]]:
    return Setting(name, items, (), help)


SANDBOX = Setting(
    "CHIMERA_SANDBOX", _sandbox_name, "auto", "auto, off, or one sandbox: bubblewrap, landlock."
)
NETWORK = Setting("CHIMERA_SANDBOX_NETWORK", boolean, False, "Give every command the network.")
WATCH = Setting(
    "CHIMERA_SANDBOX_WATCH", boolean, True, "Learn what a command writes from its system calls."
)
WRITE = _list("CHIMERA_SANDBOX_WRITE", "More paths that commands may write.")
READ = _list("CHIMERA_SANDBOX_READ", "Hidden paths and sockets that commands may use after all.")
HIDE = _list("CHIMERA_SANDBOX_HIDE", "More paths that commands may not read.")
ENV = _list("CHIMERA_SANDBOX_ENV", "Variables that commands get although they hold secrets.")

ALL: tuple[Setting[object], ...] = (SANDBOX, NETWORK, WATCH, WRITE, READ, HIDE, ENV)
