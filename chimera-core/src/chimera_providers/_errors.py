"""What each provider's error means: its real cause, whether it passes, and how long to wait."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from chimera import http
from chimera.providers import Failure, ProviderError

# Words, in lower case, that outrank a status of 400, 403, 404, 422 or 429.
_KIND_BY_WORDS: dict[str, Failure] = {
    "request too large": "context",  # OpenAI: more than a minute's tokens, so no wait helps.
    "api key not valid": "key",  # Gemini
    "incorrect api key": "key",  # xAI
    "was flagged": "request",  # OpenRouter's moderation
    "no endpoints found that": "request",  # OpenRouter: the model is there, but lacks an ability.
    "region, or territory not supported": "request",  # OpenAI
    "tool_use_failed": "transient",  # Groq: the model wrote a broken call.
}
# An error inside a stream has a name where another has a status.
_STATUS_BY_NAME = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|milli|h|m|s)[a-z]*"
_WAIT = rf"(?:retrydelay\W+|(?:try again|retry) (?:in|after) )((?:{_AMOUNT} ?)+)"
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}


class HttpError(ProviderError):
    """An error that the server sent. `said` is its explanation, uncut."""

    said = ""
    is_refusal = False
    """The server objects to something in the request."""


def failure(status: object, detail: Any, headers: Mapping[str, str] | None = None) -> HttpError:
    """Interpret an error's status and body."""
    said, whole = _explanation(detail), str(detail)[:20_000].lower()
    general = http.failure(status, said, headers or {})
    kind = http.failure(status, whole, {}).kind
    if general.status in (0, 400, 403, 404, 422, 429):
        kind = next((named for words, named in _KIND_BY_WORDS.items() if words in whole), kind)
    wait = general.retry_after
    if wait is None:
        wait = _wait_in(whole)
    billed = general.billed or "failed_generation" in whole  # Groq threw the reply away.
    error = HttpError(str(general), kind, retry_after=wait, billed=billed)
    error.status, error.said = general.status, said[:2000]
    # llama.cpp reports what a model's template refuses as its own failure.
    by_the_template = general.status == 500 and kind == "transient" and isinstance(detail, dict)
    error.is_refusal = kind == "request" or by_the_template
    return error


def failure_in_stream(error: Any) -> HttpError:
    """Interpret an error that came after a status of 200."""
    if not isinstance(error, dict):
        return failure(None, error or "the provider broke off")
    code = str(error.get("code"))
    status = _STATUS_BY_NAME.get(code) or _STATUS_BY_NAME.get(str(error.get("type")))
    return failure(code if code.isdecimal() else status, error)


def _explanation(detail: Any) -> str:
    if isinstance(detail, list) and detail:
        return _explanation(detail[0])
    if not isinstance(detail, dict):
        return str(detail)
    inner = detail.get("error") or detail.get("message") or detail.get("detail")
    said = _explanation(inner) if inner else str(detail)
    if (parameter := detail.get("param")) and str(parameter) not in said:
        said += f" ({parameter})"
    # OpenRouter says only "Provider returned error", and puts that provider's words here.
    metadata = detail.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):
        said += f": {_explanation(decoded(metadata['raw']))}"
    return said


def decoded(text: Any) -> Any:
    """Return the value of JSON text, or else the text."""
    try:
        return json.loads(text)
    except (ValueError, TypeError, RecursionError):
        return text


def _wait_in(text: str) -> float | None:
    """Read Gemini's `"retryDelay": "15s"`, "try again in 1m2.5s" or "retry after 7 seconds"."""
    if not (found := re.search(_WAIT, text)):
        return None
    amounts = re.findall(_AMOUNT, found[1])
    return sum(float(number) * _SECONDS[unit] for number, unit in amounts)
