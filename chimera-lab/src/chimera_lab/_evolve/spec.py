"""The agent's spec. It lives in the user's settings, with a history that can be undone."""

from __future__ import annotations

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from chimera import cli, files, formats, inventory
from chimera.agent import MAX_STEPS
from chimera.contracts import Outcome, Router
from chimera.events import Notice
from chimera.settings import Settings
from chimera_lab import _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_MEMORY_K = "CHIMERA_MEMORY_K"
_VERSION = 1


@dataclass(frozen=True)
class Spec:
    model: str
    system_prompt: str
    max_steps: int
    panel: tuple[str, ...]
    """Empty unless the agent is tuned as it runs with `--fuse`."""
    memory_depth: int

    @classmethod
    async def current(cls, runtime: Runtime, model: str, *, fuse: bool) -> Spec:
        settings, model = runtime.settings, model or await runtime.default_model()
        panel: tuple[str, ...] = ()
        if fuse:
            panel = tuple(runtime.one(Router, "fusion").roles(runtime)["panel"] or [model])
        prompt = settings[_options.TUNED_PROMPT]
        return cls(model, prompt, settings[MAX_STEPS], panel, _memory_depth(runtime))

    def settings(self) -> dict[str, str]:
        return {
            "CHIMERA_DEFAULT_MODEL": self.model,
            _options.TUNED_PROMPT.name: self.system_prompt,
            MAX_STEPS.name: str(self.max_steps),
            "CHIMERA_FUSION_PANEL": ",".join(self.panel),
            _MEMORY_K: str(self.memory_depth),
        }

    def changes(self, earlier: Spec) -> dict[str, str]:
        return dict(sorted(self.settings().items() - earlier.settings().items()))


def _memory_depth(runtime: Runtime) -> int:
    """The setting, and so its default, is chimera-memory's. Without that nothing is recalled."""
    setting = inventory.settings(runtime).get(_MEMORY_K)
    return cast(int, runtime.settings[setting]) if setting else 0


def describe(changes: dict[str, str]) -> str:
    return ", ".join(f"{name}={cli.one_line(value, 1000)}" for name, value in changes.items())


def keep(runtime: Runtime, changes: dict[str, str]) -> None:
    settings, path = runtime.settings, _history_file(runtime)
    with files.locked(path):
        saved = _saved(settings)
        entry = {name: {"old": saved.raw(name), "new": value} for name, value in changes.items()}
        # The way back is stored first, so that a crash cannot leave a change without one.
        _store(path, [*_history(path), entry])
        for name, value in changes.items():
            written = settings.save(name, value)
            if (origin := settings.origin(name)) not in (None, str(written)):
                text = f"{name} is also set in {origin}, which wins. Unset it there."
                runtime.emit(Notice(text, "warning"))


def undo(runtime: Runtime) -> Outcome:
    """Take back the last tuning, except for values that the user has changed since."""
    settings, path = runtime.settings, _history_file(runtime)
    with files.locked(path):
        if not (history := _history(path)):
            return Outcome(False, reason="There is no tuning to undo.")
        saved, lines = _saved(settings), []
        for name, change in history.pop().items():
            if saved.raw(name) == change["new"]:
                settings.save(name, change["old"])
                lines.append(f"{name} is back to {change['old'] or 'its default'}.")
            else:
                lines.append(f"{name} was changed since, and is left alone.")
        _store(path, history)
    return Outcome(True, "\n".join(lines))


def _saved(settings: Settings) -> Settings:
    """Return the user's own `.env` alone, without the environment and the project's."""
    with tempfile.TemporaryDirectory() as empty:
        return Settings({"XDG_CONFIG_HOME": str(settings.config_dir.parent)}, Path(empty))


def _history_file(runtime: Runtime) -> Path:
    return runtime.settings.config_dir / "tuning.json"


def _history(path: Path) -> list[dict[str, Any]]:
    if not path.exists():
        return []
    data = formats.parse_json(formats.read_text(path), path)
    files.check_version(data.get("version") if isinstance(data, dict) else None, _VERSION, path)
    return list(data.get("history", ()))


def _store(path: Path, history: list[dict[str, Any]]) -> None:
    files.write_atomic(path, json.dumps({"version": _VERSION, "history": history}, indent=2))
