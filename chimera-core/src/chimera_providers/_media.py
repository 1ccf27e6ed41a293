"""Pictures, speech and transcripts, through LiteLLM."""

from __future__ import annotations

import base64
from typing import Any

from chimera import prices
from chimera.models import Usage
from chimera.providers import Endpoint, Media, MediaRequest, ProviderError

_MAX_BYTES = 50_000_000
_READ_ALOUD = "Read the user's text aloud, word for word. Do not answer it, and add nothing."


async def generate(litellm: Any, request: MediaRequest, endpoint: Endpoint) -> Media:
    arguments = {
        **request.options,
        "model": request.model,
        "api_key": endpoint.api_key,
        "api_base": endpoint.api_base,
        "timeout": endpoint.timeout or None,
        "max_retries": 0,
    }
    if endpoint.api_base and not endpoint.api_key:
        arguments["api_key"] = "none"  # Or LiteLLM would send whichever key it finds.
    if request.kind == "speech" and prices.entry(request.model).get("mode") == "chat":
        return await _read_aloud(litellm, request, arguments)
    if request.kind == "speech":
        reply = await litellm.aspeech(**arguments | {"input": request.prompt})
        return Media(bytes(reply.content or b""), _usage(reply))
    if request.kind == "transcript":
        reply = await litellm.atranscription(**arguments, file=(request.prompt, request.audio))
        return Media((reply.text or "").encode(), _usage(reply), _seconds(reply))
    arguments |= {"prompt": request.prompt, "drop_params": True}
    reply = await litellm.aimage_generation(**arguments)
    return Media(await _picture(reply, endpoint.timeout), _usage(reply))


async def _read_aloud(litellm: Any, request: MediaRequest, arguments: dict[str, Any]) -> Media:
    """Have a chat model speak the text. Such models outlive OpenAI's Speech API."""
    audio = {
        "voice": arguments.pop("voice", "alloy"),
        "format": arguments.pop("response_format", "mp3"),
    }
    limits = [request.max_tokens, prices.entry(request.model).get("max_output_tokens")]
    reply = await litellm.acompletion(
        **arguments,
        modalities=["text", "audio"],
        audio=audio,
        max_completion_tokens=min(filter(None, limits), default=None),
        messages=[
            {"role": "system", "content": _READ_ALOUD},
            {"role": "user", "content": request.prompt},
        ],
    )
    choice = reply.choices[0]
    if choice.finish_reason == "length":
        raise ProviderError("the speech was cut short; send the text in parts", billed=True)
    spoken = getattr(choice.message, "audio", None)
    used = reply.usage
    usage = Usage(input_tokens=used.prompt_tokens, output_tokens=used.completion_tokens)
    return Media(base64.b64decode(spoken.data) if spoken else b"", usage)


def _usage(reply: Any) -> Usage:
    reported = getattr(reply, "usage", None)
    return Usage(
        input_tokens=getattr(reported, "input_tokens", 0) or 0,
        output_tokens=getattr(reported, "output_tokens", 0) or 0,
    )


def _seconds(reply: Any) -> float | None:
    billed = getattr(getattr(reply, "usage", None), "seconds", None)
    return float(billed or getattr(reply, "duration", None) or 0) or None


async def _picture(reply: Any, timeout: float) -> bytes:
    import httpx

    if not reply.data:
        return b""
    image = reply.data[0]
    try:
        if image.url and not image.b64_json:
            return await _download(image.url, timeout)
        return base64.b64decode(image.b64_json or "")
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        why = f"the picture was made, but could not be fetched ({type(error).__name__})"
        raise ProviderError(why, billed=True) from None


async def _download(url: str, timeout: float) -> bytes:
    import httpx

    body = bytearray()
    client = httpx.AsyncClient(timeout=timeout or None)
    async with client, client.stream("GET", url) as response:
        async for chunk in response.raise_for_status().aiter_bytes():
            body += chunk
            if len(body) > _MAX_BYTES:
                raise ProviderError(f"the picture is larger than {_MAX_BYTES:,} bytes", billed=True)
    return bytes(body)
