"""`POST /webhook/<hook>`: verify a delivery, store it, and acknowledge it."""

from __future__ import annotations

import hmac
import json
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import Response

from chimera import capabilities, formats
from chimera.contracts import Capability
from chimera.errors import ChimeraError
from chimera.events import Notice
from chimera_server import _options
from chimera_server._limits import Rates
from chimera_server._web import Refusal, json_response, read_body

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_STRIPE_TOLERANCE = 300
_DELIVERY_HEADERS = ("x-github-delivery", "idempotency-key")


class Webhooks:
    def __init__(self, runtime: Runtime, guard: Callable[[Request], None]) -> None:
        self._runtime, self._guard = runtime, guard
        self._rates = Rates(runtime.settings[_options.RATE])

    async def receive(self, request: Request) -> Response:
        runtime, hook = self._runtime, request.path_params["hook"]
        if "webhook_hooks" not in runtime.all(Capability):
            self._guard(request)
            raise Refusal(
                404, "Webhooks need chimera-automation: chimera plugins install chimera-automation"
            )
        try:
            found = await capabilities.WEBHOOK_HOOKS.invoke(runtime, {"hook": hook})
        except ChimeraError as error:  # The caller is unknown so far, so only the log says why.
            runtime.emit(Notice(runtime.settings.redact(str(error)), "warning"))
            raise Refusal(503, "This hook is out of order. The gateway's log says why.") from None
        if not (secret := found.data["secret"]):
            self._guard(request)
        if not found.ok:
            raise Refusal(404, "No job has this hook. Add one with `chimera cron add --webhook`.")
        body = await read_body(request, runtime.settings[_options.MAX_BODY])
        if secret:
            verify(secret, request.headers, body, time.time())
        self._rates.take(hook)  # Only now, so that forgeries cannot crowd real deliveries out.
        delivery: capabilities.DeliveryArguments = {
            "hook": hook,
            "body": formats.decode(body),
            "delivery": _delivery_id(request.headers, body),
            "content_type": request.headers.get("content-type", ""),
        }
        stored = await capabilities.WEBHOOK_DELIVER.invoke(runtime, delivery)
        return json_response(
            {"hook": hook, **stored.data}, 200 if stored.data["duplicate"] else 202
        )


def verify(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> None:
    """Raise a `Refusal` unless the body carries GitHub's or Stripe's signature by `secret`."""
    stamp = None
    if github := headers.get("x-hub-signature-256"):
        signed, given = body, [github.removeprefix("sha256=")]
    elif stripe := headers.get("stripe-signature"):
        pairs = [part.strip().partition("=") for part in stripe.split(",")]
        stamp = next((value for key, _, value in pairs if key == "t"), "")
        signed, given = f"{stamp}.".encode() + body, [v for key, _, v in pairs if key == "v1"]
    else:
        raise Refusal(401, "This hook needs an X-Hub-Signature-256 or Stripe-Signature header.")
    expected = hmac.new(secret.encode(), signed, "sha256").hexdigest().encode()
    if not any(hmac.compare_digest(expected, each.lower().encode()) for each in given):
        raise Refusal(401, "The signature does not match the hook's secret.")
    if stamp is not None and not (stamp.isdecimal() and abs(now - int(stamp)) <= _STRIPE_TOLERANCE):
        raise Refusal(401, f"The signature's time is over {_STRIPE_TOLERANCE} seconds from ours.")


def _delivery_id(headers: Mapping[str, str], body: bytes) -> str:
    """Return what the sender keeps the same in a redelivery, or "" if it has no such thing."""
    if "stripe-signature" in headers:
        try:
            return str(json.loads(body)["id"])
        except (ValueError, LookupError, TypeError, RecursionError):
            pass
    return next((headers[name] for name in _DELIVERY_HEADERS if name in headers), "")
