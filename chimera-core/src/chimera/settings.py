"""Settings: the environment, then `./.env`, then `.env` in the user's config folder.

An administrator's managed rules stand above all three.
"""

from __future__ import annotations

import copy
import io
import math
import os
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import platformdirs

from chimera import _accounts, _managed_folder, _secrets, _trust, files, formats
from chimera.errors import UsageError, did_you_mean

_T_co = TypeVar("_T_co", covariant=True)

_MAX_EXPANDED = 2_000_000
_ENVIRONMENT = "environment"
_reloading = threading.RLock()


@dataclass(frozen=True)
class Setting(Generic[_T_co]):
    """One `CHIMERA_*` variable. A plugin lists its own on the `chimera_settings` hook.

    `parse` raises `ValueError` saying what it expects. Only a `harmless` setting is taken from
    a `.env` that came with a repository and that the user has not trusted. A running process keeps
    its value of one that `needs_restart`, and says so when the files give another.
    """

    name: str
    parse: Callable[[str], _T_co]
    default: _T_co
    help: str
    _: KW_ONLY
    harmless: bool = False
    needs_restart: bool = False


def boolean(text: str) -> bool:
    """Parse on or off, in any of the usual spellings."""
    if text.lower() in ("1", "true", "yes", "on"):
        return True
    if text.lower() in ("0", "false", "no", "off"):
        return False
    raise ValueError("use on or off")


