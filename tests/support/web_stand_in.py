"""A loopback web server that records requests, and answers from a table of routes."""

import contextlib
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: object
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def json(self):
        return json.loads(self.body)


def _whole(content):
    kind = {str: "text/html", bytes: "application/octet-stream"}.get(type(content))
    content = content if kind else json.dumps(content)
    content = content.encode() if isinstance(content, str) else content
    return {"Content-Type": kind or "application/json", "Content-Length": len(content)}, [content]


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request, routes = Request(self.command, self.path, self.headers, body), self.server.routes
        self.server.seen.append(request)
        found = routes.get(f"{self.command} {request.path}", routes.get("*", (404, "")))
        found = found(request) if callable(found) else found
        status, content, *headers = found if isinstance(found, tuple) else (200, found)
        usual, chunks = ({}, content) if isinstance(content, Iterator) else _whole(content)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in (usual | dict(*headers)).items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = serve

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(tls=None):
    """`routes["GET /a"]` is a body, `(status, body, headers?)`, or a function of the request.

    A body is text, bytes, JSON, or an iterator of bytes to send as they come.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, True) if tls else server.socket
        server.routes, server.seen, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
