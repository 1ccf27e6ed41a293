"""One request to one provider with one key, from reservation to receipt."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from chimera import _options
from chimera._gateway.reservation import Reservation, reserve
from chimera.errors import ChimeraError, UsageError
from chimera.events import ModelCalled, Progress, TextDelta
from chimera.models import Completion, ModelInfo, Receipt, Request, Usage, estimate_tokens
from chimera.providers import Endpoint, Provider, ProviderError

if TYPE_CHECKING:
    from chimera._gateway.gateway import Gateway
    from chimera.runtime import Runtime

_USUAL_REPLY = 8192
_MAX_REPLY_CHARACTERS = 20_000_000


@dataclass
class Call:
    gateway: Gateway
    runtime: Runtime
    provider: Provider
    request: Request
    info: ModelInfo
    stream: bool
    shown: bool = False
    """Some of this try's text has reached the user."""
    _received: list[str] = field(default_factory=list)

    async def send(self, endpoint: Endpoint) -> Completion:
        self.shown, self._received = False, []
        held = await self._reserve(endpoint)
        request = self.request
        if held.max_tokens:
            request = replace(request, max_tokens=held.max_tokens)
        started, receipt = time.monotonic(), None
        try:
            completion = await self._consume(request, endpoint)
            message = completion.message
            receipt = await self._receipt("ok", completion.usage, message.tokens, started)
        except BaseException as error:
            # A refusal costs nothing; a stream that broke or was abandoned is still billed.
            if self._received or not isinstance(error, ChimeraError):
                written = estimate_tokens("".join(self._received))
                receipt = await self._receipt("interrupted", None, written, started)
            raise
        finally:
            await self._settle(held, receipt)
        if completion.finish == "length" and held.max_tokens and held.max_tokens < self._wanted():
            completion = replace(completion, finish="budget")
        return replace(completion, model=request.model)

    async def note(self, outcome: str) -> None:
        """Leave the receipt of a call that used no tokens."""
        receipt = self._blank(outcome)
        if outcome == "cached":
            receipt = replace(receipt, usd=0.0, priced_by="cache")
        await self._settle(Reservation(self.runtime.budget, self.gateway.store), receipt)

    async def _settle(self, held: Reservation, receipt: Receipt | None) -> None:
        await held.settle(receipt)
        if receipt:
            self.runtime.emit(ModelCalled(receipt))

    async def _consume(self, request: Request, endpoint: Endpoint) -> Completion:
        chunks, completion, size = self.provider.stream(request, endpoint), None, 0
        try:
            async for chunk in chunks:
                if isinstance(chunk, Completion):
                    completion = chunk
                elif isinstance(chunk, Progress):
                    self.runtime.emit(chunk)
                elif (size := size + len(chunk.text)) > _MAX_REPLY_CHARACTERS:
                    raise ProviderError(f"the reply passed {_MAX_REPLY_CHARACTERS:,} characters")
                else:
                    self._received.append(chunk.text)
                    if self.stream and chunk.text:
                        self.shown |= isinstance(chunk, TextDelta)
                        self.runtime.emit(chunk)
        finally:
            if close := getattr(chunks, "aclose", None):
                await close()
        if completion is None:
            raise ProviderError("the stream ended before the reply did", "transient")
        return completion

    def _wanted(self) -> int:
        """The reply to reserve for: what was asked, within what the model can give."""
        limits = [self.request.max_tokens or _USUAL_REPLY, self.info.max_output_tokens]
        if self.info.context_window:
            limits.append(max(256, self.info.context_window - self.request.tokens))
        return min(filter(None, limits))

    async def _reserve(self, endpoint: Endpoint) -> Reservation:
        budget, store, model = self.runtime.budget, self.gateway.store, self.request.model
        cap = self.runtime.settings[_options.DAILY_USD_CAP]
        if budget.left is None and cap is None:
            return Reservation(budget, store)
        prompt = self.request.tokens
        price, _ = await self.gateway.price(model, prompt, ask=endpoint)
        if price is None:
            raise UsageError(
                f"A spending ceiling cannot hold, because the price of {model} is unknown. "
                f"Set CHIMERA_PRICES='{model}=INPUT/OUTPUT', in dollars per million tokens."
            )
        if not (price.input or price.output):
            return Reservation(budget, store)
        return await reserve(budget, store, cap, price, prompt, self._wanted())

    async def _receipt(
        self, outcome: str, reported: Usage | None, written: int, started: float
    ) -> Receipt:
        usage = reported or Usage(input_tokens=self.request.tokens, output_tokens=written)
        usd, source = usage.usd, "provider"
        if usd is None:
            price, source = await self.gateway.price(self.request.model, usage.input_tokens)
            usd = price.of(usage) if price else None
        return replace(
            self._blank(outcome),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cached_tokens,
            usd=usd,
            priced_by=None if usd is None else source,
            estimated=reported is None,
            seconds=round(time.monotonic() - started, 3),
        )

    def _blank(self, outcome: str) -> Receipt:
        return Receipt(
            model=self.request.model,
            outcome=outcome,
            command=self.runtime.command,
            stage=self.request.stage,
            thread=self.runtime.thread,
        )
