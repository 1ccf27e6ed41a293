"""Stand-ins for what answers typed questions."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from chimera.decisions import Decision, DecisionBackend


class Oracle(DecisionBackend):
    """A backend whose probability of yes is what `yes` makes of the query."""

    name = "oracle"

    def __init__(self, yes):
        self.yes, self.queries = yes, []

    async def decide(self, runtime, query, model=None):
        self.queries.append(query)
        yes = self.yes(query)
        return Decision(probabilities={"yes": yes, "no": 1 - yes}, model=model or "seer")


class JsonServer(ThreadingHTTPServer):
    """Serves `routes` on loopback: a path's JSON, or a function from the request's to it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes, self.posts, self.status = {}, [], 200
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._reply(None, 200)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers.get("Authorization"), body))
        self._reply(body, self.server.status)

    def _reply(self, body, status):
        route = self.server.routes.get(self.path)
        data = json.dumps(route(body) if callable(route) else route).encode()
        self.send_response(404 if route is None else status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
