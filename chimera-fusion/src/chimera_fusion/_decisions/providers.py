"""Two endpoints that are not chat completions, as providers, so that the gateway calls them."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from chimera import http
from chimera.models import Completion, Message, ModelInfo, Price, Request, Usage
from chimera.providers import Chunk, Endpoint, Provider, ProviderError
from chimera.settings import Settings
from chimera_fusion._settings import DECISIONS_BASE

OLLAMA = "ollama_logprob/"
OPENROUTER = "openrouter_decisions/"

# The same as the core's chat calls ask for, or Ollama would reload the model between the two.
_OLLAMA_WINDOW = 16_384
_MAX_REPLY_BYTES = 2_000_000


def label_in(token: str) -> str:
    """Reduce a token to the label that it spells."""
    return token.strip(" \t\n\"'*:(),.}").lower()


class _Poster(Provider):
    priority = 10

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connections = http.Connections()

    def serves(self, model: str) -> bool:
        return model.startswith(f"{self.name}/")

    async def close(self) -> None:
        await self._connections.close()

    async def _post(self, url: str, body: Mapping[str, Any], endpoint: Endpoint) -> dict[str, Any]:
        import httpx

        key = endpoint.api_key or ""
        if not (key.isascii() and key.isprintable()):
            raise ProviderError("the key has characters that no key has", "key")
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        timeout = httpx.Timeout(endpoint.timeout or None, connect=15.0)
        data = b""
        try:
            async with (
                self._connections.to(url) as client,
                client.stream(
                    "POST", url, content=json.dumps(body), headers=headers, timeout=timeout
                ) as response,
            ):
                async for block in response.aiter_bytes():
                    if len(data := data + block) > _MAX_REPLY_BYTES:
                        raise ProviderError(f"the reply passed {_MAX_REPLY_BYTES:,} bytes")
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise ProviderError(f"{url} is not a valid address ({error})") from None
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            problem = f"no connection to {url} ({cause})"
            raise ProviderError(problem, "transient", billed=http.may_have_arrived(error)) from None
        try:
            reply = json.loads(data)
        except (ValueError, RecursionError):
            reply = data.decode(errors="replace")
        if response.status_code >= 300:
            raise http.failure(response.status_code, reply, response.headers)
        if not isinstance(reply, dict):
            raise ProviderError(f"{url} did not reply with a JSON object", billed=True)
        if error_ := reply.get("error"):
            raise http.failure(isinstance(error_, dict) and error_.get("code"), reply, {})
        return reply


class OllamaLogprobs(_Poster):
    """Ollama's native chat, held to the labels in the last message's `extra` if there are any.

    The completion has one entry of log probabilities: that of the place where the label stands.
    """

    name = OLLAMA.rstrip("/")

    def account(self, model: str) -> str:
        return "ollama"

    async def info(self, model: str) -> ModelInfo:
        free = None if model.endswith("cloud") else Price(input=0, output=0)
        return ModelInfo(context_window=_OLLAMA_WINDOW, price=free)

    async def stream(self, request: Request, endpoint: Endpoint) -> AsyncIterator[Chunk]:
        if (labels := request.messages[-1].extra.get("labels")) is None:
            raise ProviderError("it answers only typed questions; see `chimera decide`", "model")
        answer = {"type": "string", "enum": list(labels)}
        form = {"type": "object", "properties": {"answer": answer}, "required": ["answer"]}
        typed = {"logprobs": True, "top_logprobs": request.top_logprobs, "format": form}
        length = 24 if labels else request.max_tokens
        body = {
            "model": request.model.removeprefix(OLLAMA),
            "messages": [{"role": m.role, "content": m.content} for m in request.messages],
            "stream": False,
            "think": False,
            **(typed if labels else {}),
            "options": {"temperature": 0, "num_ctx": _OLLAMA_WINDOW, "num_predict": length},
        }
        base = endpoint.api_base or "http://localhost:11434"
        reply = await self._post(f"{base}/api/chat", body, endpoint)
        try:
            usage = Usage(
                input_tokens=int(reply.get("prompt_eval_count", 0)),
                output_tokens=int(reply.get("eval_count", 0)),
            )
            message = Message("assistant", str(reply["message"]["content"]))
            logprobs = _at_label(reply.get("logprobs") or [], {label.lower() for label in labels})
        except (KeyError, TypeError, ValueError, AttributeError):
            raise ProviderError("the reply is not in the form of Ollama's /api/chat") from None
        cut = reply.get("done_reason") == "length"
        yield Completion(
            message, finish="length" if cut else "stop", usage=usage, logprobs=logprobs
        )


def _at_label(tokens: list[dict[str, Any]], labels: set[str]) -> list[dict[str, float]]:
    # From the end, because the key "answer" may itself begin with the token "a".
    for token in reversed(tokens):
        if label_in(token["token"]) in labels:
            candidates = [token, *(token.get("top_logprobs") or ())]
            return [{str(c["token"]): float(c["logprob"]) for c in candidates}]
    return []


class OpenRouterDecisions(_Poster):
    """OpenRouter's decisions. The last message is the request's JSON, the text is the answers'."""

    name = OPENROUTER.rstrip("/")

    def account(self, model: str) -> str:
        return "openrouter"

    async def stream(self, request: Request, endpoint: Endpoint) -> AsyncIterator[Chunk]:
        try:
            body = {**json.loads(request.messages[-1].content)}
        except (ValueError, TypeError):
            raise ProviderError(
                "it answers only typed questions; see `chimera decide`", "model"
            ) from None
        body["model"] = request.model.removeprefix(OPENROUTER)
        url = f"{_base(self._settings, endpoint.api_base)}/alpha/decisions"
        reply = await self._post(url, body, endpoint)
        message = Message("assistant", json.dumps(reply.get("answers")))
        yield Completion(message, usage=_usage(reply.get("usage")))

    async def quote(self, model: str, endpoint: Endpoint) -> Price | None:
        try:
            listed = await catalogue(self._settings, endpoint.api_base)
            rates = listed[model.removeprefix(OPENROUTER)]["pricing"]
            prompt, completion = float(rates["prompt"]), float(rates["completion"])
        except (KeyError, TypeError, ValueError):
            return None
        known = min(prompt, completion) >= 0
        return Price(input=prompt * 1e6, output=completion * 1e6) if known else None


async def catalogue(settings: Settings, chat_base: str | None) -> dict[str, Any]:
    """Return OpenRouter's decision models by name, or none if it cannot be reached."""
    url = f"{_base(settings, chat_base)}/v1/models?output_modalities=decisions"
    listed = (await http.look_up(url, 10.0)).get("data")
    entries = listed if isinstance(listed, list) else []
    return {str(m["id"]): m for m in entries if isinstance(m, dict) and "id" in m}


def _base(settings: Settings, chat_base: str | None) -> str:
    # A key that the user sends to a proxy must not go anywhere else.
    if chat_base and not settings.origin(DECISIONS_BASE):
        return chat_base.removesuffix("/v1")
    return settings[DECISIONS_BASE]


def _usage(given: Any) -> Usage | None:
    try:
        cost = given.get("cost")
        return Usage(
            input_tokens=int(given.get("input_tokens") or given.get("prompt_tokens") or 0),
            output_tokens=int(given.get("output_tokens") or given.get("completion_tokens") or 0),
            usd=float(cost) if cost is not None and float(cost) >= 0 else None,
        )
    except (AttributeError, TypeError, ValueError, OverflowError):
        return None
