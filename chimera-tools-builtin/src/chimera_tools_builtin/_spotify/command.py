"""`chimera spotify`: the authorization code flow, with PKCE and a loopback redirect."""

from __future__ import annotations

import base64
import hashlib
import secrets
from typing import Annotated
from urllib.parse import urlencode

import typer

from chimera import blocking, cli
from chimera.contracts import Outcome
from chimera.errors import ChimeraError
from chimera.runtime import Runtime
from chimera_tools_builtin import _options, _redirect

app = typer.Typer(help="Log in to Spotify, for playback.", no_args_is_help=True)

_SCOPES = "user-read-playback-state user-modify-playback-state"


@app.command()
def login(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port in your app's redirect address.")
    ] = 8888,
    as_json: cli.Json = False,
) -> None:
    """Let the agent control your player. Your app must list http://127.0.0.1:8888/callback."""

    async def main(runtime: Runtime) -> Outcome:
        from chimera_tools_builtin._spotify import account

        settings, verifier = runtime.settings, secrets.token_urlsafe(64)
        client_id = account.client_id(settings)
        async with _redirect.listening(port) as callback:
            redirect = callback.address
            digest = hashlib.sha256(verifier.encode()).digest()
            query = {
                "client_id": client_id,
                "response_type": "code",
                "redirect_uri": redirect,
                "scope": _SCOPES,
                "state": callback.state,
                "code_challenge_method": "S256",
                "code_challenge": base64.urlsafe_b64encode(digest).rstrip(b"=").decode(),
            }
            _redirect.show(
                runtime, f"{settings[_options.SPOTIFY_ACCOUNTS_URL]}/authorize?{urlencode(query)}"
            )
            given = await callback.answer()
        if not (code := given.get("code", "")):
            raise ChimeraError(f"Spotify did not log you in: {given.get('error', 'no code')}.")
        await blocking.in_thread(lambda: account.log_in(settings, code, verifier, redirect))
        return Outcome(True, "Logged in. The agent now has spotify_player.")

    cli.execute(main, as_json=as_json)


@app.command()
def status(as_json: cli.Json = False) -> None:
    """Check the login, and show what is playing."""

    async def main(runtime: Runtime) -> Outcome:
        from chimera_tools_builtin._spotify.tools import Player

        found = await blocking.in_thread(Player(runtime).status)
        item = found["item"] or {}
        title = " by ".join(filter(None, (item.get("name"), item.get("by"))))
        lines = [
            "Logged in.",
            f"{'Playing' if found['playing'] else 'Paused'}: {title}" if title else "Not playing.",
            f"Devices: {', '.join(device['name'] for device in found['devices']) or 'none'}",
        ]
        return Outcome(True, "\n".join(lines), data=found)

    cli.execute(main, as_json=as_json)


@app.command()
def logout(as_json: cli.Json = False) -> None:
    """Forget the login on this machine."""

    async def main(runtime: Runtime) -> Outcome:
        _options.spotify_login(runtime.settings).unlink(missing_ok=True)
        return Outcome(True, "Logged out. To end the app's access, visit spotify.com/account/apps.")

    cli.execute(main, as_json=as_json)
