"""Who may use the app: a link that works once buys a key for one browser.

The key travels in a header. A cookie would also go to every other port of this machine, and so to
any development server that the person visits.
"""

from __future__ import annotations

import hmac
import secrets

from starlette.requests import Request

from chimera_server._web import Refusal

_REMEDY = "Press Enter where `chimera app` is running, or start it again, for a new link."


class Access:
    def __init__(self) -> None:
        self._tickets: list[str] = []
        self._keys: list[str] = []

    def ticket(self) -> str:
        """Return the secret for a new link. An earlier link that is still unused lapses."""
        self._tickets = [secrets.token_urlsafe(24)]
        return self._tickets[0]

    def redeem(self, ticket: str) -> str:
        if not _among(ticket, self._tickets):
            raise Refusal(401, f"That link has been used, or is not this app's. {_REMEDY}")
        self._tickets = []
        self._keys.append(secrets.token_urlsafe(32))
        return self._keys[-1]

    def require(self, request: Request) -> None:
        if not _among(request.headers.get("authorization", "").removeprefix("Bearer "), self._keys):
            raise Refusal(401, f"The app opens only with a one-time link. {_REMEDY}")


def _among(given: str, known: list[str]) -> bool:
    return given.isascii() and any(hmac.compare_digest(given, secret) for secret in known)
