"""`spotify_search` and `spotify_player`."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from chimera.errors import ChimeraError, UsageError
from chimera.tools.base import Effect
from chimera_tools_builtin._base import BuiltinTool, schema

_KINDS = ["track", "album", "artist", "playlist"]
_URI = re.compile(
    r"(?:spotify:|https://open\.spotify\.com/(?:intl-[\w-]+/)?)"
    r"(track|episode|album|artist|playlist|show)[:/]([A-Za-z0-9]+)(\?\S*)?"
)
_METHODS = {"play": "PUT", "pause": "PUT", "volume": "PUT"}
_METHODS |= {"next": "POST", "previous": "POST", "queue": "POST"}


class Search(BuiltinTool):
    name = "spotify_search"
    description = "Search Spotify's catalogue."
    parameters = schema("query", type=_KINDS, limit="integer")
    effects = (Effect.READS_OUTSIDE,)
    trusted_fields = ("uri",)  # Spotify assigns it; anyone can word a name.

    def work(self, query: str, type: str = "track", limit: int = 5) -> str:
        from chimera_tools_builtin._spotify import account

        asked = {"q": query, "type": type, "limit": min(max(int(limit), 1), 10)}
        reply = account.request(self.runtime, "GET", "/search", user=False, params=asked)
        items = filter(None, (reply.get(f"{type}s") or {}).get("items") or ())  # Some are null.
        return json.dumps(list(map(_described, items)), ensure_ascii=False)


class Player(BuiltinTool):
    name = "spotify_player"
    description = "Play, pause, resume, skip or queue music on Spotify, or turn its volume."
    parameters = schema(
        action=["status", *_METHODS], uri="string", percent="integer", device_id="string"
    ) | {"required": ["action"]}
    effects = (Effect.SENDS,)
    destinations = ("uri",)

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        return (Effect.READS_OUTSIDE,) if arguments["action"] == "status" else self.effects

    def work(self, action: str, uri: str = "", percent: int = -1, device_id: str = "") -> str:
        from chimera_tools_builtin._spotify import account
        from chimera_tools_builtin._web.service import RefusedError

        if action == "status":
            return json.dumps(self.status(), ensure_ascii=False)
        query: dict[str, Any] = {"device_id": device_id} if device_id else {}
        body: dict[str, Any] = {}
        if action == "queue":
            query["uri"] = _uri(uri)
        elif action == "volume":
            if not 0 <= percent <= 100:
                raise UsageError("Give the volume as `percent`, from 0 to 100.")
            query["volume_percent"] = int(percent)
        elif action == "play" and uri:
            single = (uri := _uri(uri)).split(":")[1] in ("track", "episode")
            body = {"json": {"uris": [uri]} if single else {"context_uri": uri}}
        method, path = _METHODS[action], f"/me/player/{action}"
        try:
            account.request(self.runtime, method, path, user=True, params=query, **body)
        except RefusedError as error:
            hint = "Open Spotify on a device, or give a device_id from `status`."
            raise ChimeraError(f"{error} {hint}" if error.status == 404 else str(error)) from None
        return "Done."

    def status(self) -> dict[str, Any]:
        from chimera_tools_builtin._spotify import account

        state = account.request(self.runtime, "GET", "/me/player", user=True)
        listed = account.request(self.runtime, "GET", "/me/player/devices", user=True)
        keys = ("id", "name", "is_active", "volume_percent")
        return {
            "playing": bool(state.get("is_playing")),
            "item": _described(state["item"]) if state.get("item") else None,
            "devices": [{key: d.get(key) for key in keys} for d in listed.get("devices") or ()],
        }


def _uri(given: str) -> str:
    if not (found := _URI.fullmatch(given.strip())):
        raise UsageError("Give a `uri` from spotify_search, or an open.spotify.com link.")
    return f"spotify:{found[1]}:{found[2]}"


def _described(item: dict[str, Any]) -> dict[str, str]:
    artists = ", ".join(artist["name"] for artist in item.get("artists") or ())
    found = {
        "name": item.get("name"),
        "by": artists or (item.get("owner") or {}).get("display_name"),
        "album": (item.get("album") or {}).get("name"),
        "uri": item.get("uri"),
    }
    return {key: value for key, value in found.items() if value}
