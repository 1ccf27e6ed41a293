"""OAuth for a server over HTTP. The MCP library speaks it, and this gives it a place and a user."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)

from chimera.errors import ChimeraError
from chimera_tools_builtin import _redirect
from chimera_tools_builtin._mcp.entries import Server
from chimera_tools_builtin._mcp.logins import Login

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class _Storage:
    """The library's `TokenStorage`. A new login replaces the old one only once it has tokens."""

    def __init__(self, login: Login, stored: dict[str, Any]) -> None:
        self._login = login
        self._stored = stored

    async def get_tokens(self) -> OAuthToken | None:
        if "tokens" not in self._stored:
            return None
        self._stored = self._login.read() or self._stored  # Another process may have renewed them.
        return OAuthToken.model_validate(self._stored["tokens"])

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self._stored["tokens"] = tokens.model_dump(mode="json")
        self._login.write(self._stored)

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        if "client" not in self._stored:
            return None
        return OAuthClientInformationFull.model_validate(self._stored["client"])

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self._stored["client"] = client_info.model_dump(mode="json")


def from_stored(
    server: Server, login: Login, on_refusal: Callable[[], None]
) -> OAuthClientProvider:
    """Use and renew a stored login. Where it would need the person, it calls `on_refusal`."""

    async def refuse(*_: object) -> NoReturn:
        on_refusal()
        raise ChimeraError("Its login has ended.")

    storage = _Storage(login, login.read())
    return OAuthClientProvider(server.url, _metadata("http://127.0.0.1/"), storage, refuse, refuse)


def from_browser(
    runtime: Runtime, server: Server, redirect: _redirect.Redirect
) -> OAuthClientProvider:
    async def show(address: str) -> None:
        _redirect.show(runtime, address)

    async def state() -> str:
        return redirect.state

    async def answer() -> AuthorizationCodeResult:
        given = await redirect.answer()
        if not given.get("code"):
            raise ChimeraError(f"It did not log you in: {given.get('error', 'no code')}.")
        return AuthorizationCodeResult(
            code=given["code"], state=given["state"], iss=given.get("iss")
        )

    metadata = _metadata(redirect.address)
    stored = {}
    if client_id := server.oauth.get("clientid"):
        client = metadata.model_dump(mode="json") | {"client_id": client_id}
        if secret := server.oauth.get("clientsecret"):
            client |= {"client_secret": secret, "token_endpoint_auth_method": "client_secret_post"}
        stored["client"] = client
    storage = _Storage(Login(runtime.settings, server.url), stored)
    return OAuthClientProvider(server.url, metadata, storage, show, answer, generate_state=state)


def _metadata(redirect: str) -> OAuthClientMetadata:
    return OAuthClientMetadata.model_validate(
        {
            "client_name": "Chimera",
            "redirect_uris": [redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "token_endpoint_auth_method": "none",
        }
    )
