"""`chimera doctor`, which other plugins reach as the capability `doctor`."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date
from functools import partial
from typing import Annotated

import typer

from chimera import cli, governed, inventory, shell
from chimera.contracts import Finding, Outcome
from chimera.errors import ChimeraError, MissingError
from chimera.prompts import system_prompt
from chimera.runtime import Runtime
from chimera.spending import dollars
from chimera_commands import _findings, _live, _version

_Live = Annotated[
    bool, typer.Option("--live", help="Also make three tiny, paid calls to each configured model.")
]


def command(as_json: cli.Json = False, live: _Live = False, max_usd: cli.MaxUsd = None) -> None:
    """Check the set-up, and say how to mend what is wrong. Only `--live` calls a model."""
    cli.execute(partial(examine, live=live), as_json=as_json, max_usd=max_usd)


async def examine(runtime: Runtime, *, live: bool = False) -> Outcome:
    """Return the table as `output`, and its `findings` as data. It is ok if none is an error."""
    installed = inventory.Inventory(runtime)
    loaded = sum(not entry.error for entry in installed.plugins)
    found = [
        Finding("version", f"{_version.installed()} on Python {platform.python_version()}"),
        *await _models(runtime),
        *_keys(runtime),
        *_home(runtime),
        Finding("plugins", f"{loaded} loaded; `chimera features` lists them"),
        *installed.findings,
        *await _trial_command(runtime),
        *_settings(runtime),
    ]
    if live:
        found += await _live.findings(runtime)
    findings: list[Finding] = []
    errors: set[str] = set()
    for finding in dict.fromkeys(found):
        if finding.state == "error":
            if finding.detail in errors:  # One bad setting can stop several checks.
                continue
            errors.add(finding.detail)
        findings.append(replace(finding, detail=runtime.settings.redact(finding.detail)))
    return Outcome(
        not errors,
        _findings.table(findings),
        reason=f"{len(errors)} to mend, marked ✗." if errors else "",
        data={"findings": [asdict(finding) for finding in findings]},
    )


async def _models(runtime: Runtime) -> list[Finding]:
    try:
        default = await runtime.default_model()
    except MissingError as error:
        return [Finding("default model", str(error), "warning")]
    except ChimeraError as error:
        return [Finding("default model", str(error), "error")]
    findings = [await _model(runtime, "default model", default)]
    for model in inventory.models(runtime)["fallbacks"]:
        findings.append(await _model(runtime, "fallback model", model))
    return findings


async def _model(runtime: Runtime, subject: str, model: str) -> Finding:
    try:
        provider = inventory.provider(runtime, model)
        info = await runtime.model_info(model)
    except ChimeraError as error:
        return Finding(subject, str(error), "error")
    if model.startswith("ollama/"):
        remedy = f"Use {model.replace('ollama/', 'ollama_chat/', 1)}."
        return Finding(subject, f"{model} cannot call tools", "warning", remedy)
    price = "price unknown until the provider reports it"
    if info.price:
        price = f"${info.price.input:g} in and ${info.price.output:g} out per million tokens"
    return Finding(subject, f"{model} through {provider.name}; {price}")


def _keys(runtime: Runtime) -> list[Finding]:
    settings = runtime.settings
    found = [
        Finding("provider", f"{provider}: {name} from {settings.origin(name)}")
        for provider, name in inventory.key_names(runtime).items()
        if settings.raw(name)
    ]
    return found or [Finding("provider", "no key is set")]


async def _trial_command(runtime: Runtime) -> list[Finding]:
    """Run a command that does nothing, since the owner's paths can break a sandbox that works."""
    subject = "a trial command"
    try:
        if shell.status(runtime)[0] is None:
            return []
        trial = await governed.run(runtime, "true", name="doctor", by_owner=True, timeout=60)
    except (ChimeraError, OSError) as error:
        return [Finding(subject, f"could not be tried: {error}", "warning")]
    if trial.ok:
        return []
    remedy = "Check the CHIMERA_SANDBOX_* paths, or choose another in CHIMERA_SANDBOX."
    return [Finding(subject, f"fails in {trial.sandbox}: {trial.output.strip()}", "error", remedy)]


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
        system_prompt(runtime)  # It reads the home's own instructions, which may be faulty.
        cap = runtime.settings[inventory.settings(runtime)["CHIMERA_DAILY_USD_CAP"]]
        if isinstance(cap, float):
            spent = runtime.spending.spent(date.today().isoformat())
            yield Finding("spent today", f"{dollars(spent)} of {dollars(cap)}")
    except ChimeraError as error:
        yield Finding("home", str(error), "error")


def _settings(runtime: Runtime) -> Iterator[Finding]:
    settings = runtime.settings
    for name, setting in sorted(inventory.settings(runtime).items()):
        origin = settings.origin(setting)
        if not origin:
            continue
        try:
            value = settings[setting]
        except ChimeraError as error:
            yield Finding("setting", str(error), "error")
            continue
        text = settings.raw(name) or str(value)
        shown = "(hidden)" if settings.is_secret(name, text) else cli.one_line(text, 100)
        yield Finding("setting", f"{name}={shown} from {origin}")
    for warning in inventory.setting_warnings(runtime):
        yield Finding("setting", warning, "warning")
