"""Image, speech and transcription calls, from reservation to receipt."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from chimera import _options, prices
from chimera._gateway.reservation import Reservation, blank_receipt
from chimera._observing import observed
from chimera.contracts import Work
from chimera.errors import MissingError
from chimera.models import Price, Receipt, Usage, estimate_tokens
from chimera.providers import Media, MediaRequest, ProviderError

if TYPE_CHECKING:
    from chimera._gateway.gateway import Gateway
    from chimera.runtime import Runtime

# What is held for a model that is priced by the token.
_IMAGE_TOKENS = 8192
_AUDIO_TOKENS_PER_CHARACTER = 4
_TOKENS_PER_SECOND = 25
_LEAST_BYTES_PER_SECOND = 750  # Opus at its lowest rate, so no recording is longer than this says.
_AUDIO_TOKENS_OF_PAUSES = 100
_INSTRUCTION_TOKENS = 64


@dataclass(frozen=True)
class _Quote:
    most: float
    source: str
    rates: Price | None = None
    """For a model that is priced by the token. Any other costs exactly `most`."""
    per_second: float | None = None
    """For a transcript, whose length is known only afterwards."""


async def generate(gateway: Gateway, runtime: Runtime, request: MediaRequest) -> bytes:
    """Send once, without retries: a failed try may have been billed."""
    kind, model, prompt = request.kind, request.model, runtime.settings.redact(request.prompt)
    runtime.settings.managed.require_model(model, prices.account_of(model))
    request = replace(request, prompt=prompt, max_tokens=_longest_reply(kind, prompt))
    provider = next((p for p in gateway.providers if p.generates(request)), None)
    if provider is None:
        raise MissingError(f"No provider makes {kind} with {model}.")
    account = provider.account(model) or prices.account_of(model)
    gateway.accounts.require(account, model)
    endpoint = gateway.accounts.endpoints(account)[0]
    if kind == "transcript":
        quote = _quote_transcript(runtime, request)
    else:
        quote = _quote(runtime, kind, request.prompt, model)
    await asyncio.to_thread(provider.warm_up)  # An interruption up to here costs nothing.
    held = Reservation(runtime)
    if held.needed:
        # As one prompt token at the whole price: all of it fits, or nothing is sent.
        whole = Price(input=quote.most * 1e6, output=0) if quote else None
        await held.take(model, whole, prompt=1, reply=1)
    receipt = blank_receipt(runtime, model, kind, "interrupted")
    if quote:
        estimated = bool(quote.rates or quote.per_second)
        receipt = replace(receipt, usd=quote.most, priced_by=quote.source, estimated=estimated)
    started = time.monotonic()
    try:
        with observed(runtime, Work("model", model, request)) as work:
            media = await provider.generate(request, endpoint)
            work.receipt = receipt = _answered(receipt, quote, request, media)
    except ProviderError as error:
        if not error.billed:
            receipt = blank_receipt(runtime, model, kind, "failed")
        raise gateway._explain(model, error) from None
    finally:
        await held.settle(replace(receipt, seconds=round(time.monotonic() - started, 3)))
    if not media.content and kind != "transcript":  # A recording can be silent.
        raise ProviderError(f"{model} returned no {kind}.")
    return media.content


def _longest_reply(kind: str, prompt: str) -> int:
    if kind == "image":
        return _IMAGE_TOKENS
    return _AUDIO_TOKENS_PER_CHARACTER * len(prompt) + _AUDIO_TOKENS_OF_PAUSES


def _quote(runtime: Runtime, kind: str, prompt: str, model: str) -> _Quote | None:
    row, tokens = prices.entry(model), estimate_tokens(prompt)
    reply = _longest_reply(kind, prompt)
    bound = Usage(input_tokens=tokens + _INSTRUCTION_TOKENS, output_tokens=reply)
    if rates := (runtime.settings[_options.PRICES] or {}).get(model):
        return _Quote(rates.of(bound), "settings", rates)
    reading = row.get("input_cost_per_token") or 0
    if rate := row.get(f"output_cost_per_{'image' if kind == 'image' else 'audio'}_token"):
        rates = Price(input=reading * 1e6, output=rate * 1e6)
        return _Quote(rates.of(bound), "table", rates)
    if kind == "image":
        flat = row.get("output_cost_per_image") or row.get("input_cost_per_image")
    else:
        flat = len(prompt) * (row.get("input_cost_per_character") or 0)
    return _Quote(round(flat + tokens * reading, 12), "table") if flat else None


def _quote_transcript(runtime: Runtime, request: MediaRequest) -> _Quote | None:
    longest = max(1.0, len(request.audio) / _LEAST_BYTES_PER_SECOND, request.seconds or 0)
    tokens = int(longest * _TOKENS_PER_SECOND)
    bound = Usage(input_tokens=tokens, output_tokens=tokens)
    if rates := (runtime.settings[_options.PRICES] or {}).get(request.model):
        return _Quote(rates.of(bound), "settings", rates)
    row = prices.entry(request.model)
    if rate := row.get("input_cost_per_audio_token"):
        rates = Price(input=rate * 1e6, output=row.get("output_cost_per_token", 0) * 1e6)
        return _Quote(rates.of(bound), "table", rates)
    if rate := row.get("input_cost_per_second"):
        return _Quote(round(longest * rate, 12), "table", per_second=rate)
    return None


def _answered(
    receipt: Receipt, quote: _Quote | None, request: MediaRequest, media: Media
) -> Receipt:
    usage = media.usage or Usage()
    read, written = usage.input_tokens, usage.output_tokens
    receipt = replace(receipt, outcome="ok", input_tokens=read, output_tokens=written)
    if quote and quote.per_second and (seconds := media.seconds or request.seconds):
        usd = round(seconds * quote.per_second, 12)
        return replace(receipt, usd=usd, estimated=not media.seconds)
    if not (quote and quote.rates and written):
        return receipt
    return replace(receipt, usd=quote.rates.of(usage), estimated=False)
