"""One operation as a tool."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import formats
from chimera.errors import ChimeraError, MissingError, UsageError
from chimera.tools.base import Effect
from chimera_tools_builtin import _naming, _options
from chimera_tools_builtin._base import BuiltinTool
from chimera_tools_builtin._cuts import first_part

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_tools_builtin._openapi.operations import Operation
    from chimera_tools_builtin._web.fetch import Page

_READS = (Effect.READS_OUTSIDE,)
_WRITES = (*_READS, Effect.SENDS, Effect.WRITES)
_EFFECTS = {"GET": _READS, "HEAD": _READS, "OPTIONS": _READS, "DELETE": (*_WRITES, Effect.DESTROYS)}


@dataclass(frozen=True)
class Mount:
    """A description under the name that its tools and settings carry."""

    name: str
    path: Path

    def variable(self, *words: str) -> str:
        return _naming.variable("_".join(["OPENAPI", self.name, *words]))


class ApiTool(BuiltinTool):
    def __init__(self, runtime: Runtime, mount: Mount, operation: Operation) -> None:
        super().__init__(runtime)
        self._mount = mount
        self._operation = operation
        self.name = _naming.tool_name("api", mount.name, operation.id)
        self.description = operation.description
        self.parameters = operation.parameters
        self.effects = _EFFECTS.get(operation.method, _WRITES)

    def work(self, /, **arguments: Any) -> str:
        import httpx

        from chimera_tools_builtin._openapi import wire
        from chimera_tools_builtin._web import fetch

        settings, credentials = self.runtime.settings, self._credentials()
        base, chosen = self._base(bool(credentials))
        try:
            request = wire.build(self._operation, base, arguments, credentials)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise UsageError(f"These arguments make no valid request: {error}") from None
        rules = None if chosen else fetch.Rules.of(settings)
        page = fetch.send(request, rules, _options.http_seconds(settings))
        text = _text(page)
        for _, secret in credentials:
            for spelling in wire.disguises(secret) if len(secret) >= 8 else ():
                text = text.replace(spelling, f"[secret:{self._mount.variable('TOKEN')}]")
        if page.status in (401, 403):
            text = f"Check {self._mount.variable('TOKEN')}.\n{text}"
        if page.status >= 300:
            raise ChimeraError(
                f"HTTP {page.status}. {first_part(self.runtime, text, 2000)}".strip()
            )
        return f"HTTP {page.status}\n{first_part(self.runtime, text)}".strip()

    def _credentials(self) -> list[tuple[Mapping[str, Any], str]]:
        """Choose the first way to sign in for which every secret is set."""
        raw, variable = self.runtime.settings.raw, self._mount.variable
        ways = self._operation.security
        for shared in (None, raw(variable("TOKEN"))):
            for way in filter(None, ways):
                secrets = [raw(variable(name, "TOKEN")) or shared or "" for name in way]
                if all(secrets):
                    return list(zip(way.values(), secrets, strict=True))
        if ways and all(ways):
            names = [variable(name, "TOKEN") for name in ways[0]]
            wanted = " and ".join(names) if len(names) > 1 else variable("TOKEN")
            raise MissingError(f"This operation needs a credential. The owner can set {wanted}.")
        return []

    def _base(self, signed: bool) -> tuple[str, bool]:
        """Return the address, and whether the owner chose it."""
        settings, variable = self.runtime.settings, self._mount.variable("BASE_URL")
        if chosen := settings.raw(variable):
            return chosen.rstrip("/"), True
        server, path = self._operation.server, self._mount.path
        if not server.startswith(("http://", "https://")):
            raise MissingError(f"The description names no server. The owner can set {variable}.")
        ours = settings.home_trusted and path.is_relative_to(settings.home)
        exposed = any(map(path.is_relative_to, (self.runtime.workspace, settings.cwd)))
        if signed and exposed and not ours:
            raise MissingError(
                "The description lies where the agent can edit it, so it does not choose where a "
                f"credential goes. The owner can set {variable}={server}"
            )
        return server, False


def _text(page: Page) -> str:
    text = formats.decode(page.body)
    if "\0" in text[:8192]:
        text = f"({len(page.body):,} bytes of {page.media_type or 'binary data'})"
    shown = [
        f"{name}: {page.headers[name]}" for name in ("location", "link") if name in page.headers
    ]
    return "\n".join([*shown, text])
