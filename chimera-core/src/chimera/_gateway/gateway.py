"""Choosing the provider, and trying keys, retries and fallback models until one answers."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from chimera import _options, prices
from chimera._gateway import cache
from chimera._gateway.accounts import Accounts
from chimera._gateway.call import Call
from chimera._gateway.store import FileSpendStore
from chimera.errors import BudgetError, ChimeraError, ContextError, MissingError, UsageError
from chimera.events import Notice, ReplyDiscarded, TextDelta
from chimera.models import Completion, Message, ModelInfo, Price, Request
from chimera.prices import account_of
from chimera.providers import Endpoint, Offer, Provider, ProviderError
from chimera.spending import SpendStore

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_LONGEST_WAIT = 60.0
_FIRST_WAIT = 0.5


class NoModelError(MissingError):
    """Nothing is configured. A terminal turns `offers` into a menu."""

    def __init__(self, offers: Sequence[Offer]) -> None:
        choices = [f"  -m {offer.model}  ({offer.note})" for offer in offers]
        key = "  a key, such as OPENROUTER_API_KEY, OPENAI_API_KEY or ANTHROPIC_API_KEY"
        super().__init__("\n".join(["No model is configured. Use one of:", *choices, key]))
        self.offers = offers


class Gateway:
    """The path of every model call. All views of a runtime share one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._settings = runtime.settings
        self.accounts = Accounts(runtime.settings)
        self.providers = sorted(runtime.all(Provider).values(), key=lambda p: -p.priority)
        self._reported: dict[str, ModelInfo] = {}
        self._prices: Mapping[str, Price] = {}
        self._revision = 0

    @cached_property
    def store(self) -> SpendStore:
        given = next(iter(self._runtime.all(SpendStore).values()), None)
        return given or FileSpendStore(self._runtime.home)

    async def close(self) -> None:
        for provider in self.providers:
            await provider.close()

    async def default_model(self) -> str:
        if model := self.accounts.default_model():
            return model
        raise NoModelError(await self.offers())

    async def offers(self) -> list[Offer]:
        # Lowest priority first, which puts a running server's models before the embedded one.
        found = await asyncio.gather(*(p.offers() for p in reversed(self.providers)))
        permits = self._settings.managed.models.permits
        return [offer for listed in found for offer in listed if permits(offer.model)]

    def provider(self, model: str) -> Provider:
        """Return the provider that serves a slug and has its key, or raise `MissingError`."""
        self._settings.managed.require_model(model, account_of(model))
        provider = self._serving(model)
        self.accounts.require(provider.account(model) or account_of(model), model)
        return provider

    async def info(self, model: str) -> ModelInfo:
        own, row = await self._own_info(model), prices.entry(model)
        window = self._settings[_options.CONTEXT_WINDOW] or own.context_window
        return replace(
            own,
            context_window=window or row.get("max_input_tokens"),
            max_output_tokens=own.max_output_tokens or row.get("max_output_tokens"),
            price=(await self.price(model, 0))[0],
        )

    def _follow_settings(self) -> None:
        """After a change, a model may have another price, or be at another address."""
        if self._revision != self._settings.revision:
            given = self._settings[_options.PRICES]
            self._prices = given or {}
            self._reported, self._revision = {}, self._settings.revision

    async def price(
        self, model: str, input_tokens: int, ask: Endpoint | None = None
    ) -> tuple[Price | None, str]:
        """Return a model's rates and their source. With `ask`, the provider is the last resort."""
        self._follow_settings()
        if price := self._prices.get(model):
            return price, "settings"
        own = await self._own_info(model)
        if own.price is None and (price := prices.price(model, input_tokens)):
            return price, "table"
        if own.price is None and ask:
            own = replace(own, price=await self._serving(model).quote(model, ask))
            self._reported[model] = own
        return own.price, "provider"

    async def complete(self, runtime: Runtime, request: Request, stream: bool) -> Completion:
        """Ask the model, then each fallback. If all fail, raise one error that tells of each."""
        first = request.model or await self.default_model()
        spares = self._settings[_options.FALLBACK_MODELS] if request.fallback else ()
        request = self._masked(request)
        failures: list[ChimeraError] = []
        for model in dict.fromkeys([first, *spares]):
            if failures:
                runtime.emit(Notice(f"{failures[-1]} Trying {model}.", "warning"))
            call = None
            try:
                provider, info = self.provider(model), await self.info(model)
                call = Call(self, runtime, provider, replace(request, model=model), info, stream)
                return await self._answer(call)
            except ProviderError as error:
                failures.append(self._explain(model, error))
                if call and not _can_start_over(call):
                    break
            except (UsageError, BudgetError) as error:
                if not failures:  # The request or a cap is at fault, and not the model.
                    raise
                failures.append(error)
            except (MissingError, ContextError) as error:
                failures.append(error)
        raise self._all_in_one(failures)

    def _all_in_one(self, failures: list[ChimeraError]) -> ChimeraError:
        """Return the first failure, whose kind the caller acts on, with the words of them all."""
        failures[0].args = (self._settings.redact("\n".join(map(str, failures))),)
        return failures[0]

    async def _answer(self, call: Call) -> Completion:
        """Get one model's reply, from the cache if it is there."""
        request, window = call.request, call.info.context_window
        # The estimate errs high by up to half, so only what cannot fit is refused here.
        if window and request.tokens * 0.6 > window:
            raise ContextError(
                f"The request (about {request.tokens:,} tokens) does not fit the {window:,}-token "
                f"window of {request.model}. Shorten it, or use a model with a larger window."
            )
        account = call.provider.account(request.model) or account_of(request.model)
        endpoints = self.accounts.endpoints(account)
        stored = None
        if self._settings[_options.CACHE] and request.cache and not request.tools:
            stored = cache.path_for(call.runtime.home, request, endpoints[0].api_base)
            if completion := cache.load(stored, request.model):
                await call.note("cached")
                if call.stream:
                    call.runtime.emit(TextDelta(completion.text))
                return completion
        try:
            completion = await self._retry(call, endpoints)
        except ProviderError:
            await call.note("failed")
            raise
        if stored:
            cache.save(stored, completion)
        return completion

    async def _retry(self, call: Call, endpoints: list[Endpoint]) -> Completion:
        """Send until there is a reply. Each try is reserved and counted by itself."""
        retries, rate_limits, cause = 0, 0, ""
        while True:
            try:
                return await call.send(endpoints[0])
            except BudgetError as error:
                raise BudgetError(f"{cause} {error}".strip()) from None
            except ProviderError as error:
                cause = self._settings.redact(f"{call.request.model}: {str(error).rstrip('.')}.")
                if not _can_start_over(call):
                    raise
                if error.kind == "key" and len(endpoints) > 1:
                    endpoints = endpoints[1:]  # A refused key is not tried again.
                    continue
                if error.kind == "rate_limit":
                    endpoints = [*endpoints[1:], endpoints[0]]
                    rate_limits += 1
                    if rate_limits % len(endpoints):  # Another key has not been tried this round.
                        continue
                wait = _wait_after(error, retries)
                if wait is None or retries >= self._settings[_options.MAX_RETRIES]:
                    raise
                retries += 1
                call.runtime.emit(Notice(f"{cause} Retrying in {wait:.1f} s."))
                await asyncio.sleep(wait)

    def _serving(self, model: str) -> Provider:
        for provider in self.providers:
            if provider.serves(model):
                return provider
        raise self._runtime._host.missing(Provider.hook, account_of(model), [])

    async def _own_info(self, model: str) -> ModelInfo:
        self._follow_settings()
        if model not in self._reported:
            provider = self._serving(model)
            account = provider.account(model) or account_of(model)
            endpoint = self.accounts.endpoints(account, rotate=False)[0]
            self._reported[model] = await provider.info_at(model, endpoint)
        return self._reported[model]

    def _masked(self, request: Request) -> Request:
        masker = self._settings._masker

        def leaks(so_far: bool, more: Sequence[Message]) -> bool:
            return so_far or any(masker.mask(m.content) != m.content for m in more)

        if not request.fold(masker, False, leaks):
            return request
        masked = [replace(m, content=masker.mask(m.content)) for m in request.messages]
        return replace(request, messages=masked)

    def _explain(self, model: str, error: ProviderError) -> ChimeraError:
        text = self._settings.redact(f"{model} failed: {str(error).rstrip('.')}.")
        if error.kind == "context":
            return ContextError(f"{text} Shorten the request, or use a larger window.")
        if error.kind == "model":
            return MissingError(f"{text} Check the model's name.")
        if error.kind == "key":
            name = self.accounts.key_name(account_of(model)) or "the provider's key"
            text += f" Check {name} and the account's credit."
        if error.retry_after and error.retry_after > _LONGEST_WAIT:
            text += f" It asks for a wait of {error.retry_after:.0f} s."
        return ProviderError(text, error.kind, retry_after=error.retry_after)


def _wait_after(error: ProviderError, retries: int) -> float | None:
    """Return the seconds until the next try, or None if the trouble will not pass soon."""
    if error.kind not in ("transient", "rate_limit"):
        return None
    if error.retry_after is None:
        return min(_FIRST_WAIT * 2.0**retries * random.uniform(0.8, 1.2), _LONGEST_WAIT)
    return error.retry_after if error.retry_after <= _LONGEST_WAIT else None


def _can_start_over(call: Call) -> bool:
    """Take back a broken reply, unless it was a command's result and may be in a pipe by now."""
    if call.shown and call.request.tools:
        call.runtime.emit(ReplyDiscarded())
        call.shown = False
    return not call.shown
