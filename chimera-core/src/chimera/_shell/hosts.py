"""How a host that commands may reach is written."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

_NAME = re.compile(r"(\*\.[\w-]+\.)?([\w-]+\.)*[\w-]+", re.ASCII)
_RANGE = re.compile(r"[\d.]+/\d+")
_MAX_HOSTS, _MAX_LENGTH = 100, 300


@dataclass(frozen=True)
class Host:
    """A name, `*.` and a domain, or an address, with one port or any."""

    name: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Host:
        """Read `name`, `name:port` or a URL, of which only those count. Raises `ValueError`."""
        text = text.strip()
        with suppress(ValueError):
            return cls(str(ip_address(text)))
        if _RANGE.fullmatch(text):
            raise ValueError(f"{text[:80]!r} is no host, but a range: name each address")
        with suppress(ValueError):
            parts = urlsplit(text if "://" in text else f"//{text}")
            name = (parts.hostname or "").removesuffix(".").encode("idna").decode()
            if ":" in name:
                return cls(str(ip_address(name)), parts.port)
            if len(text) <= _MAX_LENGTH and _NAME.fullmatch(name) and "@" not in parts.netloc:
                return cls(name, parts.port)
        raise ValueError(
            f"{text[:80]!r} is no host: write it like example.org, *.github.com or localhost:8080"
        )

    @classmethod
    def parse_all(cls, texts: Iterable[str]) -> tuple[Host, ...]:
        found = tuple(dict.fromkeys(map(cls.parse, texts)))
        if len(found) > _MAX_HOSTS:
            raise ValueError(f"name at most {_MAX_HOSTS} hosts")
        return found

    def covers(self, other: Host) -> bool:
        if self.port is not None and self.port != other.port:
            return False
        if self.name.startswith("*."):
            return other.name.endswith(self.name.removeprefix("*"))
        return self.name == other.name

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.port is None else f"{name}:{self.port}"
