"""One server's entry, with the keys and variables that people and other agents write."""

from __future__ import annotations

import io
import json
import os
import re
import shlex
from collections.abc import Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from chimera import formats, trust
from chimera.errors import MissingError, UsageError
from chimera.settings import Settings, boolean
from chimera_tools_builtin import _naming, _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime

URL_KEYS = ("url", "serverUrl", "httpUrl")
_KEYS = (
    *("name", "description", "command", "args", "env", "envFile", "cwd", *URL_KEYS, "headers"),
    *("type", "transport", "oauth", "auth", "enabled", "disabled"),
)
_REFERENCE = re.compile(r"\$\{(?:(env|input|command|config):([^}:]+)|(\w+|/))(?::-([^}]*))?\}")


class Server(NamedTuple):
    """An entry with its references expanded. It has either `argv` or `url`."""

    argv: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    transport: str = ""
    """As the entry names it, in lower case. Without one, a `url` is tried both ways."""
    oauth: dict[str, str] = {}
    """A client that was registered beforehand, by keys in lower case with no underscore."""


class Entry(NamedTuple):
    """One server as it is written. A fault in it is raised on use, and spoils no other."""

    name: str
    given: Any
    file: Path | None = None
    """None for a server that a program mounted, whose values are taken as they are."""
    project_text: str | None = None
    """If the file is a project's, its text, which `chimera trust` must have approved."""
    inputs: Mapping[str, str] = {}
    """The defaults of VS Code's `${input:ID}`."""

    @property
    def enabled(self) -> bool:
        if not isinstance(self.given, dict):
            return True
        try:
            on, off = self.given.get("enabled", True), self.given.get("disabled", False)
            return boolean(str(on)) and not boolean(str(off))
        except ValueError:
            raise UsageError("`enabled` and `disabled` are true or false.") from None

    @property
    def ignored(self) -> list[str]:
        """The keys that only other agents read."""
        keys = self.given if isinstance(self.given, dict) else ()
        return [key for key in keys if key not in _KEYS]

    def shown(self, settings: Settings) -> str:
        given = self.given if isinstance(self.given, dict) else {}
        target = next((given[key] for key in (*URL_KEYS, "command") if given.get(key)), "")
        arguments = given["args"] if isinstance(given.get("args"), list) else []
        return settings.redact(" ".join(map(str, [target, *arguments])))

    def distrust(self, runtime: Runtime) -> str:
        """Say why the user has to approve it first, or return "". It looks afresh."""
        if self.file is None:
            return ""
        if self.project_text is None:
            if not runtime.settings.home_trusted:
                return f"{self.file} came with the repository. Read it, then run `chimera trust`."
            if _is_asked_for(runtime.settings) or trust.is_own(runtime, self.file):
                return ""
            return f"{self.file} may have come with this folder. Read it, then run `chimera trust`."
        if trust.is_approved(runtime, self.file, self.project_text):
            return ""
        return f"{self.file} is not approved as it now is. Read it, then run `chimera trust`."

    def server(self, runtime: Runtime) -> Server:
        """Raise `UsageError` for a faulty entry, and `MissingError` for an unset variable."""
        if not isinstance(self.given, dict):
            raise UsageError("Its entry must be keys with values.")
        for key in self.ignored:
            if meant := _misspelt(key):
                raise UsageError(f"Unknown key {key}. Did you mean {meant}?")
        url_key = next((key for key in URL_KEYS if self.given.get(key)), "")
        if bool(self.given.get("command")) == bool(url_key):
            raise UsageError("It needs either a `command` or a `url`.")
        values = _Values(self, runtime)
        if url_key:
            return values.remote(url_key)
        return values.program()


def _misspelt(key: str) -> str:
    """Return the key of ours that this is a slip for. VS Code's `dev` is none for `env`."""
    for known in _KEYS:
        has_same_letters = sorted(key.lower()) == sorted(known.lower())
        if has_same_letters or SequenceMatcher(None, key.lower(), known.lower()).ratio() > 0.8:
            return known
    return ""


def is_secret(settings: Settings, name: str, value: str) -> bool:
    """Judge a variable or a header."""
    return name.lower() in ("authorization", "cookie") or settings.is_secret(
        name.replace("-", "_"), value
    )


def _is_asked_for(settings: Settings) -> bool:
    """Whether the user's own command wants the home's servers, rather than a `.env` file.

    The folder's file could be anyone's, and the user's own speaks for no folder in particular.
    """
    folders, own = str(settings.cwd / ".env"), str(settings.config_dir / ".env")
    if settings.origin("CHIMERA_HOME") == folders:
        return False
    return settings.origin(_options.MCP_AUTOLOAD) not in (folders, own)


