"""`chimera spotify`: the authorization code flow, with PKCE and a loopback redirect."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import hashlib
import secrets
import sys
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

import typer

from chimera import blocking, cli
from chimera.contracts import Outcome
from chimera.errors import ChimeraError, UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_tools_builtin import _options

app = typer.Typer(help="Log in to Spotify, for playback.", no_args_is_help=True)

_SCOPES = "user-read-playback-state user-modify-playback-state"
_WAIT_SECONDS = 300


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

        settings, verifier, callback = runtime.settings, secrets.token_urlsafe(64), _Callback()
        client_id = account.client_id(settings)
        try:
            server = await asyncio.start_server(callback.answer, "127.0.0.1", port)
        except OSError:
            raise UsageError(f"Port {port} is in use. Choose another with --port.") from None
        with contextlib.closing(server):
            redirect = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/callback"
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
            _show(
                runtime, f"{settings[_options.SPOTIFY_ACCOUNTS_URL]}/authorize?{urlencode(query)}"
            )
            code = await callback.code(redirect)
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


def _show(runtime: Runtime, address: str) -> None:
    runtime.emit(Notice("Open this address, and agree:"))
    print(address, file=sys.stderr, flush=True)  # Unwrapped, so that it can be copied.
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & {
        *runtime.settings.environ
    }
    if has_screen and sys.stderr.isatty():
        typer.launch(address)


class _Callback:
    """Takes the one redirect that carries this login's `state`."""

    def __init__(self) -> None:
        self.state = secrets.token_urlsafe(16)
        self._given: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        failures = (
            OSError,
            EOFError,
            LookupError,
            asyncio.LimitOverrunError,
            asyncio.CancelledError,
        )
        with contextlib.closing(writer), contextlib.suppress(*failures):
            target = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace").split()[1]
            given = dict(parse_qsl(target.partition("?")[2]))
            ours = secrets.compare_digest(given.get("state", "").encode(), self.state.encode())
            head = "200 OK" if ours else "404 Not Found"
            text = "You can close this tab." if ours else "This is not the login that is waiting."
            writer.write(f"HTTP/1.0 {head}\r\nContent-Type: text/plain\r\n\r\n{text}".encode())
            if ours:
                self._given.put_nowait(given)

    async def code(self, redirect: str) -> str:
        try:
            given = await asyncio.wait_for(self._given.get(), _WAIT_SECONDS)
        except TimeoutError:
            raise ChimeraError(
                f"No answer in {_WAIT_SECONDS} s. Your Spotify app must list {redirect} among its "
                "redirect addresses."
            ) from None
        if not given.get("code"):
            raise ChimeraError(f"Spotify did not log you in: {given.get('error', 'no code')}.")
        return given["code"]
