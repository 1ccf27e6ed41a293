"""The routes of the Settings screen. A change goes to the user's own `.env`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from starlette.requests import Request

from chimera import blocking, inventory, shell
from chimera.contracts import Router
from chimera.decisions import DecisionBackend
from chimera.errors import ChimeraError, UsageError
from chimera.runtime import Runtime
from chimera.settings import Setting
from chimera_server._app.routing import Body, Routes, absence, invoke

_BACKEND, _DECISION_MODEL = "CHIMERA_DECISION_BACKEND", "CHIMERA_DECISION_MODEL"
_EDITABLE = (
    "CHIMERA_DEFAULT_MODEL",
    "CHIMERA_FALLBACK_MODELS",
    "CHIMERA_DAILY_USD_CAP",
    "CHIMERA_FUSION_PANEL",
    "CHIMERA_FUSION_JUDGE",
    "CHIMERA_FUSION_SYNTHESIZER",
    "CHIMERA_FUSION_MODE",
    _BACKEND,
    _DECISION_MODEL,
    "CHIMERA_VERIFIED_ANSWERS",
    "CHIMERA_REACH",
    "CHIMERA_SANDBOX",
    "CHIMERA_SANDBOX_NETWORK",
    "CHIMERA_HOST_EXEC",
)
_MAX_CHARACTERS = 4000
_MOST_FACTS = 50


class _Changes(Body):
    values: dict[str, str]


class _Fact(Body):
    id: int


def routes(runtime: Runtime) -> Routes:
    async def show(request: Request) -> object:
        return await blocking.in_thread(lambda: _describe(runtime.derive()))

    async def change(request: Request) -> object:
        save(runtime, (await _Changes.of(request)).values)
        return await show(request)

    async def models(request: Request) -> object:
        if name := request.query_params.get("backend"):  # Only this one: listing can go online.
            return {"models": await _usable(runtime, runtime.one(DecisionBackend, name))}
        offered = [offer.model for offer in await runtime.offers()]
        return {"models": [*runtime.keyed_models(), *offered]}

    async def plugins(request: Request) -> object:
        return await blocking.in_thread(lambda: inventory.features(runtime.derive()))

    async def memory(request: Request) -> object:
        query = request.query_params.get("query", "")
        return await invoke(runtime, "memory_search", query=query, limit=_MOST_FACTS)

    async def forget(request: Request) -> object:
        return await invoke(runtime, "memory_forget", id=(await _Fact.of(request)).id)

    return {
        "GET /api/settings": show,
        "POST /api/settings": change,
        "GET /api/settings/models": models,
        "GET /api/plugins": plugins,
        "GET /api/memory": memory,
        "POST /api/memory/forget": forget,
    }


def save(runtime: Runtime, values: Mapping[str, str]) -> None:
    """Store settings and keys, all or none. An empty value removes one."""
    editable, keys = _editable(runtime), inventory.key_names(runtime).values()
    values = {name: value.strip() for name, value in values.items()}
    for name, value in values.items():
        if name not in editable and name not in keys:
            raise UsageError(f"{name[:80]} cannot be changed here.")
        # A `.env` expands ${NAME}, which would let a key be read back through another setting.
        if not value.isprintable() or "${" in value or len(value) > _MAX_CHARACTERS:
            raise UsageError(
                f"{name} takes one plain line of up to {_MAX_CHARACTERS:,} characters."
            )
        if place := _fixed_by(runtime, name):
            raise UsageError(f"{name} is set by {place}, which wins. Change it there.")
        if value and name in editable:
            try:
                editable[name].parse(value)
            except ValueError as error:
                raise UsageError(f"{name} is not valid: {error}.") from None
    if _BACKEND in values or _DECISION_MODEL in values:
        _check_decisions(runtime, values)
    for name, value in values.items():
        runtime.settings.save(name, value or None)


def _editable(runtime: Runtime) -> dict[str, Setting[object]]:
    return {name: s for name, s in inventory.settings(runtime).items() if name in _EDITABLE}


def _fixed_by(runtime: Runtime, name: str) -> str:
    """Name the source that outranks the user's own `.env` for this variable, if one does."""
    settings = runtime.settings
    if name in settings.environ:
        return "the environment"
    origin = settings.origin(name)
    return origin if origin and origin != str(settings.config_dir / ".env") else ""


def _check_decisions(runtime: Runtime, values: Mapping[str, str]) -> None:
    name, model = (values.get(n, runtime.settings.raw(n)) for n in (_BACKEND, _DECISION_MODEL))
    if name:
        backend = runtime.one(DecisionBackend, name)
        if model and (why := backend.refusal(model)):
            raise UsageError(f"{model} is refused: {why}.")
    elif model:
        raise UsageError("The automatic backend takes no model. Choose a backend, or clear it.")


async def _usable(runtime: Runtime, backend: DecisionBackend) -> list[str]:
    try:
        return [model for model in await backend.models(runtime) if not backend.refusal(model)]
    except ChimeraError:
        return []


def _describe(runtime: Runtime) -> dict[str, Any]:
    settings, no_fusion = runtime.settings, absence(runtime, Router, "fusion")
    sandbox, passed_over = shell.status(runtime)
    try:
        roles = {} if no_fusion else runtime.one(Router, "fusion").roles(runtime)
    except UsageError:  # The field that holds the bad value says so.
        roles = {}
    keys = [
        {"provider": p, "name": n, "set": bool(settings.raw(n)), "fixed_by": _fixed_by(runtime, n)}
        for p, n in inventory.key_names(runtime).items()
    ]
    return {
        "file": str(settings.config_dir / ".env"),
        "values": {name: _value(runtime, s) for name, s in _editable(runtime).items()},
        "keys": keys,
        "roles": {**roles, "default": runtime.keyed_models()[:1]},
        "backends": list(runtime.all(DecisionBackend)),
        "no_fusion": no_fusion,
        "sandbox": {"name": sandbox and sandbox.name, "passed_over": passed_over},
    }


def _value(runtime: Runtime, setting: Setting[object]) -> dict[str, Any]:
    try:
        value, problem = runtime.settings[setting], ""
    except UsageError as error:
        value, problem = runtime.settings.raw(setting.name), str(error)
    return {"value": value, "problem": problem, "fixed_by": _fixed_by(runtime, setting.name)}
