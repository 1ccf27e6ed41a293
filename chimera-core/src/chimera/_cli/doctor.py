"""`chimera doctor`."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date

from chimera import _options, cli
from chimera._cli import version
from chimera._cli.inventory import Inventory, is_optional, rows
from chimera._gateway.accounts import CHEAP_MODELS
from chimera.contracts import Finding, Outcome
from chimera.errors import ChimeraError, MissingError
from chimera.prompts import system_prompt
from chimera.runtime import Runtime
from chimera.spending import dollars


def command(as_json: cli.Json = False) -> None:
    """Check the set-up, and say how to mend what is wrong. It calls no model."""

    async def main(runtime: Runtime) -> Outcome:
        inventory = Inventory.take(runtime)
        loaded = sum(not entry.error for entry in inventory.plugins)
        found = [
            Finding("version", f"{version.installed()} on Python {platform.python_version()}"),
            *await _models(runtime),
            *_providers(runtime),
            *_home(runtime),
            Finding("plugins", f"{loaded} loaded; `chimera features` lists them"),
            *(finding for finding in inventory.findings if not is_optional(finding)),
            *_settings(runtime),
        ]
        # One bad setting can stop several checks, and is worth saying once.
        unique = {f.detail if f.state == "error" else f: f for f in found}.values()
        findings = [replace(f, detail=runtime.settings.redact(f.detail)) for f in unique]
        errors = sum(finding.state == "error" for finding in findings)
        return Outcome(
            not errors,
            cli.table(rows(findings)),
            reason=f"{errors} to mend, marked ✗." if errors else "",
            data={"findings": [asdict(finding) for finding in findings]},
        )

    cli.execute(main, as_json=as_json)


async def _models(runtime: Runtime) -> list[Finding]:
    try:
        default = await runtime.default_model()
    except MissingError as error:
        return [Finding("default model", str(error), "warning")]
    except ChimeraError as error:
        return [Finding("default model", str(error), "error")]
    findings = [await _model(runtime, "default model", default)]
    for model in runtime.settings[_options.FALLBACK_MODELS]:
        findings.append(await _model(runtime, "fallback model", model))
    return findings


async def _model(runtime: Runtime, subject: str, model: str) -> Finding:
    try:
        provider, info = runtime._gateway.provider(model), await runtime.model_info(model)
    except ChimeraError as error:
        return Finding(subject, str(error), "error")
    if model.startswith("ollama/"):
        remedy = f"Use {model.replace('ollama/', 'ollama_chat/', 1)}."
        return Finding(subject, f"{model} cannot call tools", "warning", remedy)
    price = "price unknown until the provider reports it"
    if info.price:
        price = f"${info.price.input:g} in and ${info.price.output:g} out per million tokens"
    return Finding(subject, f"{model} through {provider.name}; {price}")


def _providers(runtime: Runtime) -> Iterator[Finding]:
    settings = runtime.settings
    names = {runtime._gateway.accounts.key_name(account): account for account in CHEAP_MODELS}
    for name, account in names.items():
        if name:
            yield Finding("provider", f"{account}: {name} from {settings.origin(name)}")
    if not any(names):
        yield Finding("provider", "no key is set")


def _home(runtime: Runtime) -> Iterator[Finding]:
    home = runtime.settings.home
    nearest = next(path for path in (home, *home.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        yield Finding("home", f"{home} is not writable", "error", "Set CHIMERA_HOME.")
        return
    if runtime.settings.home_trusted:
        yield Finding("home", str(home))
    else:
        remedy = "Read it, then run `chimera trust`."
        yield Finding("home", f"{home} came with the repository", "warning", remedy)
    try:
        system_prompt(runtime)
        if (cap := runtime.settings[_options.DAILY_USD_CAP]) is not None:
            spent = runtime.spending.spent(date.today().isoformat())
            yield Finding("spent today", f"{dollars(spent)} of {dollars(cap)}")
    except ChimeraError as error:
        yield Finding("home", str(error), "error")


def _settings(runtime: Runtime) -> Iterator[Finding]:
    settings, known = runtime.settings, runtime._host.settings()
    for name, setting in sorted(known.items()):
        if origin := settings.origin(setting):
            try:
                value = settings[setting]
            except ChimeraError as error:
                yield Finding("setting", str(error), "error")
                continue
            text = settings.raw(name) or str(value)
            shown = "(hidden)" if settings.is_secret(name, text) else cli.one_line(text, 100)
            yield Finding("setting", f"{name}={shown} from {origin}")
    for warning in settings._warnings(known):
        yield Finding("setting", warning, "warning")
