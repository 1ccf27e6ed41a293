"""The providers' keys, of which only those that work are stored, and where their calls go."""

from __future__ import annotations

import re
from typing import Any

from chimera import inventory, models
from chimera.errors import ChimeraError, UsageError
from chimera.prices import account_of
from chimera.runtime import Runtime
from chimera_server._web import Refusal

_LOGIN_OR_QUERY = re.compile(r"(?<=//)[^/]*@|\?.*")


async def check(runtime: Runtime, values: dict[str, str]) -> None:
    """Raise unless a model answers with each key among `values`. It stores nothing."""
    providers = {name: provider for provider, name in inventory.key_names(runtime).items()}
    latest: dict[str, object] = runtime.shared("app.key checks", dict)
    own = dict.fromkeys(values.keys() & providers.keys(), object())
    latest.update(own)
    for name in own:
        if values[name]:
            await _try_key(runtime, providers[name], name, values[name])
    for name in own:
        if latest[name] is not own[name]:  # A slow check must not undo a later choice.
            raise Refusal(409, f"{name} was changed again meanwhile, so this key was not saved.")


async def _try_key(runtime: Runtime, provider: str, name: str, key: str) -> None:
    trial = Runtime(runtime.settings.as_if_saved(name, key), workspace=runtime.workspace)
    async with trial:
        try:
            await try_model(trial.derive(command=runtime.command), _model_of(trial, provider))
        except ChimeraError as error:
            error.args = (f"The key was not saved. {trial.settings.redact(str(error))}",)
            raise


def _model_of(runtime: Runtime, provider: str) -> str:
    """Choose the model that tries a provider's key: its cheap one, where that can be had."""
    rules, default = runtime.settings.managed.models, inventory.models(runtime)["default"]
    named = [model for model in rules.allow or () if "*" not in model]
    usable = [*runtime.keyed_models(), *default, *named]
    if any(route["provider"] == provider and route["yours"] for route in addresses(runtime)):
        usable = default + usable  # A proxy may have no other.
    for model in usable:
        if account_of(model) == provider and rules.permits(model):
            return model
    raise UsageError(
        f"The managed rules do not allow the usual model of {provider}. "
        "If they allow another of its models, make that the default model first."
    )


async def try_model(runtime: Runtime, model: str) -> None:
    request = models.Request.of(
        "Say OK.", model=model, max_tokens=16, stage="setup", fallback=False, cache=False
    )
    await runtime.complete(request, stream=True)


def addresses(runtime: Runtime, *in_use: str) -> list[dict[str, Any]]:
    """Say where the calls go, for each provider that has a key or one of the models `in_use`."""
    named = [*inventory.models(runtime)["default"], *in_use, *runtime.keyed_models()]
    found: dict[str, dict[str, Any]] = {}
    for model in named:
        route = {"provider": account_of(model), "address": "", "yours": False, "problem": ""}
        try:
            address, route["yours"] = inventory.address(runtime, model)
            route["address"] = _LOGIN_OR_QUERY.sub("", address)
        except UsageError as error:
            route["problem"] = str(error)
        except ChimeraError:  # No provider serves it, which its field says.
            continue
        if "/" in model or model == "local" or route["address"]:
            found.setdefault(account_of(model), route)
    return list(found.values())
