"""Each provider's keys and address."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from chimera import _options
from chimera.errors import MissingError, UsageError
from chimera.prices import account_of
from chimera.providers import Endpoint
from chimera.settings import Settings, items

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
_OTHER_KEY_NAMES = {
    "gemini": ("GOOGLE_API_KEY",),
    "together_ai": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY"),
    "fireworks_ai": ("FIREWORKS_API_KEY",),
}


def variable(account: str) -> str:
    return re.sub(r"\W", "_", account).upper()


class Accounts:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns: Counter[str] = Counter()

    def key_name(self, account: str) -> str | None:
        """Name the variable that holds the account's keys. A pool replaces the single key."""
        stem = variable(account)
        names = (f"CHIMERA_{stem}_KEYS", f"{stem}_API_KEY", *_OTHER_KEY_NAMES.get(account, ()))
        return next((name for name in names if self._settings.raw(name)), None)

    def keyed_models(self) -> list[str]:
        """Return the cheap model of each account with a key, the address's owner's first."""
        tied = self._tied_owner()
        accounts = sorted(self._keyed(), key=lambda account: account != tied)
        return [CHEAP_MODELS[account] for account in accounts]

    def default_model(self) -> str | None:
        return self._settings[_options.DEFAULT_MODEL] or next(iter(self.keyed_models()), None)

    def base(self, account: str) -> str | None:
        """Return the address that the user set for an account. Raise if that is in doubt."""
        shared = self._settings[_options.API_BASE]
        owners = self._possible_owners()
        if account in owners and len(owners) > 1:
            keys = " and ".join(str(self.key_name(owner)) for owner in owners)
            own = " or ".join(f"{variable(owner)}_API_BASE" for owner in owners)
            raise UsageError(
                f"No key was sent: {keys} are set, and CHIMERA_API_BASE could be meant for any of "
                f"them. Rename it to {own}, or set CHIMERA_DEFAULT_MODEL."
            )
        # An address that nobody owns serves only calls that carry no key.
        if shared and (account in owners or not (owners or self.key_name(account))):
            return shared
        return self._own_base(account)

    @contextmanager
    def keeping_the_address(self, saved: str) -> Iterator[None]:
        """Tie `CHIMERA_API_BASE` to its owner, if saving this setting would give it to another."""
        before = self._possible_owners()
        yield
        if saved.startswith(_options.API_BASE.name) or len(before) != 1:
            return
        if self._possible_owners() != before:
            ties = [*self._settings[_options.API_BASE_OWNERS], f"{before[0]}@{self._host()}"]
            self._settings.save(_options.API_BASE_OWNERS.name, ",".join(ties))

    def require(self, account: str, model: str) -> None:
        if not (self.base(account) or self.key_name(account)) and account in CHEAP_MODELS:
            raise MissingError(
                f"{model} needs a key. Set {variable(account)}_API_KEY in the environment or .env."
            )

    def endpoints(self, account: str, *, rotate: bool = True) -> list[Endpoint]:
        """Return one endpoint for each key. After `rotate`, the next call starts one key on."""
        keys: list[str | None] = []
        if name := self.key_name(account):
            keys += items(self._settings.raw(name) or "")
        keys = keys or [None]
        start = self._turns[account] % len(keys)
        self._turns[account] += rotate
        base, timeout = self.base(account), self._settings[_options.TIMEOUT]
        return [
            Endpoint(api_key=key, api_base=base, timeout=timeout)
            for key in (*keys[start:], *keys[:start])
        ]

    def _possible_owners(self) -> list[str]:
        """Return the accounts that `CHIMERA_API_BASE` may be meant for."""
        settings, default = self._settings, _options.DEFAULT_MODEL.name
        source = settings.origin(_options.API_BASE)
        if not source:
            return []
        if tied := self._tied_owner():
            return [tied]
        # A model that is named beside the address outranks one that is named elsewhere.
        if model := settings._layers[source].get(default, "").strip() or settings.raw(default):
            return [account_of(model)]
        keyed = self._keyed()
        return [account for account in keyed if not self._own_base(account)] or keyed

    def _tied_owner(self) -> str | None:
        for tie in self._settings[_options.API_BASE_OWNERS]:
            account, _, host = tie.partition("@")
            if host and host.lower() == self._host():
                return account.lower()
        return None

    def _host(self) -> str:
        """Return the host and port of `CHIMERA_API_BASE`, without any password."""
        address = self._settings.raw(_options.API_BASE.name) or ""
        return address.partition("//")[2].partition("/")[0].rpartition("@")[2].lower()

    def _keyed(self) -> list[str]:
        return [account for account in CHEAP_MODELS if self.key_name(account)]

    def _own_base(self, account: str) -> str | None:
        for ending in ("API_BASE", "BASE_URL"):
            if address := self._settings.raw(f"{variable(account)}_{ending}"):
                return address.rstrip("/")
        return None
