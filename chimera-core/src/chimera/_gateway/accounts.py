"""Each provider's keys and address."""

from __future__ import annotations

import re
from collections import Counter

from chimera import _options
from chimera.errors import MissingError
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
        return [model for account, model in CHEAP_MODELS.items() if self.key_name(account)]

    def default_model(self) -> str | None:
        return self._settings[_options.DEFAULT_MODEL] or next(iter(self.keyed_models()), None)

    def base(self, account: str) -> str | None:
        """Return the address that the user set for an account."""
        default = self.default_model()
        # With no default model to own it, the address serves only calls that carry no key.
        owns = account_of(default) == account if default else not self.key_name(account)
        if owns and (base := self._settings[_options.API_BASE]):
            return base
        own = (self._settings.raw(f"{variable(account)}_{end}") for end in ("API_BASE", "BASE_URL"))
        return next((address.rstrip("/") for address in own if address), None)

    def require(self, account: str, model: str) -> None:
        if account in CHEAP_MODELS and not (self.key_name(account) or self.base(account)):
            raise MissingError(
                f"{model} needs a key. Set {variable(account)}_API_KEY in the environment or .env."
            )

    def endpoints(self, account: str) -> list[Endpoint]:
        """Return one endpoint for each key, starting one key further on at each call."""
        name = self.key_name(account)
        keys = (name and items(self._settings.raw(name) or "")) or (None,)
        start = self._turns[account] % len(keys)
        self._turns[account] += 1
        base, timeout = self.base(account), self._settings[_options.TIMEOUT]
        return [
            Endpoint(api_key=key, api_base=base, timeout=timeout)
            for key in (*keys[start:], *keys[:start])
        ]
