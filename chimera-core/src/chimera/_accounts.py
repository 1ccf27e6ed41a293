"""Which provider each key and address belongs to.

`Settings.save` asks this too, so it lies beneath the settings and reads only their raw text.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from chimera._model_table import account_of

if TYPE_CHECKING:
    from chimera.settings import Settings

SHARED_ADDRESS = "CHIMERA_API_BASE"
TIES = "CHIMERA_API_BASE_OWNERS"
_DEFAULT_MODEL = "CHIMERA_DEFAULT_MODEL"

CHEAP_MODELS = {
    "openrouter": "openrouter/deepseek/deepseek-chat-v3.1",
    "openai": "openai/gpt-6-luna",
    "anthropic": "anthropic/claude-haiku-5-5",
    "gemini": "gemini/gemini-3.5-flash-lite",
    "deepseek": "deepseek/deepseek-flash",
    "mistral": "mistral/mistral-small-latest",
    "groq": "groq/openai/gpt-oss-120b",
    "xai": "xai/grok-4.20",
    "together_ai": "together_ai/zai-org/GLM-5.3-Flash",
    "fireworks_ai": "fireworks_ai/accounts/fireworks/models/glm-5p3-flash",
    "cerebras": "cerebras/gpt-oss-120b",
    "moonshot": "moonshot/kimi-k2.6",
}
# They have no default model, but the shared address is likely to be theirs.
_OWN_SERVERS = ("azure", "hosted_vllm", "litellm_proxy")
_OTHER_KEY_NAMES = {
    "gemini": ("GOOGLE_API_KEY",),
    "together_ai": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY"),
    "fireworks_ai": ("FIREWORKS_API_KEY",),
}


def variable(account: str) -> str:
    return re.sub(r"\W", "_", account).upper()


def key_name(settings: Settings, account: str) -> str | None:
    """Name the variable that holds the account's keys. A pool replaces the single key."""
    stem = variable(account)
    names = (f"CHIMERA_{stem}_KEYS", f"{stem}_API_KEY", *_OTHER_KEY_NAMES.get(account, ()))
    return next((name for name in names if settings.raw(name)), None)


def keyed(settings: Settings) -> list[str]:
    """Return the well-known accounts that have a key."""
    return [account for account in CHEAP_MODELS if key_name(settings, account)]


def own_address(settings: Settings, account: str) -> str | None:
    """Return the address that is set under the account's own name."""
    for ending in ("API_BASE", "BASE_URL"):
        if address := settings.raw(f"{variable(account)}_{ending}"):
            return address.rstrip("/")
    return None


def possible_owners(settings: Settings) -> list[str]:
    """Return the accounts that the shared address may be meant for."""
    source = settings.origin(SHARED_ADDRESS)
    if not source:
        return []
    if tied := tied_owner(settings):
        return [tied]
    # A model that is named beside the address outranks one that is named elsewhere.
    beside = settings._layers[source].get(_DEFAULT_MODEL, "").strip()
    if model := beside or settings.raw(_DEFAULT_MODEL):
        return [account_of(model)]
    accounts = keyed(settings) + [name for name in _OWN_SERVERS if key_name(settings, name)]
    return [account for account in accounts if not own_address(settings, account)] or accounts


def tied_owner(settings: Settings) -> str | None:
    """Return the account that the shared address has been tied to, if there is one."""
    for tie in _ties(settings):
        account, _, host = tie.partition("@")
        if host and host.lower() == _host(settings):
            return account.lower()
    return None


def ties_with(settings: Settings, account: str) -> str:
    """Return the value of `TIES` that also ties the shared address to this account."""
    return ",".join([*_ties(settings), f"{account}@{_host(settings)}"])


def _ties(settings: Settings) -> list[str]:
    return (settings.raw(TIES) or "").replace(",", " ").split()


def _host(settings: Settings) -> str:
    """Return the host and port of the shared address, without any password."""
    address = settings.raw(SHARED_ADDRESS) or ""
    return address.partition("//")[2].partition("/")[0].rpartition("@")[2].lower()
