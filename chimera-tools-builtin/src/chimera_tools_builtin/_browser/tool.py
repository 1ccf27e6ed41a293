"""The `browser` tool."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from chimera import files
from chimera.errors import UsageError
from chimera.images import image_url
from chimera.settings import Setting
from chimera.tools.base import Effect, ToolResult
from chimera_tools_builtin._base import MAX_PICTURE_BYTES, WaitingTool, schema
from chimera_tools_builtin._workspace.paths import Workspace

if TYPE_CHECKING:
    from chimera_tools_builtin._browser.tab import Tab

_MAX_OUTLINE = 12_000
_READS = (Effect.READS_OUTSIDE,)
_ACTS = (Effect.READS_OUTSIDE, Effect.SENDS)
_REACH = Setting("CHIMERA_REACH", str.lower, "", "")
_EFFECTS = {
    "open": _READS,
    "read": _READS,
    "click": _ACTS,
    "type": _ACTS,
    "screenshot": (Effect.WRITES,),
}


class Browser(WaitingTool):
    name = "browser"
    description = "Use a web page. target is an element's text or label."
    parameters = schema(
        action=list(_EFFECTS),
        url="string",
        target="string",
        nth="integer",
        text="string",
        submit="boolean",
        path="string",
        start="integer",
    ) | {"required": ["action"]}
    effects = (Effect.READS_OUTSIDE, Effect.SENDS)
    # A page sees each key and each click, so after untrusted input the user must stand behind them.
    destinations = ("url", "target", "text")
    path_arguments = ("path",)

    def effects_of(self, arguments: Mapping[str, Any]) -> Collection[Effect] | None:
        return _EFFECTS[arguments["action"]]

    async def work(
        self, action: str, path: str = "", start: int = 0, **given: Any
    ) -> str | ToolResult:
        if action == "screenshot":
            file = Workspace(self.runtime).target(path, (".png",))
            picture = await self._screenshot()
            files.write_atomic(file, picture, mode=0o666)
            if len(picture) > MAX_PICTURE_BYTES:
                return f"Saved {path}. It is too large to show: read a smaller copy of it."
            return ToolResult(f"Saved {path}.", images=[image_url(picture)])
        # Governance takes these effects for a fetch, but a click can submit a form.
        if _EFFECTS[action] is _ACTS and self.runtime.settings[_REACH] == "read_only":
            raise UsageError("CHIMERA_REACH=read_only allows no clicks and no typing.")
        if action == "type" and "text" not in given:
            raise UsageError("Give the `text` to type.")
        outline = await self._act(action, given)
        start = max(int(start), 0)
        end = start + _MAX_OUTLINE
        shown = outline[start:end]
        if end < len(outline):
            shown += f"\n[{len(outline):,} characters in all; `read` on with start={end}]"
        return shown

    async def _act(self, action: str, given: dict[str, Any]) -> str:
        target, nth, status = given.get("target", ""), int(given.get("nth", 0)), ""
        async with self._tab() as tab:
            if action == "open":
                status = await tab.open(given.get("url", "").strip())
            elif action == "click":
                await tab.click(target, nth)
            elif action == "type":
                await tab.type(target, nth, given["text"], given.get("submit", False))
            return self.runtime.settings.redact(status + await tab.read())

    async def _screenshot(self) -> bytes:
        async with self._tab() as tab:
            return await tab.screenshot()

    def _tab(self) -> AbstractAsyncContextManager[Tab]:
        from chimera_tools_builtin._browser.chromium import Chromium

        runtime = self.runtime
        chromium = runtime.shared("builtin.browser", lambda: Chromium(runtime), Chromium.close)
        return chromium.tab(runtime)
