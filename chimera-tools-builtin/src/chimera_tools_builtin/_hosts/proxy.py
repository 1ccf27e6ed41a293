"""An HTTP proxy for one command, which connects only to the hosts that it was granted.

The sandbox leaves the command no other way out. Names are resolved here, once, and TLS passes
through unopened.
"""

from __future__ import annotations

import asyncio
import base64
import http.client
import secrets
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from chimera.errors import ChimeraError
from chimera.shell import Host
from chimera_tools_builtin._background import ports
from chimera_tools_builtin._web import addresses

_SECONDS = 20
_MAX_REFUSALS = 10
_NOT_PASSED_ON = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")


class Proxy:
    """Listens on this machine's loopback until it is closed.

    A granted name may lead to a private address only if `private` covers it, or `allowed`, which
    is written like `CHIMERA_HTTP_ALLOW`. `upstream` maps "http" and "https" to the user's own
    proxy, through which public hosts are then reached.
    """

    def __init__(
        self,
        granted: Sequence[Host],
        private: Sequence[Host],
        allowed: Sequence[str],
        upstream: Mapping[str, str],
    ) -> None:
        self._granted, self._private = granted, private
        self._allowed, self._upstream = allowed, upstream
        self.used = False
        """Some host has been reached."""
        self.lacked_a_host = False
        self.refusals: list[str] = []
        # The password keeps out other users of the machine, and other commands.
        login = f"chimera:{secrets.token_hex(16)}"
        self.authorization = _basic(login)
        self._listener = ports.Listener(socket.socket, 0, self._serve)
        self.port = self._listener.port
        self.url = f"http://{login}@127.0.0.1:{self.port}"

    def close(self) -> None:
        self._listener.close()

    def connect(self, name: str, port: int, scheme: str) -> socket.socket:
        """Return a connection to a granted host, or raise `ChimeraError`, and note why."""
        try:
            if not any(host.covers(Host(name, port)) for host in self._granted):
                self.lacked_a_host = True
                raise ChimeraError(f"{Host(name, port)} is not among this command's hosts.")
            server = self._dial(name, port, self._upstream.get(scheme))
        except ChimeraError as error:
            if str(error) not in self.refusals and len(self.refusals) < _MAX_REFUSALS:
                self.refusals.append(str(error))
            raise
        self.used = True
        return server

    def _dial(self, name: str, port: int, upstream: str | None) -> socket.socket:
        allowed = list(self._allowed)
        if any(host.covers(Host(name, port)) for host in self._private):
            allowed.append(name)
        if upstream and asyncio.run(addresses.is_for_proxy(name, port, allowed)):
            return _tunnel(upstream, name, port)
        for address in asyncio.run(addresses.permitted(name, port, allowed)):
            with suppress(OSError):
                return ports.connect(socket.socket, address, port)
        raise ChimeraError(f"Cannot connect to {Host(name, port)}.")

    def _serve(self, caller: socket.socket) -> None:
        _Request(caller, self)


class _Request(BaseHTTPRequestHandler):
    """The first request of a connection, which decides where all of it goes."""

    rbufsize = 0  # What follows the head stays in the socket, to be passed on.
    timeout = _SECONDS

    def __init__(self, caller: socket.socket, proxy: Proxy) -> None:
        self._proxy = proxy
        super().__init__(caller, ("", 0), None)  # type: ignore[arg-type]

    def handle(self) -> None:
        self.raw_requestline = self.rfile.readline(65_536)
        if not self.parse_request():
            return
        given = self.headers.get("Proxy-Authorization", "")
        if not secrets.compare_digest(given.encode(), self._proxy.authorization.encode()):
            self._refuse(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, "Use $HTTPS_PROXY as it is.")
            return
        try:
            self._pass_on()
        except ValueError:
            self._refuse(HTTPStatus.BAD_REQUEST, "Send CONNECT, or a whole http:// address.")
        except ChimeraError as error:
            self._refuse(HTTPStatus.FORBIDDEN, str(error))

    def log_message(self, *_: object, **__: object) -> None:
        pass

    def _pass_on(self) -> None:
        tunnel = self.command == "CONNECT"
        url = urlsplit(f"https://{self.path}" if tunnel else self.path)
        host = Host.parse(url.netloc.rpartition("@")[2])
        if not tunnel and url.scheme != "http":
            raise ValueError
        with self._proxy.connect(host.name, host.port or (443 if tunnel else 80), url.scheme) as to:
            if tunnel:
                self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                to.sendall(self._head(host, url._replace(scheme="", netloc="").geturl()))
            self.connection.settimeout(None)
            ports.join(self.connection, to)

    def _head(self, host: Host, path: str) -> bytes:
        """The request as the server gets it. It is the last, since the next may be for another."""
        lines = [f"{self.command} {path or '/'} {self.request_version}", f"Host: {host}"]
        lines += [f"{k}: {v}" for k, v in self.headers.items() if k.lower() not in _NOT_PASSED_ON]
        return "\r\n".join([*lines, "Connection: close", "", ""]).encode("latin-1")

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        body = f"Chimera's sandbox: {why}\n".encode()
        self.send_response_only(status)
        if status is HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            self.send_header("Proxy-Authenticate", 'Basic realm="sandbox"')
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


def _tunnel(upstream: str, name: str, port: int) -> socket.socket:
    """Connect through the user's own proxy, by a tunnel, which cannot be turned to another host."""
    try:
        url = urlsplit(upstream if "://" in upstream else f"http://{upstream}")
        if url.scheme != "http":
            raise ChimeraError(f"Hosts cannot be reached through your {url.scheme}:// proxy.")
        headers = {}
        if url.username:
            login = unquote(f"{url.username}:{url.password or ''}")
            headers["Proxy-Authorization"] = _basic(login)
        connection = http.client.HTTPConnection(url.hostname or "", url.port or 80, _SECONDS)
        connection.set_tunnel(name, port, headers)
        connection.connect()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ChimeraError(f"Your proxy did not connect to {name}: {error}.") from None
    made: socket.socket = connection.sock
    made.settimeout(None)
    return made


def _basic(login: str) -> str:
    return f"Basic {base64.b64encode(login.encode()).decode()}"
