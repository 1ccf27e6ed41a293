"""What was found in another agent's home, in Chimera's terms, and what the readers share."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from chimera import files, formats
from chimera.errors import UsageError
from chimera.settings import Settings

REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)\}")

_CHAT_TOKENS = r"(TELEGRAM|DISCORD|SLACK)_BOT_TOKEN|SLACK_APP_TOKEN"

Action = Literal["ADD", "UPDATE", "NOOP", "SKIP"]


class Line(NamedTuple):
    """One line of the report."""

    action: Action
    kind: str
    name: str
    detail: str = ""


class Memory(NamedTuple):
    text: str
    kind: str
    heading: str = ""
    """What a fragment, such as "likes tea", is about."""


class Job(NamedTuple):
    name: str
    schedule: str
    action: str
    timezone: str


@dataclass
class Source:
    root: Path
    settings: Settings
    model: str = ""
    api_base: str = ""
    fallbacks: list[str] = field(default_factory=list)
    persona: dict[str, str] = field(default_factory=dict)
    memories: list[Memory] = field(default_factory=list)
    skills: dict[str, Path] = field(default_factory=dict)
    servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)
    secrets: dict[str, str] = field(default_factory=dict)
    """By the name of Chimera's variable."""
    variables: dict[str, str] = field(default_factory=dict)
    """All that the source's own environment defines."""
    skipped: list[Line] = field(default_factory=list)

    def skip(self, kind: str, name: object, reason: str) -> None:
        inside = isinstance(name, Path) and name.is_relative_to(self.root)
        shown = Path(str(name)).relative_to(self.root) if inside else name
        self.skipped.append(Line("SKIP", kind, str(shown), reason))

    @contextmanager
    def reading(self, kind: str, name: object) -> Iterator[None]:
        """List a part that cannot be read, so that it does not stop the rest."""
        try:
            yield
        except (UsageError, OSError) as error:
            if files.is_full(error):  # No fault of this part, and the rest would fare no better.
                raise
            self.skip(kind, name, str(error).replace(f"{self.root}/", ""))

    def text(self, kind: str, path: Path) -> str:
        """Return a file's text, or "" if it is absent or cannot be read."""
        with self.reading(kind, path):
            return formats.read_text(path).strip() if path.is_file() else ""
        return ""

    def read_env(self) -> None:
        from dotenv import dotenv_values

        text = self.text("secret", self.root / ".env")
        values = dotenv_values(stream=io.StringIO(text), interpolate=False)
        self.variables |= {name: value for name, value in values.items() if value}

    def expand(self, value: Any) -> str:
        """Return a setting as text, with each `${VAR}` filled in if it is known."""
        known = {**self.settings.environ, **self.variables}
        return REFERENCE.sub(lambda found: known.get(found[1], found[0]), text_of(value))

    def path(self, value: Any) -> Path:
        return self.root / Path(self.expand(value)).expanduser()

    def sort_variables(self) -> None:
        """Take the credentials and what MCP servers refer to, and list the other variables."""
        wanted, others = set(REFERENCE.findall(str(self.servers))), []
        for name, value in self.variables.items():
            usable = name.isascii() and name.isidentifier() and not name.startswith("CHIMERA_")
            if re.fullmatch(_CHAT_TOKENS, name) and name not in wanted:
                self.secrets.setdefault(f"CHIMERA_{name}", value)
            elif usable and (name in wanted or self.settings.is_secret(name, value)):
                self.secrets.setdefault(name, value)
            else:
                others.append(name)
        self.skip_others("setting", others, (), "variables that Chimera does not read")

    def skip_others(
        self, kind: str, names: Collection[Any], used: Collection[str], why: str
    ) -> None:
        others = sorted(str(name) for name in names if name not in used)
        if others:
            self.skip(kind, ", ".join(others), why)

    def skip_other_files(self, folder: Path, used: Collection[str]) -> None:
        """List whatever else holds something, so that nothing is left behind unmentioned."""
        with self.reading("file", folder):
            names = [
                path.name
                for path in folder.iterdir()
                if path.suffix != ".lock" and (not path.is_dir() or any(path.iterdir()))
            ]
            self.skip_others("file", names, used, f"in {folder}, with no counterpart in Chimera")


def mapping_of(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def list_of(value: Any) -> list[Any]:
    """Return a list as it is, and a lone value as a list of one."""
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def text_of(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).strip() if isinstance(value, str | int | float) else ""


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = mapping_of(value).get(key)
    return value


def is_off(value: Any) -> bool:
    return text_of(value).lower() in ("false", "no", "off", "0")
