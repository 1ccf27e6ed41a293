"""One request to one provider with one key, from reservation to receipt."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from chimera._gateway.reservation import SHORTEST_REPLY, Reservation, blank_receipt
from chimera._observing import observed
from chimera.contracts import Work
from chimera.errors import ChimeraError
from chimera.events import Progress, TextDelta
from chimera.models import Completion, ModelInfo, Receipt, Request, Usage, estimate_tokens
from chimera.providers import Endpoint, Provider, ProviderError

if TYPE_CHECKING:
    from chimera._gateway.gateway import Gateway
    from chimera.runtime import Runtime

_USUAL_REPLY = 8192
_MAX_REPLY_CHARACTERS = 20_000_000


@dataclass(eq=False, repr=False)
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
    _written: int = 0
    """The provider's own estimate of this try's output, with what it did not stream."""

    async def send(self, endpoint: Endpoint) -> Completion:
        self.shown, self._received, self._written = False, [], 0
        held, request, paid_for = Reservation(self.runtime), self.request, None
        if held.needed:
            price, _ = await self.gateway.price(request.model, request.tokens, ask=endpoint)
            paid_for = await held.take(request.model, price, request.tokens, self._wanted())
            request = replace(request, max_tokens=paid_for or request.max_tokens)
        started, completion, billed = time.monotonic(), None, True
        with observed(self.runtime, Work("model", request.model, request)) as work:
            try:
                work.result = completion = await self._consume(request, endpoint)
            except ChimeraError as error:  # A refusal costs nothing.
                billed = bool(self._received) or (isinstance(error, ProviderError) and error.billed)
                raise
            finally:
                if billed:
                    work.receipt = await self._receipt(request, completion, started)
                await held.settle(work.receipt)
        if completion.finish == "length" and paid_for and paid_for < self._wanted():
            completion = replace(completion, finish="budget")
        return replace(completion, model=request.model)

    async def note(self, outcome: str) -> None:
        """Leave the receipt of a call that used no tokens."""
        receipt = blank_receipt(self.runtime, self.request.model, self.request.stage, outcome)
        if outcome == "cached":
            receipt = replace(receipt, usd=0.0, priced_by="cache")
        await Reservation(self.runtime).settle(receipt)

    async def _consume(self, request: Request, endpoint: Endpoint) -> Completion:
        chunks, completion, size = self.provider.stream(request, endpoint), None, 0
        try:
            async for chunk in chunks:
                if isinstance(chunk, Completion):
                    completion = chunk
                elif isinstance(chunk, Usage):
                    self._written = chunk.output_tokens
                elif isinstance(chunk, Progress):
                    self.runtime.emit(chunk)
                else:
                    self._received.append(chunk.text)
                    size += len(chunk.text)
                    if size > _MAX_REPLY_CHARACTERS:
                        raise ProviderError(f"the reply passed {size:,} characters")
                    if self.stream and chunk.text:
                        self.shown |= isinstance(chunk, TextDelta)
                        self.runtime.emit(chunk)
        finally:
            if close := getattr(chunks, "aclose", None):
                await close()
        if completion is None:
            raise ProviderError("the stream ended before the reply did", "transient", billed=True)
        return completion

    def _wanted(self) -> int:
        """The reply to reserve for: what was asked, within what the model can give."""
        limits = [self.request.max_tokens or _USUAL_REPLY, self.info.max_output_tokens]
        if self.info.context_window:
            limits.append(max(256, self.info.context_window - self.request.tokens))
        return min(filter(None, limits))

    def _most_output(self, sent: Request, completion: Completion | None) -> int:
        """Return the most that a reply without reported usage may be billed for.

        A model can reason unseen, and can write on after its stream has broken.
        """
        if completion and completion.finish != "length":
            seen, unseen = completion.message.tokens, 0
        else:
            seen, unseen = estimate_tokens("".join(self._received)), self._wanted()
        if self.info.price and not self.info.price.output:
            return seen  # No money is at stake, so the likelier figure serves better.
        seen = max(seen, self._written)
        # No estimate errs by four times, so past that the provider has ignored the limit.
        if sent.max_tokens and seen < 4 * sent.max_tokens:
            return min(seen + unseen, max(sent.max_tokens, SHORTEST_REPLY))
        return seen + unseen

    async def _receipt(self, sent: Request, reply: Completion | None, started: float) -> Receipt:
        reported = reply.usage if reply else None
        usage = reported or Usage(
            input_tokens=sent.tokens, output_tokens=self._most_output(sent, reply)
        )
        usd, source = usage.usd, "provider"
        if usd is None:
            price, source = await self.gateway.price(sent.model, usage.input_tokens)
            if price and not reported and (price.cache_write or 0) > price.input:
                usage = replace(usage, cache_write_tokens=usage.input_tokens)
            usd = price.of(usage) if price else None
        return replace(
            blank_receipt(self.runtime, sent.model, sent.stage, "ok" if reply else "interrupted"),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cached_tokens,
            usd=usd,
            priced_by=None if usd is None else source,
            estimated=reported is None,
            seconds=round(time.monotonic() - started, 3),
        )
