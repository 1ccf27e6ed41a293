"""Each provider's keys and address."""

from __future__ import annotations

from collections import Counter

from chimera import _accounts, _options
from chimera._accounts import CHEAP_MODELS, variable
from chimera.errors import MissingError, UsageError
from chimera.providers import Endpoint
from chimera.settings import Settings, items


class Accounts:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns: Counter[str] = Counter()
        self._known: dict[tuple[str, int], tuple[str | None, list[str]]] = {}

    def key_name(self, account: str) -> str | None:
        return _accounts.key_name(self._settings, account)

    def keyed_models(self) -> list[str]:
        """Return the cheap model of each account with a key, the address's owner's first."""
        tied = _accounts.tied_owner(self._settings)
        accounts = sorted(_accounts.keyed(self._settings), key=lambda account: account != tied)
        permits = self._settings.managed.models.permits
        return [CHEAP_MODELS[account] for account in accounts if permits(CHEAP_MODELS[account])]

    def default_model(self) -> str | None:
        if chosen := self._settings[_options.DEFAULT_MODEL]:
            return chosen
        named = [model for model in self._settings.managed.models.allow or () if "*" not in model]
        return next(iter([*self.keyed_models(), *named]), None)

    def base(self, account: str) -> str | None:
        """Return the address that the user set for an account. Raise if that is in doubt."""
        shared = self._settings[_options.API_BASE]
        owners = _accounts.possible_owners(self._settings)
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
        return _accounts.own_address(self._settings, account)

    def require(self, account: str, model: str) -> None:
        if not any(self._address_and_keys(account)) and account in CHEAP_MODELS:
            raise MissingError(
                f"{model} needs a key. Set {variable(account)}_API_KEY in the environment or .env."
            )

    def endpoints(self, account: str, *, rotate: bool = True) -> list[Endpoint]:
        """Return one endpoint for each key. After `rotate`, the next call starts one key on."""
        base, found = self._address_and_keys(account)
        keys: list[str | None] = [*found] or [None]
        start = self._turns[account] % len(keys)
        self._turns[account] += rotate
        timeout = self._settings[_options.TIMEOUT]
        return [
            Endpoint(api_key=key, api_base=base, timeout=timeout)
            for key in (*keys[start:], *keys[:start])
        ]

    def _address_and_keys(self, account: str) -> tuple[str | None, list[str]]:
        """Every call asks twice, so they are worked out once for each change of the settings."""
        asked = (account, self._settings.revision)
        if asked not in self._known:
            name = self.key_name(account)
            keys = items(self._settings.raw(name) or "") if name else ()
            self._known[asked] = self.base(account), list(keys)
        return self._known[asked]
