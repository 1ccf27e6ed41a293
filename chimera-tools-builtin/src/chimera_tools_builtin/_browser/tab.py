"""What can be done with a page. Elements go by their words, which a person can approve."""

from __future__ import annotations

import asyncio
import contextlib
from typing import Any
from urllib.parse import urlsplit

from playwright import async_api as playwright

from chimera.errors import ChimeraError, UsageError
from chimera_tools_builtin._browser.gate import Gate
from chimera_tools_builtin._web import addresses

_SETTLE_MILLISECONDS = 3000
_ACT_MILLISECONDS = 10_000
_QUIET_SECONDS = 0.25
_CLICKED: tuple[Any, ...] = ("button", "link", "checkbox", "radio", "tab", "menuitem", "option")
_FILLED: tuple[Any, ...] = ("textbox", "searchbox", "combobox", "spinbutton")


class Tab:
    """A browser context. Its newest window is the one in use."""

    def __init__(self, context: playwright.BrowserContext, gate: Gate) -> None:
        self.context = context
        self.turn = asyncio.Lock()
        self._gate = gate
        self._loading: set[playwright.Request] = set()
        self._failed: list[str] = []
        context.on("request", lambda request: self._loading.add(request))
        context.on("requestfinished", lambda request: self._loading.discard(request))
        context.on("requestfailed", self._note_failure)

    async def open(self, url: str) -> str:
        """Return a line about an error status, or ""."""
        if not url.lower().startswith(("http://", "https://")):
            raise UsageError("Give a full http:// or https:// address.")
        if "@" in url.split("/")[2]:
            raise UsageError("An address with a user name or password is not fetched.")
        earlier, page = list(self.context.pages), await self.context.new_page()
        self._failed.clear()
        try:
            response = await page.goto(url, wait_until="domcontentloaded")
        except playwright.Error:
            await page.close()
            if reasons := self._reasons():
                raise ChimeraError(str(reasons[-1])) from None
            raise
        for window in earlier:
            await window.close()
        await self._settle()
        return f"HTTP {response.status}\n" if response and response.status >= 400 else ""

    async def read(self) -> str:
        page = self._page()
        outline = await page.locator(":root").aria_snapshot()
        private = [r for r in self._reasons() if isinstance(r, addresses.PrivateAddressError)]
        notes = dict.fromkeys(f"[not loaded: {reason}]" for reason in private)
        return "\n".join([await page.title(), page.url, *list(notes)[:5], "", outline]).strip()

    async def click(self, target: str, nth: int) -> None:
        await (await self._find(target, nth, _CLICKED)).click(timeout=_ACT_MILLISECONDS)
        await self._settle()

    async def type(self, target: str, nth: int, text: str, submit: bool) -> None:
        field = await self._find(target, nth, _FILLED)
        if await field.evaluate("element => element.tagName") == "SELECT":
            await field.select_option(text, timeout=_ACT_MILLISECONDS)
        else:
            await field.fill(text, timeout=_ACT_MILLISECONDS)
        if submit:
            await field.press("Enter", timeout=_ACT_MILLISECONDS)
        await self._settle()

    async def screenshot(self) -> bytes:
        return await self._page().screenshot()

    def _page(self) -> playwright.Page:
        if not self.context.pages:
            raise UsageError("No page is open. Use the action `open` first.")
        return self.context.pages[-1]

    async def _find(self, target: str, nth: int, roles: tuple[Any, ...]) -> playwright.Locator:
        if not target.strip():
            raise UsageError("Give `target`: an element's text or label, or css=SELECTOR.")
        for way in _ways(self._page(), target, roles):
            shown = way.filter(visible=True)
            if count := await shown.count():
                if count == 1 or 1 <= nth <= count:
                    return shown.nth(nth - 1 if count > 1 else 0)
                raise UsageError(f"{count} elements match {target}. Choose one with `nth`, from 1.")
        raise UsageError(f"Nothing on the page matches {target}. Use `read` to see it.")

    async def _settle(self) -> None:
        """Wait a little for what an action set off, but not for a page that never rests."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_MILLISECONDS / 1000):
                quiet = 0
                while quiet < 2:
                    await asyncio.sleep(_QUIET_SECONDS)
                    quiet = 0 if self._loading else quiet + 1
        self._loading.clear()
        if self.context.pages:
            await self._page().wait_for_load_state("domcontentloaded")

    def _note_failure(self, request: playwright.Request) -> None:
        self._loading.discard(request)
        self._failed = [*self._failed[-99:], request.url]

    def _reasons(self) -> list[ChimeraError]:
        """Say why the gate turned away this tab's own requests."""
        places = [
            (url.hostname or "", url.port or (443 if url.scheme == "https" else 80))
            for url in map(urlsplit, self._failed)
        ]
        return [self._gate.failures[place] for place in places if place in self._gate.failures]


def _ways(page: playwright.Page, target: str, roles: tuple[Any, ...]) -> list[playwright.Locator]:
    """The closest reading of a target comes first."""
    if target.startswith("css="):
        return [page.locator(target)]
    ways = []
    for exact in (True, False):
        by_role = page.get_by_role(roles[0], name=target, exact=exact)
        for role in roles[1:]:
            by_role = by_role.or_(page.get_by_role(role, name=target, exact=exact))
        other = page.get_by_text if roles is _CLICKED else page.get_by_placeholder
        ways += [by_role, page.get_by_label(target, exact=exact), other(target, exact=exact)]
    return ways
