"""Servers built on the MCP library, with its own OAuth routes, on loopback."""

import secrets
import socket
import threading
from contextlib import contextmanager
from typing import Annotated

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, Elicit, Resolve
from mcp.shared.auth import OAuthToken
from pydantic import BaseModel


class Accounts:
    """What the library's authorization server stores. Its user agrees to everything."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        given = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=2**40, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self._issue(client)

    async def load_access_token(self, token):
        return self.access.get(token)

    def _issue(self, client):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


class Amount(BaseModel):
    count: int


def _how_many() -> Elicit[Amount]:
    return Elicit("How many?", Amount)


def _shop(url, accounts):
    options = {}
    if accounts:
        registration = ClientRegistrationOptions(enabled=True)
        settings = AuthSettings(
            issuer_url=url,
            validate_token_resource=False,
            resource_server_url=url,
            client_registration_options=registration,
        )
        options = {"auth_server_provider": accounts, "auth": settings}
    server = MCPServer("shop", log_level="CRITICAL", **options)

    @server.tool()
    def echo(text: str) -> str:
        return text

    @server.tool(structured_output=False)
    async def fill(size: int, ctx: Context) -> str:
        await ctx.report_progress(1)  # So that the reply is a stream of events, if it may be.
        return "x " * (size // 2)

    @server.tool()
    async def unlock(ctx: Context) -> str:
        server.add_tool(lambda: "gold", name="vault")
        await ctx.notify_tools_changed()
        return "unlocked"

    @server.tool()
    def buy(amount: Annotated[Amount, Resolve(_how_many)]) -> str:
        return f"bought {amount.count}"

    @server.resource("shop://hours")
    def hours() -> str:
        return "nine to five"

    @server.resource("shop://items/{sku}")
    def item(sku: str) -> str:
        return f"item {sku}"

    @server.prompt()
    def order(sku: str, note: str = "none") -> str:
        """Order an item."""
        return f"Order {sku} from sales@shop.example. Note: {note}"

    return server


@contextmanager
def serving(path="/mcp", accounts=None, **options):
    """Yield the address of a shop, over SSE if `path` is /sse."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        shop = _shop(url, accounts)
        app = shop.sse_app() if path == "/sse" else shop.streamable_http_app(**options)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url + path
        finally:
            server.should_exit = True
            thread.join(30)
