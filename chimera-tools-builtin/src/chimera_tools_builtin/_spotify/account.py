"""Spotify's tokens: the app's own for the catalogue, and the user's for the player."""

from __future__ import annotations

import base64
import json
import time
from typing import TYPE_CHECKING, Any

from chimera import files, formats
from chimera.errors import ChimeraError, MissingError
from chimera_tools_builtin import _options
from chimera_tools_builtin._web import service

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Settings

_VERSION = 1
_MARGIN_SECONDS = 60
_CHECK_KEYS = "Check SPOTIFY_CLIENT_ID and SPOTIFY_CLIENT_SECRET."
_LOG_IN = "Run `chimera spotify login`."


def client_id(settings: Settings) -> str:
    if not (found := settings.raw("SPOTIFY_CLIENT_ID")):
        raise MissingError(
            "Set SPOTIFY_CLIENT_ID to that of an app from developer.spotify.com/dashboard."
        )
    return found


def request(
    runtime: Runtime, method: str, path: str, *, user: bool, **parts: Any
) -> dict[str, Any]:
    """Call the Web API. A token that is refused before its time is replaced, once."""
    settings = runtime.settings

    def send(stale: str) -> dict[str, Any]:
        token = _user_token(settings, stale) if user else _app_token(runtime, stale)
        url, remedy = settings[_options.SPOTIFY_URL] + path, _LOG_IN if user else _CHECK_KEYS
        headers = {"Authorization": f"Bearer {token}"}
        try:
            return service.call(settings, "Spotify", remedy, method, url, headers=headers, **parts)
        except service.RefusedError as error:
            if error.status != 401 or stale:
                raise
        return send(token)

    return send("")


def log_in(settings: Settings, code: str, verifier: str, redirect: str) -> None:
    form = {"code": code, "code_verifier": verifier, "redirect_uri": redirect}
    tokens = _grant(settings, "authorization_code", form | {"client_id": client_id(settings)})
    with files.locked(_options.spotify_login(settings)):
        _keep(settings, tokens)


def _app_token(runtime: Runtime, stale: str) -> str:
    settings = runtime.settings
    kept: dict[str, Any] = runtime.shared("builtin.spotify", dict)
    if not _is_fresh(kept, stale):
        pair = f"{client_id(settings)}:{settings.raw('SPOTIFY_CLIENT_SECRET')}"
        headers = {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
        kept |= _grant(settings, "client_credentials", {}, headers)
    return str(kept["access_token"])


def _user_token(settings: Settings, stale: str) -> str:
    path = _options.spotify_login(settings)
    with files.locked(path):  # A refresh token may serve only once, and processes share it.
        kept = formats.parse_json(formats.read_text(path), path) if path.exists() else None
        if not isinstance(kept, dict):
            raise MissingError(f"Nobody is logged in to Spotify. {_LOG_IN}")
        files.check_version(kept.get("version"), _VERSION, path)
        if not _is_fresh(kept, stale):
            form = {"refresh_token": kept.get("refresh_token"), "client_id": client_id(settings)}
            kept |= _grant(settings, "refresh_token", form)
            _keep(settings, kept)
    return str(kept["access_token"])


def _grant(
    settings: Settings, kind: str, form: dict[str, Any], headers: dict[str, str] | None = None
) -> dict[str, Any]:
    url, data = f"{settings[_options.SPOTIFY_ACCOUNTS_URL]}/api/token", {"grant_type": kind, **form}
    try:
        reply = service.call(settings, "Spotify", "", "POST", url, data=data, headers=headers)
    except service.RefusedError as error:
        code = error.body.get("error") if isinstance(error.body, dict) else ""
        remedy = {"invalid_grant": _LOG_IN, "invalid_client": _CHECK_KEYS}.get(str(code), "")
        raise ChimeraError(f"{error} {remedy}".strip()) from None
    if not reply.get("access_token"):
        raise ChimeraError("Spotify's reply holds no token.")
    tokens = {key: reply[key] for key in ("access_token", "refresh_token") if reply.get(key)}
    return tokens | {"expires": time.time() + reply.get("expires_in", 3600)}


def _is_fresh(kept: dict[str, Any], stale: str) -> bool:
    lasts = kept.get("expires", 0) > time.time() + _MARGIN_SECONDS
    return bool(lasts and kept.get("access_token", stale) != stale)


def _keep(settings: Settings, tokens: dict[str, Any]) -> None:
    files.write_atomic(_options.spotify_login(settings), json.dumps(tokens | {"version": _VERSION}))
