"""The settings of the built-in tools."""

from __future__ import annotations

from pathlib import Path

from chimera.settings import Setting, Settings, boolean, choice, count, items, number, url

_security = choice("tls", "starttls", "none")

SHELL_TIMEOUT = Setting(
    "CHIMERA_SHELL_TIMEOUT", number, 120.0, "Seconds that run_shell allows a command by default."
)
HTTP_TIMEOUT = Setting(
    "CHIMERA_HTTP_TIMEOUT", number, 30.0, "Seconds that a tool waits for a site, API or mailbox."
)
HTTP_ALLOW: Setting[tuple[str, ...]] = Setting(
    "CHIMERA_HTTP_ALLOW",
    items,
    (),
    "Private hosts, host:port pairs or networks that http_get and browser may reach.",
)

HTTP_PROXY = Setting(
    "CHIMERA_HTTP_PROXY", url, None, "A proxy for http_get, which ignores HTTPS_PROXY."
)

SHELL_HOOKS = Setting(
    "CHIMERA_SHELL_HOOKS", boolean, True, "Run the shell hooks of the home and the project."
)

MCP_AUTOLOAD = Setting(
    "CHIMERA_MCP_AUTOLOAD",
    boolean,
    False,
    "Mount the home's MCP servers. Set to off, it also stops a trusted project's.",
)
MCP_START_TIMEOUT = Setting(
    "CHIMERA_MCP_START_TIMEOUT", number, 15.0, "Seconds to wait for an MCP server to start."
)
MCP_TIMEOUT = Setting("CHIMERA_MCP_TIMEOUT", number, 120.0, "Seconds that an MCP call may take.")
OPENAPI: Setting[tuple[str, ...]] = Setting(
    "CHIMERA_OPENAPI", items, (), "OpenAPI files to mount as tools, each `FILE` or `NAME=FILE`."
)

TAVILY_URL = Setting("CHIMERA_TAVILY_BASE_URL", url, "https://api.tavily.com", "Tavily's address.")
X_URL = Setting("CHIMERA_X_BASE_URL", url, "https://api.x.com", "The address of X's API.")
SPOTIFY_URL = Setting(
    "CHIMERA_SPOTIFY_BASE_URL", url, "https://api.spotify.com/v1", "The address of Spotify's API."
)
SPOTIFY_ACCOUNTS_URL = Setting(
    "CHIMERA_SPOTIFY_ACCOUNTS_BASE_URL",
    url,
    "https://accounts.spotify.com",
    "The address of Spotify's login service.",
)
IMAGE_MODEL = Setting("CHIMERA_IMAGE_MODEL", str, None, "The model behind generate_image.")
SPEECH_MODEL = Setting("CHIMERA_SPEECH_MODEL", str, None, "The model behind text_to_speech.")
SPEECH_VOICE = Setting("CHIMERA_SPEECH_VOICE", str, "alloy", "The usual voice of text_to_speech.")
BROWSER_PATH = Setting(
    "CHIMERA_BROWSER_PATH", str, None, "The Chromium to drive, if not the one on PATH."
)

EMAIL_USER = Setting("CHIMERA_EMAIL_USER", str, None, "The login for IMAP and SMTP.")
EMAIL_PASSWORD = Setting("CHIMERA_EMAIL_PASSWORD", str, None, "The password for IMAP and SMTP.")
EMAIL_FROM = Setting("CHIMERA_EMAIL_FROM", str, None, "The sender's address, if not the login.")
IMAP_HOST = Setting("CHIMERA_IMAP_HOST", str, None, "The server behind read_email.")
IMAP_PORT = Setting("CHIMERA_IMAP_PORT", count, 993, "The IMAP server's port.")
IMAP_SECURITY = Setting(
    "CHIMERA_IMAP_SECURITY", _security, None, "tls (the default on port 993), starttls or none."
)
SMTP_HOST = Setting("CHIMERA_SMTP_HOST", str, None, "The server behind send_email.")
SMTP_PORT = Setting("CHIMERA_SMTP_PORT", count, 587, "The SMTP server's port.")
SMTP_SECURITY = Setting(
    "CHIMERA_SMTP_SECURITY", _security, None, "tls (the default on port 465), starttls or none."
)

ALL: list[Setting[object]] = [v for v in list(globals().values()) if isinstance(v, Setting)]


def http_seconds(settings: Settings) -> float:
    return settings[HTTP_TIMEOUT] or HTTP_TIMEOUT.default


def spotify_login(settings: Settings) -> Path:
    """The file of the user's tokens, in a folder that no tool or command can read."""
    return settings.config_dir / "spotify.json"
