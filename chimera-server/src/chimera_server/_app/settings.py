"""The routes of the Settings screen. A change goes to the user's own `.env`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from starlette.requests import Request

from chimera import blocking, inventory, prices, shell
from chimera.contracts import Router
from chimera.conversation import Options
from chimera.decisions import DecisionBackend
from chimera.errors import ChimeraError, UsageError
from chimera.runtime import Runtime
from chimera.settings import Setting, items
from chimera_server._app import keys
from chimera_server._app.routing import Body, Routes, absence, invoke

_BACKEND, _DECISION_MODEL = "CHIMERA_DECISION_BACKEND", "CHIMERA_DECISION_MODEL"
_DEFAULT_MODEL = "CHIMERA_DEFAULT_MODEL"
_MODELS = (
    _DEFAULT_MODEL,
    "CHIMERA_FALLBACK_MODELS",
    "CHIMERA_FUSION_PANEL",
    "CHIMERA_FUSION_JUDGE",
    "CHIMERA_FUSION_SYNTHESIZER",
)
_EDITABLE = (
    *_MODELS,
    "CHIMERA_DAILY_USD_CAP",
    "CHIMERA_FUSION_MODE",
    _BACKEND,
    _DECISION_MODEL,
    "CHIMERA_VERIFIED_ANSWERS",
    "CHIMERA_REACH",
    "CHIMERA_SANDBOX",
    "CHIMERA_SANDBOX_NETWORK",
    "CHIMERA_HOST_EXEC",
)
_MODEL_FLAG = "the --model flag of `chimera app`"
_MAX_CHARACTERS = 4000
_MOST_FACTS = 50


class _Changes(Body):
    values: dict[str, str]


class _Fact(Body):
    id: int


def routes(runtime: Runtime, options: Options) -> Routes:
    async def show(request: Request) -> object:
        return await blocking.in_thread(lambda: _describe(runtime.derive(), options))

    async def change(request: Request) -> object:
        values = (await _Changes.of(request)).values
        if options.model and _DEFAULT_MODEL in values:
            raise UsageError(f"The model is set by {_MODEL_FLAG}, which wins. Change it there.")
        await save(runtime, values)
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


async def save(runtime: Runtime, values: Mapping[str, str]) -> None:
    """Store settings, and keys that work, all or none. An empty value removes one."""
    editable, key_names = _editable(runtime), inventory.key_names(runtime).values()
    values = {name: value.strip() for name, value in values.items()}
    for name, value in values.items():
        if name not in editable and name not in key_names:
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
    await keys.check(runtime, values)
    for name, value in values.items():
        runtime.settings.save(name, value or None)


def _editable(runtime: Runtime) -> dict[str, Setting[object]]:
    return {name: s for name, s in inventory.settings(runtime).items() if name in _EDITABLE}


def _fixed_by(runtime: Runtime, name: str) -> str:
    """Name the source that outranks the user's own `.env` for this variable, if one does."""
    settings = runtime.settings
    if name in settings.managed.fixed:
        return f"your administrator, in {settings.managed.path}"
    if name in settings.environ:
        return "the environment"
    origin = settings.origin(name) or ""
    # Managed rules that only bound a value leave the person free to tighten it.
    if origin in (str(settings.config_dir / ".env"), str(settings.managed.path)):
        return ""
    return origin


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


def _describe(runtime: Runtime, options: Options) -> dict[str, Any]:
    settings, no_fusion = runtime.settings, absence(runtime, Router, "fusion")
    sandbox, passed_over = shell.status(runtime)
    try:
        roles = {} if no_fusion else runtime.one(Router, "fusion").roles(runtime)
    except UsageError:  # The field that holds the bad value says so.
        roles = {}
    key_states = [
        {"provider": p, "name": n, "set": bool(settings.raw(n)), "fixed_by": _fixed_by(runtime, n)}
        for p, n in inventory.key_names(runtime).items()
    ]
    values = {name: _value(runtime, s) for name, s in _editable(runtime).items()}
    if options.model:
        values[_DEFAULT_MODEL] = {"value": options.model, "problem": "", "fixed_by": _MODEL_FLAG}
    in_use = [model for name in _MODELS for model in items(settings.raw(name) or "")]
    return {
        "file": str(settings.config_dir / ".env"),
        "warnings": inventory.setting_warnings(runtime),
        "values": values,
        "keys": key_states,
        "addresses": keys.addresses(runtime, *items(options.model), *in_use),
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
    if setting.name in _MODELS and not problem:
        models = items(runtime.settings.raw(setting.name) or "")
        problem = " ".join(filter(None, (_doubt(runtime, model) for model in models)))
    fixed_by, rules = _fixed_by(runtime, setting.name), runtime.settings.managed.path
    if rules and runtime.settings.origin(setting) == str(rules) and not fixed_by:
        problem = f"Your administrator allows no more than {value}, in {rules}."
    return {"value": value, "problem": problem, "fixed_by": fixed_by}


def _doubt(runtime: Runtime, model: str) -> str:
    """Say why a model may not answer, as far as that can be told without calling it."""
    try:
        provider = inventory.provider(runtime, model)
        address, yours = inventory.address(runtime, model)
    except ChimeraError as error:
        return str(error)
    if provider.priority >= 0 or prices.entry(model):  # Only the bundled ones take any name.
        return ""
    if " " in model or not (address or "/" in model):
        return f"“{model}” is not a model's name. Write it as provider/model."
    if yours or address.startswith("http://"):  # A server of one's own has its own names.
        return ""
    return f"Chimera does not know {model}. Check its spelling, unless it is new."
