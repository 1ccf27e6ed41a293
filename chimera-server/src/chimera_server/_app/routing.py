"""What the modules that give routes have in common."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict
from starlette.requests import Request

from chimera.errors import ChimeraError, MissingError
from chimera.governance import Ledger
from chimera.hookspecs import Contribution
from chimera.runtime import Runtime
from chimera_server._web import read_json

Handler = Callable[[Request], Awaitable[object]]
"""Returns a response, or data to send as JSON."""
Routes = dict[str, Handler]
"""By method and path, such as "GET /api/cost"."""

_Body = TypeVar("_Body", bound="Body")
_MAX_BODY_BYTES = 6_000_000


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    async def of(cls: type[_Body], request: Request) -> _Body:
        return await read_json(request, cls, _MAX_BODY_BYTES)


async def invoke(runtime: Runtime, capability: str, **arguments: Any) -> Mapping[str, Any]:
    """Run a capability for the owner. What one request reads must not taint the next."""
    with runtime.derive(ledger=Ledger()).new_run() as view:
        outcome = await view.invoke(capability, arguments)
    if not outcome.ok:
        raise ChimeraError(outcome.reason)
    return outcome.data


def explained(error: Exception) -> str:
    """Word an error for the page. The traceback of an unforeseen one goes to the debug log."""
    if isinstance(error, ChimeraError):
        return str(error)
    logging.getLogger(__name__).debug("unforeseen error", exc_info=error)
    return f"{type(error).__name__}: {error}"


def absence(runtime: Runtime, contract: type[Contribution], name: str) -> str:
    """Say what to install to have `name`, or return "" if it is there."""
    try:
        runtime.one(contract, name)
    except MissingError as error:
        return str(error)
    return ""
