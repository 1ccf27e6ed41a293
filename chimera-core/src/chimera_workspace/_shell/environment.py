"""The variables that a command gets."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chimera.settings import Settings
    from chimera.shell import Confinement, Granted

_AGENTS = {"SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "KRB5CCNAME"}
_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}
# Programs that fail or complain when their cache is read-only. XDG_CACHE_HOME stays as it is,
# because browsers, models and Poetry's environments are found through it.
_CACHES = (
    "UV_CACHE_DIR",
    "PIP_CACHE_DIR",
    "npm_config_cache",
    "GOCACHE",
    "CCACHE_DIR",
    "ZIG_GLOBAL_CACHE_DIR",
)


def without_keys(settings: Settings, granted: Granted) -> dict[str, str]:
    """Return the user's environment without credentials, set up so that nothing prompts."""
    kept = {
        name: value
        for name, value in settings.environ.items()
        if name not in _AGENTS
        # Git refuses to start if one of its numbered GIT_CONFIG_KEY variables is missing.
        and (name.startswith("GIT_CONFIG_KEY_") or not settings.is_secret(name, value))
    }
    return {**kept, **_UNATTENDED, **granted.variables}


def for_sandbox(rules: Confinement) -> dict[str, str]:
    """Return the variables that let ordinary programs work where little is writable."""
    variables = {name: str(rules.temp / ".cache" / name.lower()) for name in _CACHES}
    variables |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(rules.temp))
    # A nested Chimera cannot see the real home, and its commands are confined already.
    variables |= {"CHIMERA_HOME": str(rules.temp / ".chimera"), "CHIMERA_SANDBOX": "off"}
    variables |= {"XDG_STATE_HOME": str(rules.temp / ".state"), "UV_LINK_MODE": "copy"}
    if not rules.network:
        # Fail at once instead of retrying for a minute.
        variables |= {"UV_OFFLINE": "1", "CARGO_NET_OFFLINE": "true", "PIP_RETRIES": "0"}
        variables |= {"npm_config_fetch_retries": "0", "npm_config_update_notifier": "false"}
    return variables