class _Values:
    """An entry's values, with their references expanded."""

    def __init__(self, entry: Entry, runtime: Runtime) -> None:
        self._entry = entry
        self._given: Mapping[str, Any] = entry.given
        self._settings = runtime.settings
        self._project = runtime.project
        self._user = str(runtime.settings.user_folder)
        self._base = runtime.settings.cwd
        if entry.file is None or entry.project_text is not None:
            self._base = runtime.project

    def remote(self, url_key: str) -> Server:
        url = self._text(url_key).strip()
        if not url.lower().startswith(("http://", "https://")):
            raise UsageError("Its `url` must begin with http:// or https://.")
        oauth: dict[str, str] = {}
        for key in ("auth", "oauth"):
            if isinstance(self._given.get(key), dict):
                oauth |= {n.lower().replace("_", ""): v for n, v in self._pairs(key).items()}
        return Server(
            url=url,
            # An optional key, as in "${KEY:-}", leaves its header out.
            headers={name: v.strip() for name, v in self._pairs("headers").items() if v.strip()},
            transport=str(self._given.get("type") or self._given.get("transport") or "").lower(),
            oauth=oauth,
        )

    def program(self) -> Server:
        cwd = self._base / self._home_expanded(self._text("cwd"))
        if not os.path.isdir(cwd):
            raise UsageError(f"Its `cwd`, {cwd}, is not a folder.")
        argv = [self._home_expanded(word) for word in self._argv()]
        return Server(argv=argv, env=self._env_file() | self._pairs("env"), cwd=str(cwd))

    def _text(self, key: str) -> str:
        return self._expanded(key, self._given.get(key) or "")

    def _pairs(self, key: str) -> dict[str, str]:
        found = self._given.get(key) or {}
        if not isinstance(found, dict):
            raise UsageError(f"Its `{key}` must be keys with values.")
        # The scopes of `oauth` may be a list. The server names those that it wants.
        kept = {n: v for n, v in found.items() if v is not None and n != "scopes"}
        return {name: self._expanded(f"{key}.{name}", value) for name, value in kept.items()}

    def _env_file(self) -> dict[str, str]:
        if not (name := self._text("envFile")):
            return {}
        from dotenv import dotenv_values

        text = formats.read_text(self._base / self._home_expanded(name))
        found = dotenv_values(stream=io.StringIO(text), interpolate=False)
        return {name: value for name, value in found.items() if value is not None}

    def _argv(self) -> list[str]:
        command, arguments = self._given["command"], self._given.get("args") or []
        if not isinstance(arguments, list):
            raise UsageError('Its `args` must be a list, such as ["-y", "a-package"].')
        words = command if isinstance(command, list) else [str(command).strip()]
        is_line = isinstance(command, str) and not arguments
        if is_line and not os.path.isfile(self._base / self._text("command")):
            try:
                # A line that was copied from a web page may have no-break spaces.
                words = shlex.split(command.replace("\xa0", " ")) or words
            except ValueError as error:
                raise UsageError(f"Its `command` cannot be read: {error}.") from None
        return [self._expanded("command and args", word) for word in [*words, *arguments]]

    def _home_expanded(self, word: str) -> str:
        if word.partition("/")[0] == "~":
            return self._user + word[1:]
        return word

    def _expanded(self, key: str, value: Any) -> str:
        if isinstance(value, dict | list) or value is None:
            raise UsageError(f"Its `{key}` must be text.")
        text = value if isinstance(value, str) else json.dumps(value)
        if "\0" in text:
            raise UsageError(f"Its `{key}` has a NUL character.")
        if self._entry.file is None:
            return text
        return _REFERENCE.sub(self._look_up, text)

    def _look_up(self, reference: re.Match[str]) -> str:
        kind, name, default = reference[1], reference[2] or reference[3], reference[4]
        if kind in ("command", "config"):
            raise UsageError(f"Only VS Code can fill in {reference[0]}. Write its value instead.")
        if kind == "input":
            name, default = _naming.variable(name), self._entry.inputs.get(name)
        if not kind and (known := self._places().get(name)):
            return known
        found = self._settings.raw(name) or default
        if found is not None:
            return found
        if name != "CLAUDE_PLUGIN_ROOT":
            raise MissingError(f"It needs {name}. Set it in the environment or .env.")
        if (self._base / ".claude-plugin").is_dir():
            return str(self._base)
        raise MissingError(f"It is part of a Claude Code plugin. Set {name} to that folder.")

    def _places(self) -> dict[str, str]:
        """The variables that editors define."""
        folder = ("workspaceFolder", "workspaceRoot", "cwd", "CLAUDE_PROJECT_DIR")
        return {
            **dict.fromkeys(folder, str(self._project)),
            "workspaceFolderBasename": self._project.name,
            "userHome": self._user,
            "pathSeparator": "/",
            "/": "/",
        }
