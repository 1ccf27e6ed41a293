"""Reading a home of Hermes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from chimera import formats
from chimera.errors import UsageError
from chimera_memory._migration import jobs, models, notes, servers, skills
from chimera_memory._migration.source import Job, Memory, Source, dig, list_of, mapping_of, text_of

MARKS = ("config.yaml", "SOUL.md", "memories", "skills", "cron")

_KEYS = ("model", "fallback_providers", "fallback_model", "mcp_servers", "skills", "timezone")
_SIGN_INS = ("auth.json", "mcp-tokens")
_JOB_OPTIONS = ("skills", "model", "workdir", "enabled_toolsets", "context_from")
_STOCK_PERSONA = r"You are Hermes Agent, [^\n]{0,80}Nous Research\.[^\n]{0,450}"


def default_home(environ: Mapping[str, str]) -> Path:
    local = environ.get("LOCALAPPDATA")
    return Path(environ.get("HERMES_HOME") or (Path(local, "hermes") if local else "~/.hermes"))


def read(source: Source, agent: str) -> None:
    if agent:
        raise UsageError("--agent is for OpenClaw. Give a Hermes profile's folder as PATH.")
    root, config = source.root, _config(source.root / "config.yaml")
    source.read_env()
    _models(source, config)
    soul = source.text("persona", root / "SOUL.md")
    if re.fullmatch(_STOCK_PERSONA, soul):
        source.skip("persona", "SOUL.md", "it is Hermes's own description of itself")
    elif soul:
        source.persona["instructions"] = soul
    source.memories += [Memory(text, "fact") for text in _entries(source, "MEMORY.md")]
    source.memories += map(notes.about_user, _entries(source, "USER.md"))
    _skills(source, mapping_of(config.get("skills")))
    servers.read(source, config.get("mcp_servers"))
    for number, job in enumerate(jobs.read_file(source, root / "cron/jobs.json"), 1):
        name = text_of(dig(job, "name") or dig(job, "id")) or f"job-{number}"
        with source.reading("cron", name):
            _job(source, name, mapping_of(job), text_of(config.get("timezone")))
    for name in _SIGN_INS:
        if (root / name).exists():
            source.skip("secret", name, "sign-ins belong to Hermes, and are never copied")
    for profile in sorted(root.glob("profiles/*/")):
        source.skip("profile", profile, "it is a home of its own: give its folder as PATH")
    keys = [key for key in config if not str(key).startswith("_")]
    source.skip_others("setting", keys, _KEYS, "in config.yaml, with no counterpart in Chimera")
    source.skip_other_files(root, (*MARKS, *_SIGN_INS, ".env", "profiles"))


def _config(path: Path) -> Mapping[str, Any]:
    config = formats.parse_yaml(formats.read_text(path), path) if path.is_file() else None
    if config and not isinstance(config, dict):
        raise UsageError(f"{path}: expected keys with values.")
    return config or {}


def _entries(source: Source, file: str) -> list[str]:
    text = source.text("memory", source.root / "memories" / file)
    return [entry.strip() for entry in re.split(r"(?m)^[ \t]*§[ \t]*$", text) if entry.strip()]


def _models(source: Source, config: Mapping[str, Any]) -> None:
    provider, model, base = _model(source, config.get("model"))
    if model:
        key = source.expand(dig(config, "model", "api_key"))
        models.set_default(source, provider, model, base, key)
    for entry in list_of(config.get("fallback_providers")) + list_of(config.get("fallback_model")):
        if (fallback := _model(source, entry))[1]:
            models.add_fallback(source, *fallback)


def _model(source: Source, given: Any) -> tuple[str, str, str]:
    """Return the provider, the model and the address."""
    entry = mapping_of(given) or {"default": given}
    model = source.expand(entry.get("default") or entry.get("model") or entry.get("name"))
    provider, base = source.expand(entry.get("provider")), source.expand(entry.get("base_url"))
    if provider not in ("", "auto"):
        return provider.lower(), model, base
    if base:
        return "openrouter" if "//openrouter.ai" in base else "custom", model, base
    # Left to itself, Hermes goes by the keys that it has, and OpenRouter's comes first.
    maker, slash, _ = model.partition("/")
    if not slash:
        makers = {"claude": "anthropic", "gemini": "gemini", "deepseek": "deepseek"}
        return makers.get(model.partition("-")[0], "openai"), model, ""
    keys = source.variables
    direct = f"{maker.upper()}_API_KEY" in keys and "OPENROUTER_API_KEY" not in keys
    return maker if direct else "openrouter", model.removeprefix("openrouter/"), ""


def _skills(source: Source, options: Mapping[str, Any]) -> None:
    manifest = source.text("skill", source.root / "skills/.bundled_manifest")
    stock = dict(line.strip().partition(":")[::2] for line in manifest.splitlines())
    disabled = list(map(text_of, list_of(options.get("disabled"))))

    def is_stock(name: str, folder: Path) -> bool:
        return name in stock and stock[name] in ("", skills.digest(folder))

    skills.find(source, source.root / "skills", disabled, is_stock)
    for folder in map(source.path, list_of(options.get("external_dirs"))):
        skills.find(source, folder, disabled)
        if not folder.is_dir():
            source.skip("skill", folder, "there is no such folder")


def _job(source: Source, name: str, job: Mapping[str, Any], timezone: str) -> None:
    schedule = mapping_of(job.get("schedule"))
    if job.get("script"):
        raise UsageError("it rests on a script that Hermes runs")
    if schedule.get("kind") == "cron":
        when = jobs.from_expression(schedule.get("expr"), seconds_first=False)
    elif schedule.get("kind") == "interval":
        when = jobs.from_interval(schedule.get("minutes"), 1)
    else:
        raise UsageError(f"its schedule does not repeat ({text_of(schedule.get('kind'))})")
    jobs.add(source, Job(name, when, text_of(job.get("prompt")), timezone))
    options = [key for key in _JOB_OPTIONS if job.get(key)]
    options += ["deliver"] * (job.get("deliver") not in (None, "local"))
    options += ["repeat"] * bool(dig(job, "repeat", "times"))
    source.skip_others("cron", [f"{name}.{key}" for key in options], (), "only the prompt is kept")
