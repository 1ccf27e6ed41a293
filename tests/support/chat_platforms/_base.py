import itertools
import time
from collections import defaultdict

from aiohttp import web

from chimera.testing.conformance import Platform, until


class StandIn(Platform):
    """Serves on loopback. Leaving it fails the test if the client broke a rule on the way."""

    name: str
    burst, seconds_each = 20, 1.0
    """A chat takes so many messages at once, and after them one in so many seconds."""

    def __init__(self):
        self.posts, self.violations, self.files = [], [], {}
        self.uploads = []
        """The chat, name and content of each file that was sent, and its form."""
        self.revoked, self.refusals, self.connections = False, 0, 0
        self.socket = None
        self.ids = itertools.count(1000)
        self._free_at, self._told = defaultdict(float), defaultdict(float)

    async def __aenter__(self):
        @web.middleware
        async def record_faults(request, handler):
            try:
                return await handler(request)
            except (AssertionError, LookupError, ValueError, TypeError) as error:
                self.violations.append(f"{request.path}: {error!r}")
                raise web.HTTPBadRequest from error

        app = web.Application(middlewares=[record_faults], client_max_size=100_000_000)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.socket_url = self.url.replace("http", "ws") + "/socket"
        return self

    async def __aexit__(self, *failure):
        await self.stop()
        assert not self.violations

    async def stop(self):
        await self._runner.cleanup()

    def revoke(self):
        self.revoked = True

    def throttle(self):
        self._free_at[self.chat] = time.monotonic() + self.burst * self.seconds_each

    def must_wait(self, chat, rounded=float):
        """Count a message against the rate, or return the seconds for which it is refused."""
        now = time.monotonic()
        assert now >= self._told[chat] - 0.05, "it came back before the time that it was given"
        backlog = max(now, self._free_at[chat])
        if (wait := backlog - now - (self.burst - 1) * self.seconds_each) > 0:
            self.refusals += 1
            self._told[chat] = now + wait
            return rounded(wait)
        self._free_at[chat] = backlog + self.seconds_each
        return 0

    async def accept(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self._wire = request.transport
        return socket

    async def disconnect(self):
        await until(lambda: self.connections)
        before = self.connections
        self._wire.abort()
        await until(lambda: self.connections > before)

    async def shown(self, words):
        """Wait for the latest post with these words."""
        return await until(lambda: next((p for p in self.posts[::-1] if words in p.text), None))