def number(text: str) -> float:
    """Parse a finite number that is not negative."""
    try:
        value = float(text.removeprefix("$"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError("use a number that is not negative, such as 2.5")
    return value


def count(text: str) -> int:
    """Parse a whole number that is not negative."""
    if not text.isdecimal():
        raise ValueError("use a whole number, such as 3")
    return int(text)


def items(text: str) -> tuple[str, ...]:
    """Parse a list separated by commas."""
    parts = (part.strip().strip("\"'") for part in text.replace("\n", ",").strip("[]").split(","))
    return tuple(part for part in parts if part)


def choice(*allowed: str) -> Callable[[str], str]:
    """Return a parser that takes one of these words, in any case."""

    def parse(text: str) -> str:
        for word in allowed:
            if word.lower() == text.lower():
                return word
        raise ValueError(f"use one of {', '.join(allowed)}")

    return parse


def url(text: str) -> str:
    """Parse an HTTP address, dropping a trailing slash."""
    if not text.lower().startswith(("http://", "https://")):
        raise ValueError("use an address that begins with http:// or https://")
    return text.rstrip("/")


class Settings:
    """What the user configured. `settings[SOME_SETTING]` gives a parsed value."""

    def __init__(self, environ: Mapping[str, str] | None = None, cwd: Path | None = None) -> None:
        self.environ: Mapping[str, str] = dict(os.environ if environ is None else environ)
        self.cwd = (cwd or Path.cwd()).resolve()
        base = self.environ.get("XDG_CONFIG_HOME")
        self.config_dir = (
            Path(base, "chimera") if base else platformdirs.user_config_path("chimera")
        )
        self.revision = 0
        """It grows with each change, so it can key whatever is worked out from the settings."""
        self._project_file, self._own_file = self.cwd / ".env", self.config_dir / ".env"
        self._layers: dict[str, dict[str, str]] = {}
        self._problems: list[str] = []
        self._kept: dict[str, tuple[str, str]] = {}
        """The origin and text that stay in force, for each setting that needs a restart."""
        self._seen: set[tuple[str, str]] = set()
        """Every name and value so far, since a key that was removed is a secret still."""
        self._load()

    def __getitem__(self, setting: Setting[_T_co]) -> _T_co:
        if setting.name not in self._given:  # The usual case, and asked many times in a step.
            return setting.default
        origin, text = self._find(setting.name, setting.harmless)
        if not text:
            return setting.default
        try:
            return setting.parse(text)
        except ValueError as error:
            shown = self.redact(f"{setting.name}={text[:200]}")
            raise UsageError(f"{shown} ({origin}) is not valid: {error}.") from None

    def raw(self, name: str) -> str | None:
        """Return a variable that is no `Setting`, such as another service's key."""
        return self._find(name, False)[1] or None

    @property
    def user_folder(self) -> Path:
        """The person's own folder, `~`, as these settings' environment has it."""
        return Path(self.environ.get("HOME") or Path.home())

    def origin(self, setting: Setting[object] | str) -> str | None:
        """Say where a value came from: "environment", a file's path, or None for the default."""
        name, harmless = (
            (setting, False) if isinstance(setting, str) else (setting.name, setting.harmless)
        )
        origin, text = self._find(name, harmless)
        return origin if text else None

    def names(self) -> set[str]:
        """Return the name of every variable in any of the three sources, or in managed rules."""
        sources = [*self._layers.values(), self.managed.fixed, self.managed.bounds]
        return {name for source in sources for name in source}

    def save(self, name: str, value: str | None) -> Path:
        """Set or remove a variable in the user's own `.env`, and return that file.

        `CHIMERA_API_BASE` stays with its provider, whatever key or model is saved.
        """
        self._change(name, value, self._write)
        return self._own_file

    def as_if_saved(self, name: str, value: str) -> Settings:
        """Return the settings that `save` would give, and store nothing. Use it to try a key."""
        trial = copy.copy(self)
        trial._kept, own = dict(self._kept), str(self._own_file)

        def pretend(name: str, value: str | None) -> None:
            trial._use({**trial._layers, own: {**trial._layers[own], name: value or ""}})

        trial._change(name, value, pretend)
        return trial

    def _change(
        self, name: str, value: str | None, write: Callable[[str, str | None], None]
    ) -> None:
        if not (name.isascii() and name.isidentifier()):
            raise UsageError(f"{name!r} cannot be the name of a setting.")
        if value and name in self.managed.fixed:
            raise UsageError(f"{name} is fixed by the managed rules in {self.managed.path}.")
        owners = _accounts.possible_owners(self)
        self._kept.pop(name, None)
        write(name, value)
        changes_hands = len(owners) == 1 and _accounts.possible_owners(self) != owners
        if changes_hands and name not in (_accounts.SHARED_ADDRESS, _accounts.TIES):
            write(_accounts.TIES, _accounts.ties_with(self, owners[0]))

    def _write(self, name: str, value: str | None) -> None:
        from dotenv.parser import parse_stream

        path = self._own_file
        with files.locked(path):
            text = formats.read_text(path) if path.exists() else ""
            kept = [b.original.string for b in parse_stream(io.StringIO(text)) if b.key != name]
            lines = "".join(kept).splitlines()
            if value is not None:
                lines.append(name + "='" + value.replace("\\", "\\\\").replace("'", "\\'") + "'")
            files.write_atomic(path.resolve(), "".join(f"{line}\n" for line in lines))
        self._use({**self._layers, str(path): self._read(path)})

    def _files(self) -> list[Path]:
        """Return the files whose change can change a setting."""
        managed = _managed_folder.FOLDER / _managed_folder.FILE_NAME
        return [self._project_file, self._own_file, self.config_dir / "trusted.json", managed]

    def _load(self) -> None:
        contents = [_content(path) for path in self._files()]
        self.managed = _managed_folder.load()
        self._problems = []
        read = {str(path): self._read(path) for path in (self._project_file, self._own_file)}
        self.__dict__.pop("_project_trusted", None)
        self._use({_ENVIRONMENT: dict(self.environ), **read})
        self._contents = contents

    def _use(self, layers: dict[str, dict[str, str]]) -> None:
        self._layers = layers
        self._given = self.names().union(self._kept)
        self._seen = self._seen.union(*(layer.items() for layer in layers.values()))
        self.__dict__.pop("_masker", None)
        self.revision += 1

    def _reload(self, find_known: Callable[[], Mapping[str, Setting[object]]]) -> list[str]:
        """Read the files again if they have changed, and return the warnings that are new."""
        with _reloading:
            if [_content(path) for path in self._files()] == self._contents:
                return []
            known = find_known()
            warned = self._warnings(known)
            for setting in known.values():
                if setting.needs_restart:
                    self._kept[setting.name] = self._find(setting.name, setting.harmless)
            self._load()
            return [warning for warning in self._warnings(known) if warning not in warned]

    @cached_property
    def home(self) -> Path:
        """Where Chimera keeps its data. It may not exist yet; `Runtime.home` creates it."""
        return (self.cwd / Path(self.raw("CHIMERA_HOME") or ".chimera").expanduser()).resolve()

    @cached_property
    def home_trusted(self) -> bool:
        """False while the home came with a repository and the user has not trusted it.

        Nothing in such a home may start a process, redirect a model or loosen governance.
        """
        return self.raw("CHIMERA_HOME") not in (None, ".chimera") or _trust.is_trusted(
            self.cwd / ".chimera", self.config_dir
        )

    def trusts(self, path: Path) -> bool:
        """False if git tracks files at or under `path`, and `chimera trust` has not accepted them.

        It looks afresh at each call.
        """
        return _trust.is_trusted(path, self.config_dir)

    def redact(self, text: str) -> str:
        """Replace each configured secret in `text` with `[secret:NAME]`."""
        return self._masker.mask(text)

    def redact_all(self, value: Any) -> Any:
        """Return a copy of JSON-like data with `redact` applied to every string in it."""
        if isinstance(value, Mapping):
            return {key: self.redact_all(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact_all(item) for item in value]
        return self.redact(value) if isinstance(value, str) else value

    def is_secret(self, name: str, value: str = "") -> bool:
        """Say whether a variable holds a credential, by its name or a password in its address."""
        return _secrets.is_secret(name, value)

    @cached_property
    def _masker(self) -> _secrets.Masker:
        current = [pair for layer in self._layers.values() for pair in layer.items()]
        current += self.managed.fixed.items()
        return _secrets.Masker([*current, *sorted(self._seen.difference(current))])

    @cached_property
    def _project_trusted(self) -> bool:
        return _trust.is_trusted(self._project_file, self.config_dir)

    def _find(self, name: str, harmless: bool) -> tuple[str, str]:
        origin, text = self._find_own(name, harmless)
        ruled = self.managed.value(name, text)
        if ruled is None:
            return origin, text
        return str(self.managed.path), ruled

    def _find_own(self, name: str, harmless: bool) -> tuple[str, str]:
        return self._kept.get(name) or self._look_up(name, harmless)

    def _look_up(self, name: str, harmless: bool) -> tuple[str, str]:
        for origin, layer in self._layers.items():
            if name not in layer:
                continue
            if origin == str(self._project_file) and not (harmless or self._project_trusted):
                continue
            # An empty variable switches a file's value off; an empty line in a file is a blank.
            if layer[name].strip() or origin == _ENVIRONMENT:
                return origin, layer[name].strip()
        return "", ""

    def _read(self, path: Path) -> dict[str, str]:
        if not os.path.isfile(path):
            return {}
        try:
            path.open("rb").close()
        except PermissionError:  # As inside the sandbox, where `os.access` would say yes.
            self._problems.append(f"{path} cannot be read, so it is ignored.")
            return {}
        from dotenv.parser import parse_stream
        from dotenv.variables import parse_variables

        values: dict[str, str] = {}
        text, known, room = formats.read_text(path), dict(self.environ), _MAX_EXPANDED
        if re.search(r"(?<!\s)\s{2000}", text):  # The parser's time is the square of such a run.
            raise UsageError(f"{path} has 2,000 blanks in a row. Remove them.")
        for binding in parse_stream(io.StringIO(text)):
            if binding.key and binding.value is not None:
                parts = [atom.resolve(known) for atom in parse_variables(binding.value)]
                if (room := room - sum(map(len, parts))) < 0:
                    raise UsageError(f"{path}: its variables expand to too much text.")
                values[binding.key] = "".join(parts)[:100_000].strip("“”‘’")
                known[binding.key] = self.environ.get(binding.key, values[binding.key])
            elif (binding.error or binding.key) and "CHIMERA_" in binding.original.string:
                self._problems.append(
                    f"{path}, near line {binding.original.line}: not NAME=value, so it is ignored."
                )
        return values

    def _warnings(self, known: Mapping[str, Setting[object]]) -> list[str]:
        found = list(self._problems)
        for name, (_, text) in self._kept.items():
            if name in known and self._look_up(name, known[name].harmless)[1] != text:
                found.append(f"{name} has changed, but applies only once you restart Chimera.")
        for origin, layer in {**self._layers, str(self.managed.path): self.managed.fixed}.items():
            for name in layer:
                if name.upper().startswith("CHIMERA_") and not _is_known(name, known):
                    hint = did_you_mean(name, known)
                    found.append(f"{name} ({origin}) is not a setting of any loaded plugin.{hint}")
        guarded = [
            name
            for name, value in self._layers[str(self._project_file)].items()
            if value
            and (name.startswith("CHIMERA_") or name.endswith(("_API_KEY", "_API_BASE", "_URL")))
            and not (name in known and known[name].harmless)
        ]
        if any(n.startswith("CHIMERA_") or "_API_" in n for n in guarded) and (
            not self._project_trusted
        ):
            found.append(
                f"{self._project_file} came with the repository, so Chimera ignores its "
                f"{', '.join(guarded)}. Read it, then run `chimera trust`."
            )
        return found


def _content(path: Path) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with path.open("rb") as file:
            return file.read(_MAX_EXPANDED)
    except OSError:
        return None


def _is_known(name: str, known: Mapping[str, object]) -> bool:
    return name in known or (name.isupper() and name.endswith("_KEYS"))
