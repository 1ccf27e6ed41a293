"""Keeping credentials out of a backup: by where they are kept, and then by their values."""

from __future__ import annotations

import io
import json
import re
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dotenv.parser import parse_stream

from chimera import formats
from chimera_commands._backup import databases

if TYPE_CHECKING:
    from chimera.settings import Settings

# mcp.json.bak is the file as it was before `mcp add` dropped its comments.
_OWN_KEY_FILES = ("config/mcp-logins/*", "config/spotify.json", "home/mcp.json.bak*")
_KEY_FILES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", "credentials", "credentials.json", "secrets.*", "*.tfvars"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "id_rsa", "id_ecdsa", "id_ed25519"),
)
_EXAMPLES = (".example", ".sample", ".template", ".py")
_LONGEST_KEY = 8192
_ASSIGNED = re.compile(r"([\w-]+)(=|: +)((?:Bearer |Basic )?[^&\s]+)")
_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s@]+@")


class Keys:
    """Takes keys out, and notes in `left_out` what the person must supply again."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.left_out: list[str] = []

    def is_key_file(self, name: str) -> bool:
        if any(fnmatchcase(name, pattern) for pattern in _OWN_KEY_FILES):
            return True
        last = name.rpartition("/")[2].lower()
        return not last.endswith(_EXAMPLES) and any(fnmatchcase(last, p) for p in _KEY_FILES)

    def are_in(self, blocks: Iterable[bytes]) -> bool:
        text = ""
        for block in blocks:
            text = text[-_LONGEST_KEY:] + block.decode(errors="surrogateescape")
            if self._settings.redact(text) != text:
                return True
        return False

    def withholds(self, path: str, blocks: Iterable[bytes]) -> bool:
        """Judge one version of a file in a snapshot, which cannot be edited."""
        if self.is_key_file(path) or self.are_in(blocks):
            self.left_out.append(f"the snapshots of {path}")
            return True
        return False

    def masked(self, line: bytes) -> bytes:
        text = self._settings.redact(line.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def settings_without(self, path: Path) -> str:
        kept = []
        for binding in parse_stream(io.StringIO(formats.read_text(path))):
            name, value = binding.key, binding.value
            if not name or not value:
                continue  # A comment may hold an old key.
            if self._is_secret(name, value) or self._settings.redact(value) != value:
                self.left_out.append(name)
            else:
                kept.append(f"{name}={json.dumps(value, ensure_ascii=False)}\n")
        return "".join(kept)

    def json_without(self, path: Path) -> str:
        """Return an `mcp.json` or `hooks.json` with `${NAME}` for each key written out in it."""
        text = formats.read_text(path)
        given = formats.parse_json(text.strip() or "{}", path, comments=True)
        noted = len(self.left_out)
        clean = self._without(given, "")
        self.left_out[noted:] = [f"{name} (for {path.name})" for name in self.left_out[noted:]]
        with suppress(ValueError):  # Comments are dropped, since one may hold an old key.
            if json.loads(text) == clean:
                return text
        return json.dumps(clean, indent=2) + "\n"

    def take_from(self, database: sqlite3.Connection) -> None:
        database.create_function("masked", 1, self._settings.redact, deterministic=True)
        for table, column in databases.columns(database):
            if column == '"secret"':
                self._replace_webhook_secrets(database, table)
            database.execute(
                f"UPDATE OR REPLACE {table} SET {column} = masked({column})"
                f" WHERE typeof({column}) = 'text' AND masked({column}) <> {column}"
            )
        database.execute("VACUUM")  # Deleted rows stay in free pages until then.

    def _replace_webhook_secrets(self, database: sqlite3.Connection, table: str) -> None:
        """Name a variable instead. An empty secret would let unsigned deliveries in."""
        query = (
            f"SELECT DISTINCT secret FROM {table} WHERE secret <> '' AND secret NOT GLOB 'env:*'"
        )
        for number, (secret,) in enumerate(database.execute(query).fetchall(), 1):
            name = f"WEBHOOK_SECRET_{number}"
            change = f"UPDATE {table} SET secret = ? WHERE secret = ?"
            database.execute(change, [f"env:{name}", secret])
            self.left_out.append(name)

    def _without(self, value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: self._without(item, key) for key, item in value.items()}
        if isinstance(value, list):
            flags = [str(item) if str(item).startswith("-") else "" for item in ["", *value]]
            return [self._without(item, flag) for item, flag in zip(value, flags, strict=False)]
        if not isinstance(value, str) or not value or "${" in value:
            return value
        if "=" not in name and self._is_secret(name):
            return self._variable(name)
        value = _ASSIGNED.sub(self._without_assigned, value)
        return _PASSWORD.sub(lambda found: f"{found[1]}{self._variable('password')}@", value)

    def _without_assigned(self, found: re.Match[str]) -> str:
        if self._is_secret(found[1]):
            return found[1] + found[2] + self._variable(found[1])
        return found[0]

    def _variable(self, name: str) -> str:
        variable = re.sub(r"\W+", "_", name).strip("_").upper()
        self.left_out.append(variable)
        return f"${{{variable}}}"

    def _is_secret(self, name: str, value: str = "") -> bool:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name)
        if name.upper().endswith(("AUTHORIZATION", "COOKIE", "_HEADERS", "WEBHOOK_URL")):
            return True
        return self._settings.is_secret(name, value)
