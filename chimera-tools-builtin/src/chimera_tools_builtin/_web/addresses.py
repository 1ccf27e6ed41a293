"""Which addresses the model may reach."""

from __future__ import annotations

import asyncio
import contextlib
import re
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from chimera.errors import ChimeraError
from chimera_tools_builtin._base import OutOfBoundsError

_Address = IPv4Address | IPv6Address
_NAT64 = ip_network("64:ff9b::/96")
# Python calls these global, in some versions or in all: protocol assignments, and Azure's host.
_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))
_GLOBAL_UNICAST = ip_network("2000::/3")
_PUBLIC_NAME = re.compile(
    r"([\w-]+\.)+(?!(localhost|localdomain|local|internal|lan|home|corp|arpa)$)[a-z][a-z0-9-]+"
)


class PrivateAddressError(OutOfBoundsError):
    """The host is not public, and the owner has not allowed it."""


class UnknownHostError(ChimeraError):
    """This machine cannot resolve the host."""


async def resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def permitted(host: str, port: int, allowed: Iterable[str]) -> list[str]:
    """Resolve `host` once and return its addresses, or raise if any is private and not allowed.

    The caller must connect to one of these: a second look-up could give another answer.
    """
    try:
        found = await resolve(host, port)
    except (OSError, UnicodeError):
        raise UnknownHostError(f"Cannot find the host {host}.") from None
    entries = [_authority(entry) for entry in allowed]
    for text in found:
        address = _unwrapped(ip_address(text))
        if not is_public(address) and not any(_covers(e, host, port, address) for e in entries):
            raise PrivateAddressError(
                f"{host} is a private or local address ({text}). "
                "The owner can allow it in CHIMERA_HTTP_ALLOW."
            )
    return found


async def is_for_proxy(host: str, port: int, allowed: Iterable[str]) -> bool:
    """Say whether a proxy should get the request: an allowed private host is reached directly.

    Behind a proxy, outside names often do not resolve here. Those that look public go unchecked.
    """
    try:
        return all(is_public(ip_address(text)) for text in await permitted(host, port, allowed))
    except UnknownHostError:
        if _PUBLIC_NAME.fullmatch(host.lower().rstrip(".")):
            return True
        raise


def is_public(address: _Address) -> bool:
    address = _unwrapped(address)
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    internal = any(address in network for network in _INTERNAL)
    return address.is_global and not address.is_multicast and not internal


def _unwrapped(address: _Address) -> _Address:
    """Return the IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _authority(entry: str) -> str:
    return entry.lower().split("://")[1].split("/")[0] if "://" in entry else entry.lower()


def _covers(entry: str, host: str, port: int, address: _Address) -> bool:
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, only = entry.rpartition(":")
        if only != str(port):
            return False
    with contextlib.suppress(ValueError):
        return address in ip_network(entry.strip("[]"), strict=False)
    return entry == host.lower().rstrip(".")
