"""Reading a home of OpenClaw, or of Clawdbot or Moltbot before it."""

from __future__ import annotations

import re
import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from chimera import formats, shell
from chimera.errors import UsageError
from chimera_memory._migration import jobs, models, notes, openclaw_config, servers, skills
from chimera_memory._migration.source import Job, Source, dig, is_off, list_of, mapping_of, text_of

_CONFIGS = ("openclaw.json", "clawdbot.json", "moltbot.json")
_WORKSPACES = ("workspace", "workspace-main", "workspace.default")
MARKS = (*_CONFIGS, *_WORKSPACES)

_KEYS = ("agents", "models", "mcp", "skills", "env", "meta", "wizard", "$schema")
_PERSONA = ("SOUL.md", "IDENTITY.md", "AGENTS.md")
_IN_WORKSPACE = (
    *_PERSONA,
    "MEMORY.md",
    "memory.md",
    "memory",
    "USER.md",
    "users",
    "skills",
    ".agents",
)
_CHAT_TOKENS = {
    "TELEGRAM_BOT_TOKEN": ("telegram", "botToken"),
    "DISCORD_BOT_TOKEN": ("discord", "token"),
    "SLACK_BOT_TOKEN": ("slack", "botToken"),
    "SLACK_APP_TOKEN": ("slack", "appToken"),
}


def default_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("OPENCLAW_STATE_DIR") or "~/.openclaw")


def read(source: Source, agent: str) -> None:
    root, moved = source.root, source.settings.environ.get("OPENCLAW_CONFIG_PATH")
    paths = [*(root / name for name in _CONFIGS), *([Path(moved).expanduser()] if moved else [])]
    config = next((openclaw_config.load(path) for path in paths if path.is_file()), {})
    _variables(source, config)
    agent, entry, is_default = _agent(source, mapping_of(config.get("agents")), agent)
    defaults = mapping_of(dig(config, "agents", "defaults"))
    _models(source, config, entry.get("model") or defaults.get("model"))
    given = entry.get("workspace") or (is_default and defaults.get("workspace"))
    workspace = _workspace(source, given, "" if is_default else agent)
    _persona(source, workspace, entry)
    _memories(source, workspace)
    _skills(source, workspace, agent, mapping_of(config.get("skills")))
    servers.read(source, dig(config, "mcp", "servers"))
    for number, job in enumerate(_stored_jobs(source), 1):
        name = text_of(dig(job, "name") or dig(job, "id")) or f"job-{number}"
        with source.reading("cron", name):
            if text_of(dig(job, "agentId")) not in (agent, *[""] * is_default):
                raise UsageError("it belongs to another agent (--agent)")
            _job(source, name, mapping_of(job))
    for pattern in ("credentials", "agents/*/agent/auth-profiles.json", "agents/*/agent/*.sqlite"):
        for path in sorted(root.glob(pattern)):
            source.skip("secret", path, "sign-ins belong to OpenClaw, and are never copied")
    others = [*config, *(f"agents.defaults.{key}" for key in defaults)]
    used = (*_KEYS, "agents.defaults.model", "agents.defaults.workspace")
    source.skip_others("setting", others, used, "in the config, with no counterpart in Chimera")
    source.skip_other_files(
        root, (*_CONFIGS, workspace.name, ".env", "skills", "cron", "credentials")
    )
    if workspace.is_dir():
        source.skip_other_files(workspace, _IN_WORKSPACE)


def _variables(source: Source, config: Mapping[str, Any]) -> None:
    inline = {**mapping_of(config.get("env")), **mapping_of(dig(config, "env", "vars"))}
    source.variables |= {name: text_of(value) for name, value in inline.items() if text_of(value)}
    source.read_env()
    for name, place in _CHAT_TOKENS.items():
        token = _secret(source, ".".join(place), dig(config, "channels", *place))
        if token and "${" not in token:
            source.secrets[f"CHIMERA_{name}"] = token


def _secret(source: Source, name: str, value: Any) -> str:
    return source.expand(servers.reference(source, name, value) if mapping_of(value) else value)


def _agent(
    source: Source, agents: Mapping[str, Any], wanted: str
) -> tuple[str, Mapping[str, Any], bool]:
    """Return the id and entry of the agent to import, and whether it is the default one."""
    listed = {text_of(dig(entry, "id")): entry for entry in list_of(agents.get("list"))}
    entries = {**listed, **mapping_of(agents.get("entries"))} or {"main": {}}
    marked = (name for name, entry in entries.items() if dig(entry, "default"))
    default = next(marked, "main" if "main" in entries else next(iter(entries)))
    chosen = wanted or default
    if chosen not in entries:
        raise UsageError(f"There is no agent {wanted}. The agents are {', '.join(entries)}.")
    source.skip_others("agent", entries, [chosen], "one agent is imported at a time (--agent)")
    return chosen, mapping_of(entries[chosen]), chosen == default


def _workspace(source: Source, given: Any, agent: str) -> Path:
    root = source.root
    given = given or (not agent and source.settings.environ.get("OPENCLAW_WORKSPACE_DIR"))
    if given:
        # A home that was copied here still names the place where it was.
        inside = re.search(r"/\.(?:openclaw[\w-]*|clawdbot|moltbot)/(.+)", source.expand(given))
        places = [*([root / inside[1]] if inside else []), source.path(given)]
    elif agent:
        places = [root / f"workspace-{agent}"]
    else:
        places = [*(root / name for name in _WORKSPACES), root.parent / "clawd"]
    found = next((place for place in places if place.is_dir()), places[0])
    if not found.is_dir():
        source.skip("workspace", found, "there is no such folder, so no persona or memory is read")
    return found


