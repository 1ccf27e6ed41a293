"""Calling a JSON service whose address the owner set."""

from __future__ import annotations

import json
import time
from typing import TYPE_CHECKING, Any

import httpx

from chimera.errors import ChimeraError
from chimera_tools_builtin import _options
from chimera_tools_builtin._web import fetch

if TYPE_CHECKING:
    from chimera.settings import Settings


class RefusedError(ChimeraError):
    def __init__(self, message: str, status: int, body: Any) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


def call(
    settings: Settings, service: str, remedy: str, method: str, url: str, **parts: Any
) -> dict[str, Any]:
    """Return the reply's object, which may be empty. `remedy` is for a refused credential."""
    try:
        request = httpx.Request(method, url, **parts)
    except (httpx.InvalidURL, UnicodeError):
        raise ChimeraError(f"{service}'s key or address holds a stray character.") from None
    page = fetch.send(request, None, _options.http_seconds(settings))
    try:
        body = json.loads(page.body or b"{}")
    except (ValueError, RecursionError):
        body = None
    if page.status >= 300:
        advice = ""
        if page.status == 401:
            advice = remedy
        elif page.status == 429:
            advice = _wait(page)
        message = f"{service} answered HTTP {page.status}: {_why(body)[:300].rstrip('.')}."
        raise RefusedError(f"{message} {advice}".strip(), page.status, body)
    # Spotify's player answers some commands with a bare id.
    if not isinstance(body, dict) and (method == "GET" or "json" in parts or "data" in parts):
        raise ChimeraError(f"{service}'s reply is not a JSON object.")
    return body if isinstance(body, dict) else {}


def _why(body: Any) -> str:
    if isinstance(body, list) and body:
        return _why(body[0])
    if not isinstance(body, dict):
        return str(body or "no explanation")
    keys = ("error_description", "errors", "message", "detail", "error", "title")
    return _why(next((body[key] for key in keys if body.get(key)), None))


def _wait(page: fetch.Page) -> str:
    if (seconds := page.headers.get("retry-after", "")).isdecimal():
        return f"Try again in {seconds} s."
    if (reset := page.headers.get("x-rate-limit-reset", "")).isdecimal():
        return f"Try again in {max(int(reset) - time.time(), 1):.0f} s."
    return "Try again later."
