"""Spotify's login and tools, against a stand-in that checks PKCE and rotates its tokens."""

import base64
import hashlib
import json
import subprocess
from urllib.parse import urlencode

import httpx
import pytest

from chimera import testing
from chimera.agent import Agent
from chimera.settings import Settings
from decision_stand_ins import ASKED_FOR

TRACK = {"name": "So What", "uri": "spotify:track:abc", "artists": [{"name": "Miles Davis"}]}


@pytest.fixture
def spotify(web, monkeypatch):
    web.access, web.refresh = "access-0", "refresh-0"

    def authorize(request):
        web.asked = request.query
        back = urlencode({**web.answer, "state": request.query["state"]})
        return 302, "", {"Location": f"{request.query['redirect_uri']}?{back}"}

    def token(request):
        form = request.form
        if form["grant_type"] == "client_credentials":
            known = (
                request.headers["Authorization"] == f"Basic {base64.b64encode(b'id:s').decode()}"
            )
            return {"access_token": "app"} if known else (400, {"error": "invalid_client"})
        if form["grant_type"] == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"]
            valid = proof == (web.asked["code_challenge"], web.asked["redirect_uri"])
        else:
            valid = form["refresh_token"] == web.refresh
        if not (valid and form["client_id"] == "id"):
            return 400, {"error": "invalid_grant"}
        web.access, web.refresh = f"{web.access}+", f"{web.refresh}+"
        return {"access_token": web.access, "refresh_token": web.refresh, "expires_in": 3600}

    def player(request):
        if request.headers["Authorization"] != f"Bearer {web.access}":
            return 401, {"error": {"status": 401, "message": "The access token expired"}}
        return web.player.get(request.path, (204, ""))

    web.answer, web.player = {"code": "granted"}, {}
    web.routes |= {"GET /authorize": authorize, "POST /api/token": token, "*": player}
    web.routes["GET /v1/search"] = {"tracks": {"items": [TRACK, None]}}
    monkeypatch.setenv("CHIMERA_SPOTIFY_BASE_URL", f"{web.url}/v1")
    monkeypatch.setenv("CHIMERA_SPOTIFY_ACCOUNTS_BASE_URL", web.url)
    monkeypatch.setenv("SPOTIFY_CLIENT_ID", "id")
    monkeypatch.setenv("SPOTIFY_CLIENT_SECRET", "s")
    return web


@pytest.fixture
def logged_in(spotify):
    path = Settings().config_dir / "spotify.json"
    path.parent.mkdir(parents=True)
    tokens = {"access_token": spotify.access, "refresh_token": spotify.refresh}
    path.write_text(json.dumps({"version": 1, "expires": 1e10, **tokens}))
    return spotify


def log_in():
    command = ["chimera", "spotify", "login", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        address = next(line for line in run.stderr if line.startswith("http")).strip()
        back = httpx.get(address, trust_env=False).headers["location"]
        assert httpx.get(f"{back}-forged", trust_env=False).status_code == 404
        assert httpx.get(back, trust_env=False).status_code == 200
        said = "".join(run.communicate(timeout=60))
    return run.returncode, said


def test_login_status_and_logout(chimera, spotify):
    assert chimera("spotify", "status").exit_code == 3
    assert log_in()[0] == 0
    assert (Settings().config_dir / "spotify.json").stat().st_mode & 0o777 == 0o600
    spotify.player["/v1/me/player"] = {"is_playing": True, "item": TRACK}
    assert "Playing: So What by Miles Davis" in chimera("spotify", "status").stdout
    chimera("spotify", "logout")
    assert chimera("spotify", "status").exit_code == 3


def test_a_login_that_is_denied_or_cannot_begin(chimera, spotify):
    spotify.answer = {"error": "access_denied"}
    code, said = log_in()
    assert (code, "access_denied" in said) == (1, True)
    assert chimera("spotify", "login", "--port", spotify.server_port).exit_code == 2
    assert chimera("spotify", "login", env={"SPOTIFY_CLIENT_ID": ""}).exit_code == 3


def test_search_needs_no_login(call, spotify):
    found = json.loads(call("spotify_search", query="so what", limit=50))
    assert found == [{"name": "So What", "by": "Miles Davis", "uri": "spotify:track:abc"}]
    assert spotify.seen[1].query == {"q": "so what", "type": "track", "limit": "10"}
    wrong = call("spotify_search", query="a", env={"SPOTIFY_CLIENT_SECRET": "wrong"})
    assert "Check SPOTIFY_CLIENT_ID" in wrong


@pytest.mark.parametrize(
    ("given", "line", "body"),
    [
        ({"action": "play"}, "PUT play", b""),
        (
            {"action": "play", "uri": "https://open.spotify.com/album/a1?si=2", "device_id": "d"},
            "PUT play?device_id=d",
            b'{"context_uri":"spotify:album:a1"}',
        ),
        ({"action": "queue", "uri": "spotify:track:a"}, "POST queue?uri=spotify%3Atrack%3Aa", b""),
        ({"action": "volume", "percent": 0}, "PUT volume?volume_percent=0", b""),
        ({"action": "next"}, "POST next", b""),
    ],
)
def test_the_players_commands(call, logged_in, given, line, body):
    assert call("spotify_player", **given) == "Done."
    (sent,) = logged_in.seen
    assert (f"{sent.method} {sent.target.removeprefix('/v1/me/player/')}", sent.body) == (
        line,
        body,
    )
    assert sent.headers["Content-Length"] == str(len(body))


def test_tokens_are_renewed_until_the_login_expires(call, logged_in):
    for _ in range(2):  # The second needs the refresh token that the first was given.
        logged_in.access += "-replaced"
        assert call("spotify_player", action="pause") == "Done."
    logged_in.player["/v1/me/player/pause"] = 404, {"error": {"message": "No active device found"}}
    assert "Open Spotify on a device" in call("spotify_player", action="pause")
    logged_in.access = logged_in.refresh = "revoked"
    assert "chimera spotify login" in call("spotify_player", action="pause")


async def test_the_agent_plays_what_it_found_without_a_question(make_runtime, model, logged_in):
    play = testing.call("spotify_player", action="play", uri=TRACK["uri"])
    model.add(testing.call("spotify_search", query="so what"), play, ASKED_FOR, "Playing.")
    turn = await Agent(make_runtime()).run("Play So What")
    assert [result.status for result in turn.calls] == ["ok", "ok"]
    assert logged_in.seen[-1].json == {"uris": [TRACK["uri"]]}
