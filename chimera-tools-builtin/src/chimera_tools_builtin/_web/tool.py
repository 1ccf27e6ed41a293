"""The `http_get` tool."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from chimera import formats
from chimera.errors import ChimeraError
from chimera.tools.base import Effect
from chimera_tools_builtin import _options
from chimera_tools_builtin._base import MAX_REPLY, BuiltinTool, schema
from chimera_tools_builtin._cuts import first_part

if TYPE_CHECKING:
    from chimera_tools_builtin._web.fetch import Page


class HttpGet(BuiltinTool):
    name = "http_get"
    description = "Fetch a URL as text."
    parameters = schema("url", start="integer")
    effects = (Effect.READS_OUTSIDE,)
    destinations = ("url",)

    def work(self, url: str, start: int = 0) -> str:
        from chimera_tools_builtin._background import processes
        from chimera_tools_builtin._web import addresses, fetch

        settings = self.runtime.settings
        own = processes.addresses(self.runtime, self.runtime.scope)
        rules = fetch.Rules([*settings[_options.HTTP_ALLOW], *own], settings[_options.HTTP_PROXY])
        try:
            page = fetch.get(url.strip(), rules, _options.http_seconds(settings))
        except ChimeraError as error:
            has_proxy = settings.environ.get("HTTPS_PROXY") or settings.environ.get("https_proxy")
            if not has_proxy or rules.proxy or isinstance(error, addresses.PrivateAddressError):
                raise
            hint = "HTTPS_PROXY is not used here; the owner can set CHIMERA_HTTP_PROXY."
            raise ChimeraError(f"{str(error).rstrip('.')}. {hint}") from None
        cut = len(page.body) > fetch.MAX_BYTES
        text = _as_text(page, cut)
        if page.status >= 400:
            raise ChimeraError(
                f"HTTP {page.status}\n{first_part(self.runtime, text, 2000)}".strip()
            )
        start = max(int(start), 0)
        end = start + MAX_REPLY
        parts = [text[start:end] or "(empty)"]
        if end < len(text):
            parts.append(f"[{len(text):,} characters in all; go on with start={end}]")
        if cut:
            parts.append(f"[only the first {fetch.MAX_BYTES:,} bytes were fetched]")
        return "\n".join(parts)


def _as_text(page: Page, cut: bool) -> str:
    from chimera_tools_builtin._documents import readers

    if page.body.startswith(b"%PDF-"):
        if cut:
            raise ChimeraError(f"The PDF is larger than the limit of {len(page.body) - 1:,} bytes.")
        return "\n\n".join(readers.pdf_pages(page.body, "The PDF"))
    if page.media_type in ("text/html", "application/xhtml+xml"):
        return readers.html_text(page.body, page.charset, page.url)
    if page.charset:
        with contextlib.suppress(LookupError, UnicodeError):
            return page.body.decode(page.charset, "replace")
    text = formats.decode(page.body)
    if "\0" in text[:8192]:
        raise ChimeraError(f"HTTP {page.status}: {len(page.body):,} bytes that are not text.")
    return text
