"""Merging a `Source` into Chimera. A preview takes the same path, without the writes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import files, formats
from chimera.capabilities import CRON_ADD, CronAddArguments
from chimera.contracts import Capability
from chimera.errors import UsageError
from chimera.prompts import Persona
from chimera.settings import Settings
from chimera_memory import _safety, _skill_files
from chimera_memory._facts import clean
from chimera_memory._memory import Memory as Remembered
from chimera_memory._migration import skills
from chimera_memory._migration.source import Job, Line, Memory, Source, dig

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MODEL, _FALLBACKS, _BASE = "CHIMERA_DEFAULT_MODEL", "CHIMERA_FALLBACK_MODELS", "CHIMERA_API_BASE"
_MAX_PERSONA_BYTES = 100_000
_YOURS = "you have a different one, which stays"


class Merger:
    def __init__(self, runtime: Runtime, source: Source, *, apply: bool, secrets: bool) -> None:
        self._runtime = runtime
        self._settings = runtime.settings
        self._source = source
        self._apply = apply
        self._secrets = secrets
        environ = {"XDG_CONFIG_HOME": str(self._settings.config_dir.parent), **source.secrets}
        self._theirs = Settings(environ, self._settings.cwd)

    async def run(self) -> list[Line]:
        source, lines = self._source, list[Line]()
        parts = {
            "model": self._models,
            "secret": self._keys,
            "persona": self._persona,
            "mcp": self._servers,
            "skill": self._skills,
            "memory": self._memories,
        }
        for kind, merge in parts.items():
            with source.reading(kind, "all"):
                lines += list(merge())
        for job in source.jobs:
            with source.reading("cron", job.name):
                lines.append(await self._job(job))
        lines += source.skipped
        masked = (Line(x.action, x.kind, self._mask(x.name), self._mask(x.detail)) for x in lines)
        return sorted(masked, key=lambda line: line.action == "SKIP")

    def _mask(self, text: str) -> str:
        """Hide the source's credentials too, which Chimera's own settings may not know."""
        return _safety.redact(self._settings, self._theirs.redact(text))

    @property
    def _home(self) -> Path:
        return self._runtime.home if self._apply else self._settings.home

    def _setting(self, kind: str, name: str, value: str, shown: str = "") -> Line:
        present = self._settings.raw(name)
        if present and present != value:
            return Line("SKIP", kind, name, _YOURS)
        if self._apply and not present:
            self._settings.save(name, value)
        return Line("NOOP" if present else "ADD", kind, name, shown)

    def _models(self) -> Iterator[Line]:
        source = self._source
        if source.fallbacks:
            listed = ",".join(dict.fromkeys(source.fallbacks))
            yield self._setting("model", _FALLBACKS, listed, listed)
        if not source.model:
            return
        if objection := self._address_objection():
            yield Line("SKIP", "model", source.model, objection)
            return
        yield (line := self._setting("model", _MODEL, source.model, source.model))
        if source.api_base and line.action == "SKIP":
            yield Line("SKIP", "model", _BASE, "it is the address of a model that was skipped")
        elif source.api_base:
            yield self._setting("model", _BASE, source.api_base, source.api_base)

    def _address_objection(self) -> str:
        """Say why the model and its address cannot be set together, or return ""."""
        source, settings = self._source, self._settings
        base, present = source.api_base, settings.raw(_BASE) or ""
        if base == present:
            return ""
        if present:
            return f"your {_BASE} is another address"
        if self._mask(base) != base and not self._secrets:
            return "its address holds a secret (--with-secrets)"
        account = source.model.partition("/")[0].upper()
        for name in (f"{account}_API_KEY", f"CHIMERA_{account}_KEYS"):
            if settings.raw(name) not in (None, source.secrets.get(name)):
                return f"your {name} would be sent to {base}"
        return ""

    def _keys(self) -> Iterator[Line]:
        for name, value in self._source.secrets.items():
            if self._secrets or self._settings.raw(name) == value:
                yield self._setting("secret", name, value)
            else:
                yield Line("SKIP", "secret", name, "secrets are copied only with --with-secrets")

    def _persona(self) -> Iterator[Line]:
        present, added = asdict(Persona.load(self._runtime)), dict[str, str]()
        for key, given in self._source.persona.items():
            text = self._mask(given)
            if len(text.encode()) > _MAX_PERSONA_BYTES:
                yield Line("SKIP", "persona", key, f"it is over {_MAX_PERSONA_BYTES:,} bytes")
            elif present[key] not in ("", text):
                yield Line("SKIP", "persona", key, _YOURS)
            else:
                added |= {} if present[key] else {key: text}
                yield Line("NOOP" if present[key] else "ADD", "persona", key, text)
        if added:
            self._write("agent.json", {k: v for k, v in (present | added).items() if v})

    def _servers(self) -> Iterator[Line]:
        path, changed = self._settings.home / "mcp.json", False
        text = formats.read_text(path).strip() if self._source.servers and path.exists() else ""
        document = formats.parse_json(text or "{}", path)
        entries = document.setdefault("mcpServers", {}) if isinstance(document, dict) else document
        if not isinstance(entries, dict | list):
            raise UsageError(f"{path} holds no list of servers")
        for name, server in self._source.servers.items():
            if isinstance(entries, list):
                server = {"name": name, **server}
                present = next((entry for entry in entries if dig(entry, "name") == name), None)
                entries += [server] if present is None else []
            else:
                present = entries.get(name)
                entries.setdefault(name, server)
            changed |= present is None
            shown = server.get("url") or " ".join([server["command"], *server.get("args", ())])
            if present in (None, server):
                yield Line("ADD" if present is None else "NOOP", "mcp", name, shown)
            else:
                yield Line("SKIP", "mcp", name, _YOURS)
        if changed:
            self._write("mcp.json", document)

    def _write(self, name: str, document: Any) -> None:
        if self._apply:
            text = json.dumps(document, ensure_ascii=False, indent=2)
            files.write_atomic((self._home / name).resolve(), f"{text}\n")

    def _skills(self) -> Iterator[Line]:
        def is_secret(name: str, text: str) -> bool:
            known = name != _skill_files.FILE and skills.is_secret_file(name)
            return not self._secrets and (known or self._theirs.redact(text) != text)

        for name, folder in self._source.skills.items():
            with self._source.reading("skill", name):
                target = self._home / "skills" / name
                yield from skills.merge(
                    name, folder, target, apply=self._apply, is_secret=is_secret
                )

    def _memories(self) -> Iterator[Line]:
        if not self._source.memories:
            return
        with ExitStack() as stack:
            facts = Remembered(self._runtime)
            if not self._apply:
                facts = stack.enter_context(Remembered.rehearsal(self._runtime))
            for memory in self._source.memories:
                with self._source.reading("memory", self._mask(memory.text)[:200]):
                    yield self._memory(facts, memory)

    def _memory(self, facts: Remembered, memory: Memory) -> Line:
        bare = clean(self._settings, self._mask(memory.text))
        text = self._mask(f"{memory.heading}: {bare}") if memory.heading else bare
        if _safety.is_injection(text):
            raise UsageError("it reads as an attempt to override instructions")
        # Known in any state: a fact that has since been replaced must not come back.
        if facts.known(text) or facts.known(bare):
            return Line("NOOP", "memory", text)
        if own := [old for old in facts.rivals(text, memory.kind) if old.origin != "import"]:
            raise UsageError(f"it contradicts your #{own[0].id}, which stays")
        change = facts.add(text, kind=memory.kind, origin="import")
        replaced = "; ".join(f"replaces #{old.id} {old.text}" for old in change.replaced)
        return Line(change.action, "memory", text, replaced)

    async def _job(self, job: Job) -> Line:
        if "cron_add" not in self._runtime.all(Capability):
            raise UsageError(
                "cron needs chimera-automation: chimera plugins install chimera-automation"
            )
        arguments = CronAddArguments(
            name=self._mask(job.name),
            schedule=job.schedule,
            action=self._mask(job.action),
            enabled=False,
            dry_run=not self._apply,
        )
        if job.timezone:
            arguments["timezone"] = job.timezone
        outcome = await CRON_ADD.invoke(self._runtime, arguments)
        if not outcome.ok:
            raise UsageError(outcome.reason)
        if outcome.data.get("action") == "NOOP":
            return Line("NOOP", "cron", job.name, job.schedule)
        return Line(
            "ADD", "cron", job.name, f"{job.schedule} {job.timezone}".strip() + ", disabled"
        )
