"""One Chromium for the process, with a tab and cookies of its own for each thread."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Hashable
from typing import TYPE_CHECKING

from playwright import async_api as playwright

from chimera import posix
from chimera.errors import ChimeraError
from chimera.events import Notice
from chimera_tools_builtin import _options
from chimera_tools_builtin._background import processes
from chimera_tools_builtin._browser.gate import Gate
from chimera_tools_builtin._browser.tab import Tab
from chimera_tools_builtin._optional import slots

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MAX_TABS = 8
# Neither QUIC nor WebRTC's UDP would pass through the gate.
_FLAGS = [
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_INHERITED = re.compile(r"PATH|HOME|LANG|TZ|TMPDIR|LD_LIBRARY_PATH|(LC|XDG|FONTCONFIG)_.*")


class Chromium:
    def __init__(self, runtime: Runtime) -> None:
        self._settings = runtime.settings

        def allowed() -> list[str]:
            listed = runtime.settings[_options.HTTP_ALLOW]
            return [*listed, *processes.addresses(runtime, scope=None)]

        # All tabs share the gate, so it opens only the owner's own processes.
        self._gate = Gate(allowed)
        self._driver: playwright.Playwright | None = None
        self._browser: playwright.Browser | None = None
        self._tabs: dict[Hashable, Tab] = {}
        self._changing = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def tab(self, runtime: Runtime) -> AsyncIterator[Tab]:
        """Lend the runtime's tab for one action, which gets a bounded time."""
        seconds, key = _options.http_seconds(self._settings), _key(runtime)
        try:
            tab = await self._tab(runtime, seconds)
            async with tab.turn, asyncio.timeout(2 * seconds):
                yield tab
        except TimeoutError:
            await self._drop(key)  # A script that never ends would hold every later action too.
            raise ChimeraError("The page stopped answering, and was closed.") from None
        except playwright.Error as error:
            raise ChimeraError(error.message.partition("\n")[0]) from None

    async def close(self) -> None:
        with contextlib.suppress(Exception):  # Ctrl-C may have ended the driver first.
            if self._browser:
                await self._browser.close()
        if self._driver:
            await self._driver.stop()
        await self._gate.close()

    async def _tab(self, runtime: Runtime, seconds: float) -> Tab:
        async with self._changing:
            if not (self._browser and self._browser.is_connected()):
                self._browser, self._tabs = await self._launch(runtime), {}
            if (tab := self._tabs.pop(_key(runtime), None)) is None:
                context = await self._browser.new_context(accept_downloads=False)
                context.set_default_timeout(seconds * 1000)
                tab = Tab(context, self._gate)
            self._tabs[_key(runtime)] = tab
            for key in list(self._tabs)[:-_MAX_TABS]:
                await self._drop(key)
            return tab

    async def _drop(self, key: Hashable) -> None:
        if tab := self._tabs.pop(key, None):
            with contextlib.suppress(playwright.Error):
                await tab.context.close()

    async def _launch(self, runtime: Runtime) -> playwright.Browser:
        driver = self._driver = self._driver or await playwright.async_playwright().start()
        proxy, environ = await self._gate.open(), self._settings.environ

        async def launch(sandboxed: bool) -> playwright.Browser:
            return await driver.chromium.launch(
                executable_path=slots.chromium(self._settings),
                args=_FLAGS,
                proxy={"server": proxy, "bypass": "<-loopback>"},  # Else loopback goes round it.
                env={name: value for name, value in environ.items() if _INHERITED.fullmatch(name)},
                chromium_sandbox=sandboxed,
                handle_sigint=False,
            )

        if posix.user_id():
            with contextlib.suppress(playwright.Error):
                return await launch(sandboxed=True)
        browser = await launch(sandboxed=False)
        why = "needs user namespaces" if posix.user_id() else "does not run as root"
        runtime.emit(Notice(f"Chromium runs without its sandbox, which {why}.", "warning"))
        return browser


def _key(runtime: Runtime) -> Hashable:
    return runtime.scope, runtime.thread, runtime.workspace
