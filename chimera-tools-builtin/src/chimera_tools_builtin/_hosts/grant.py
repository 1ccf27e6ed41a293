"""The hosts that one offline command may reach, and what it needs to get there."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING

from chimera import shell
from chimera.shell import Host
from chimera_tools_builtin import _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


class Grant:
    """A port of this machine is opened as it is. Every other host is behind the proxy."""

    def __init__(self, runtime: Runtime, asked: Sequence[Host], standing: Sequence[Host]) -> None:
        from chimera_tools_builtin._hosts.proxy import Proxy

        self.asked = bool(asked)
        self._hosts = hosts = [*asked, *standing]
        self._local = {h.port: h.name for h in hosts if h.name in _LOOPBACK and h.port}
        # A name that the model chose may lead anywhere, so the person's yes opens no private one.
        owners = shell.hosts(runtime)
        private = [h for h in hosts if _is_plain_address(h) or any(o.covers(h) for o in owners)]
        allowed = runtime.settings[_options.HTTP_ALLOW]
        self.proxy = Proxy(hosts, private, allowed, _users_proxies(runtime))
        self.ports = [self.proxy.port, *self._local]

    @classmethod
    def of(cls, runtime: Runtime, asked: Sequence[Host], *, lasting: bool) -> Grant | None:
        """Return the grant for a command that was approved with these hosts, if it gets any.

        The owner's standing hosts are a way out too, so a thread that may have been fooled does
        not get them unasked. Nor does a process that would outlast the check of that.
        """
        standing = shell.hosts(runtime)
        if runtime.ledger.tainted or lasting:
            standing = ()
        return cls(runtime, asked, standing) if asked or standing else None

    @property
    def variables(self) -> dict[str, str]:
        """What sends programs to the proxy, and lets them reach their own servers past it."""
        proxied = {host.name for host in self._hosts if host.port is None}
        found = dict.fromkeys(_PROXY_VARIABLES, self.proxy.url)
        found["no_proxy"] = ",".join(name for name in _LOOPBACK if name not in proxied)
        found |= {name.upper(): value for name, value in found.items()}
        # npm prefers its own settings, which may name a proxy that is out of reach.
        found |= dict.fromkeys(("npm_config_proxy", "npm_config_https_proxy"), self.proxy.url)
        return found | {"NODE_USE_ENV_PROXY": "1", "UV_OFFLINE": "0", "CARGO_NET_OFFLINE": "false"}

    @property
    def note(self) -> str:
        """Which connections the proxy did not make, with the remedy."""
        if not self.proxy.refusals:
            return ""
        note = f"The sandbox's proxy says: {' '.join(self.proxy.refusals)}"
        if self.proxy.lacked_a_host:
            note += " Name what it needs in hosts, or the owner can in CHIMERA_SANDBOX_HOSTS."
        return note

    def connect(self, port: int) -> socket.socket:
        """Connect to one of `ports`, on this machine."""
        return socket.create_connection((self._local.get(port, "127.0.0.1"), port))


def _is_plain_address(host: Host) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host.name))
    return host.name == "localhost"


def _users_proxies(runtime: Runtime) -> dict[str, str]:
    environ, found = runtime.settings.environ, {}
    for scheme in ("http", "https"):
        name = f"{scheme}_proxy"
        if url := environ.get(name) or environ.get(name.upper()):
            found[scheme] = url
    return found
