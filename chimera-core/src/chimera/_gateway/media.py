"""Image and speech calls through LiteLLM, from reservation to receipt."""

from __future__ import annotations

import asyncio
import base64
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from chimera import _options
from chimera._gateway import table
from chimera._gateway.accounts import account_of
from chimera._gateway.reservation import Reservation, reserve
from chimera._providers import litellm as adapter
from chimera.errors import UsageError
from chimera.events import ModelCalled
from chimera.models import Price, Receipt, Usage, estimate_tokens
from chimera.providers import Endpoint, ProviderError

if TYPE_CHECKING:
    from chimera._gateway.gateway import Gateway
    from chimera.runtime import Runtime

# What is held for a model that is priced by the token, whose reply cannot be capped.
_IMAGE_TOKENS = 8192
_AUDIO_TOKENS_PER_CHARACTER = 4
_MAX_BYTES = 50_000_000


@dataclass(frozen=True)
class _Quote:
    most: float
    source: str
    rates: Price | None = None
    """For a model that is priced by the token. Any other costs exactly `most`."""


async def generate(
    gateway: Gateway,
    runtime: Runtime,
    kind: str,
    prompt: str,
    model: str,
    options: Mapping[str, Any],
) -> bytes:
    """Send once, without retries: a failed try may have been billed."""
    account, prompt = account_of(model), runtime.settings.redact(prompt)
    gateway.accounts.require(account, model)
    endpoint = gateway.accounts.endpoints(account)[0]
    quote = _quote(runtime, kind, prompt, model)
    litellm = await asyncio.to_thread(adapter.load)
    runtime.shared("litellm.media", lambda: litellm, lambda m: m.close_litellm_async_clients())
    held = await _reserve(gateway, runtime, quote, model)
    receipt = Receipt(
        model=model,
        usd=quote.most if quote else None,
        priced_by=quote.source if quote else None,
        estimated=bool(quote and quote.rates),
        outcome="interrupted",
        command=runtime.command,
        stage=kind,
        thread=runtime.thread,
    )
    started = time.monotonic()
    try:
        reply = await _send(litellm, kind, prompt, model, endpoint, options)
        receipt = _answered(receipt, quote, getattr(reply, "usage", None))
    except Exception as error:
        failure = adapter._failure(error, model)
        if getattr(error, "status_code", None) != 408:  # After a timeout, it may have been made.
            receipt = replace(receipt, usd=None, priced_by=None, estimated=False, outcome="failed")
        raise gateway._explain(model, failure) from None
    finally:
        receipt = replace(receipt, seconds=round(time.monotonic() - started, 3))
        await held.settle(receipt)
        runtime.emit(ModelCalled(receipt))
    content = await _picture(reply, endpoint.timeout) if kind == "image" else reply.content
    if not content:
        raise ProviderError(f"{model} returned no {kind}.")
    return bytes(content)


async def _send(
    litellm: Any, kind: str, prompt: str, model: str, to: Endpoint, options: Mapping[str, Any]
) -> Any:
    shared = {
        **options,
        "model": model,
        # Without a key of its own, LiteLLM would send whichever it finds.
        "api_key": to.api_key or ("none" if to.api_base else None),
        "api_base": to.api_base,
        "timeout": to.timeout or None,
        "max_retries": 0,
    }
    if kind == "image":
        return await litellm.aimage_generation(**shared | {"prompt": prompt, "drop_params": True})
    return await litellm.aspeech(**shared | {"input": prompt})


def _quote(runtime: Runtime, kind: str, prompt: str, model: str) -> _Quote | None:
    row, tokens = table.entry(model), estimate_tokens(prompt)
    reply = _IMAGE_TOKENS if kind == "image" else _AUDIO_TOKENS_PER_CHARACTER * len(prompt)
    bound = Usage(input_tokens=tokens, output_tokens=reply)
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


async def _reserve(
    gateway: Gateway, runtime: Runtime, quote: _Quote | None, model: str
) -> Reservation:
    budget, cap = runtime.budget, runtime.settings[_options.DAILY_USD_CAP]
    if (budget.left is None and cap is None) or (quote and not quote.most):
        return Reservation(budget, gateway.store)
    if quote is None:
        raise UsageError(
            f"A spending ceiling cannot hold, because the price of {model} is unknown. "
            f"Set CHIMERA_PRICES='{model}=INPUT/OUTPUT', in dollars per million tokens."
        )
    # As one prompt token at the whole price: all of it fits, or nothing is sent.
    return await reserve(budget, gateway.store, cap, Price(input=quote.most * 1e6, output=0), 1, 1)


def _answered(receipt: Receipt, quote: _Quote | None, reported: Any) -> Receipt:
    read, written = (getattr(reported, f"{side}_tokens", 0) or 0 for side in ("input", "output"))
    receipt = replace(receipt, outcome="ok", input_tokens=read, output_tokens=written)
    if not (quote and quote.rates and written):
        return receipt
    usd = quote.rates.of(Usage(input_tokens=read, output_tokens=written))
    return replace(receipt, usd=usd, estimated=False)


async def _picture(reply: Any, timeout: float) -> bytes:
    import httpx

    image = next(iter(reply.data or ()), None)
    try:
        if image is None or image.b64_json or not image.url:
            return base64.b64decode((image and image.b64_json) or "")
        body = bytearray()
        client = httpx.AsyncClient(timeout=timeout or None)
        async with client, client.stream("GET", image.url) as response:
            async for chunk in response.raise_for_status().aiter_bytes():
                body += chunk
                if len(body) > _MAX_BYTES:
                    raise ProviderError(f"The picture is larger than {_MAX_BYTES:,} bytes.")
        return bytes(body)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        why = type(error).__name__
        raise ProviderError(f"The picture was made, but could not be fetched ({why}).") from None