def _models(source: Source, config: Mapping[str, Any], given: Any) -> None:
    providers = mapping_of(dig(config, "models", "providers"))
    known = mapping_of(dig(config, "agents", "defaults", "models"))
    aliases = {text_of(dig(entry, "alias")): name for name, entry in known.items()}

    def split(reference: Any) -> tuple[str, str, str]:
        name = source.expand(reference)
        provider, slash, model = aliases.get(name, name).partition("/")
        base = source.expand(dig(providers, provider, "baseUrl"))
        return (provider, model, base) if slash else ("(none named)", provider, "")

    keys = {n: _secret(source, f"{n}.apiKey", dig(p, "apiKey")) for n, p in providers.items()}
    if primary := dig(given, "primary") or text_of(given):
        provider, model, base = split(primary)
        speaks = (
            "anthropic" if dig(providers, provider, "api") == "anthropic-messages" else provider
        )
        models.set_default(source, speaks, model, base, keys.pop(provider, ""))
    for fallback in list_of(dig(given, "fallbacks")):
        models.add_fallback(source, *split(fallback))
    for provider, key in keys.items():
        models.add_key(source, provider, key)


def _persona(source: Source, workspace: Path, entry: Mapping[str, Any]) -> None:
    texts = {name: source.text("persona", workspace / name) for name in _PERSONA}
    named = re.search(r"(?im)^\W*name\W*:[ *]*([^\s_*(].*)$", texts["IDENTITY.md"])
    persona = {
        "name": named[1].strip() if named else text_of(dig(entry, "identity", "name")),
        "instructions": "\n\n".join(filter(None, texts.values())),
    }
    source.persona = {key: value for key, value in persona.items() if value}


def _memories(source: Source, workspace: Path) -> None:
    lasting = workspace / "MEMORY.md"
    notes.read_markdown(source, lasting if lasting.exists() else workspace / "memory.md", "fact")
    notes.read_markdown(source, workspace / "USER.md", "user")
    for path in sorted(workspace.glob("memory/**/*.md")):
        notes.read_markdown(source, path, "note")
    for path in sorted(workspace.glob("users/*/USER.md")):
        source.skip("memory", path, "it may describe someone else, so it stays out of your profile")


def _skills(source: Source, workspace: Path, agent: str, options: Mapping[str, Any]) -> None:
    entries = mapping_of(options.get("entries"))
    disabled = [name for name, entry in entries.items() if is_off(dig(entry, "enabled"))]
    for folder in (
        workspace / "skills",
        workspace / ".agents/skills",
        source.root.parent / ".agents/skills",
        source.root / "skills",
        source.root / "agents" / agent / "agent/workshop-skills",
        *map(source.path, list_of(dig(options, "load", "extraDirs"))),
    ):
        skills.find(source, folder, disabled)
    configured = [
        f"skills.entries.{n}" for n, e in entries.items() if mapping_of(e).keys() - {"enabled"}
    ]
    source.skip_others("setting", configured, (), "a skill's own keys and settings are not copied")


def _stored_jobs(source: Source) -> list[Any]:
    path, found = source.root / "state/openclaw.sqlite", []
    if path.is_file():
        with source.reading("cron", path):
            for text in _job_rows(path):
                with source.reading("cron", path):
                    found.append(formats.parse_json(text, "job_json"))
    return found or jobs.read_file(source, source.root / "cron/jobs.json")


def _job_rows(path: Path) -> list[str]:
    """Read a copy: even a reader leaves files beside a database in WAL mode."""
    with shell.scratch("migrate") as folder:
        for part in (path, path.with_name(f"{path.name}-wal")):
            if part.is_file():
                shutil.copyfile(part, folder / part.name)
        try:
            with closing(sqlite3.connect(folder / path.name)) as database:
                if not database.execute("PRAGMA table_info(cron_jobs)").fetchall():
                    return []
                sql = "SELECT coalesce(CAST(job_json AS TEXT), '') FROM cron_jobs"
                return [text for (text,) in database.execute(sql)]
        except sqlite3.Error as error:
            raise UsageError(f"it cannot be read: {error}") from None


def _job(source: Source, name: str, job: Mapping[str, Any]) -> None:
    schedule, payload = mapping_of(job.get("schedule")), mapping_of(job.get("payload"))
    if schedule.get("kind") == "cron":
        when = jobs.from_expression(schedule.get("expr"), seconds_first=True)
    elif schedule.get("kind") == "every":
        when = jobs.from_interval(schedule.get("everyMs"), 60_000)
    else:
        kind = text_of(schedule.get("kind"))
        raise UsageError(f"its schedule does not repeat by the clock ({kind})")
    prompt = text_of(payload.get("message") or payload.get("text"))
    jobs.add(source, Job(name, when, prompt, text_of(schedule.get("tz"))))
    if dig(job, "delivery", "mode") not in (None, "none"):
        source.skip("cron", f"{name}.delivery", "only the prompt is kept")
