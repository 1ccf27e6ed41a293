"""What each optional tool needs, for the tools hook and for `features`."""

from __future__ import annotations

import importlib
import importlib.util
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from chimera.contracts import Diagnostic, Finding
from chimera.errors import ChimeraError
from chimera_tools_builtin import _options
from chimera_tools_builtin._optional import media

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera.settings import Settings
    from chimera.tools.base import Tool

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_DOWNLOADS = (".cache/ms-playwright", "Library/Caches/ms-playwright")
_SPOTIFY = ("SPOTIFY_CLIENT_ID", "SPOTIFY_CLIENT_SECRET")


class _Slot(NamedTuple):
    name: str
    source: str
    """The tool's module and class."""
    detail: str
    lacks: str
    """The remedy, or "" if the tool is ready."""


def tools(runtime: Runtime) -> Iterator[Tool]:
    # Kept until the settings change: a gateway makes a view for every turn, and this walks PATH.
    key = f"builtin.slots.{runtime.settings.revision}"
    for slot in runtime.shared(key, lambda: _slots(runtime)):
        if not slot.lacks:
            module, _, kind = slot.source.partition(":")
            yield getattr(importlib.import_module(f"chimera_tools_builtin.{module}"), kind)(runtime)


def _slots(runtime: Runtime) -> list[_Slot]:
    settings = runtime.settings

    def unset(*names: str) -> str:
        missing = [name for name in names if not settings.raw(name)]
        return f"Set {', '.join(missing)}." if missing else ""

    image, speech = media.image_model(runtime), media.speech_model(runtime)
    login = "" if _options.spotify_login(settings).exists() else "Run `chimera spotify login`."
    sender = "CHIMERA_EMAIL_FROM" if settings[_options.EMAIL_FROM] else "CHIMERA_EMAIL_USER"
    return [
        _Slot(
            "web_search",
            "_optional.search:WebSearch",
            "web search by Tavily",
            unset("TAVILY_API_KEY"),
        ),
        _Slot("x_search", "_optional.search:XSearch", "recent posts on X", unset("X_BEARER_TOKEN")),
        _Slot(
            "generate_image",
            "_optional.media:GenerateImage",
            f"pictures by {image}" if image else "pictures",
            "" if image else "Set OPENAI_API_KEY, or CHIMERA_IMAGE_MODEL and its provider's key.",
        ),
        _Slot(
            "text_to_speech",
            "_optional.media:TextToSpeech",
            f"speech by {speech}" if speech else "speech",
            "" if speech else "Set OPENAI_API_KEY, or CHIMERA_SPEECH_MODEL and its provider's key.",
        ),
        _Slot("spotify_search", "_spotify.tools:Search", "Spotify's catalogue", unset(*_SPOTIFY)),
        _Slot("spotify_player", "_spotify.tools:Player", "playback", unset(_SPOTIFY[0]) or login),
        _Slot("browser", "_browser.tool:Browser", "pages in Chromium", _browser_lacks(settings)),
        _Slot(
            "read_email",
            "_optional.mail:ReadEmail",
            "a mailbox, over IMAP",
            unset("CHIMERA_IMAP_HOST", "CHIMERA_EMAIL_USER", "CHIMERA_EMAIL_PASSWORD"),
        ),
        _Slot(
            "send_email",
            "_optional.mail:SendEmail",
            "sending, over SMTP",
            unset("CHIMERA_SMTP_HOST", sender),
        ),
    ]


def chromium(settings: Settings) -> str | None:
    """Return the program to drive, or None for the one that Playwright downloaded."""
    chosen, path = settings[_options.BROWSER_PATH], settings.environ.get("PATH")
    names = [os.path.expanduser(chosen)] if chosen else _BROWSERS
    return next((found for name in names if (found := shutil.which(name, path=path))), None)


def _browser_lacks(settings: Settings) -> str:
    if importlib.util.find_spec("playwright") is None:
        return "Run: pip install playwright && playwright install chromium"
    if chromium(settings):
        return ""
    if settings[_options.BROWSER_PATH]:
        return "CHIMERA_BROWSER_PATH names no program."
    chosen = settings.environ.get("PLAYWRIGHT_BROWSERS_PATH")
    folders = [Path(chosen)] if chosen else [Path.home() / name for name in _DOWNLOADS]
    found = any(any(folder.glob("chromium*")) for folder in folders)
    return "" if found else "Install Chromium, or run: playwright install chromium"


class OptionalTools(Diagnostic):
    name = "optional-tools"

    def findings(self, runtime: Runtime) -> Sequence[Finding]:
        found = [_feature(slot.name, slot.detail, slot.lacks) for slot in _slots(runtime)]
        found.append(_feature("read_document", "PDF, DOCX, XLSX, PPTX and HTML files", ""))
        for subject, look in (("mcp", _servers), ("openapi", _apis)):
            try:
                found += look(runtime)
            except ChimeraError as error:
                found.append(Finding(subject, str(error), "error"))
        return found


def _feature(subject: str, detail: str, lacks: str) -> Finding:
    return Finding(subject, detail, "absent" if lacks else "available", lacks)


def _servers(runtime: Runtime) -> Iterator[Finding]:
    from chimera_tools_builtin._mcp.config import Configured
    from chimera_tools_builtin._mcp.source import Servers, lacks_autoload

    entries, is_on = Configured(runtime).entries, runtime.settings[_options.MCP_AUTOLOAD]
    lacks = "" if entries else "Run `chimera mcp add`."
    if not is_on and (not entries or lacks_autoload(runtime.settings, entries.values())):
        lacks = f"{lacks} Set CHIMERA_MCP_AUTOLOAD=1.".strip()
    yield _feature("mcp", ", ".join(entries) or "the tools of MCP servers", lacks)
    for note in Servers(runtime).notes():
        yield Finding("mcp", note, "error" if is_on else "warning")


def _apis(runtime: Runtime) -> Iterator[Finding]:
    from chimera_tools_builtin._openapi import source

    if not (mounts := source.mounts(runtime)):
        yield _feature("openapi", "web APIs as tools", "Name a description in CHIMERA_OPENAPI.")
    for mount in mounts:
        api = source.load(runtime, mount.path)
        yield _feature("openapi", f"{mount.name}: {len(api.operations):,} operations", "")
        if api.skipped:
            detail = "\n".join([f"{mount.name} lacks {len(api.skipped)}:", *api.skipped[:10]])
            yield Finding("openapi", detail, "warning")
