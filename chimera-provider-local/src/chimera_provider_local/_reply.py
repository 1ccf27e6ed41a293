"""The small-model protocol, inbound: a streamed reply becomes text and ordinary tool calls."""

import json
import os
import re
from collections.abc import Collection, Mapping

from chimera.models import ToolCall
from chimera_provider_local._edits import action_for
from chimera_provider_local._fences import Fence
from chimera_provider_local._protocol import Shown

_DIRECTIVE = re.compile(
    r"[\s#*`>\d.-]{0,8}(FILE|File|READ|RUN|CALL)\*{0,2}:(?:\*\*(?=\s))?(.*)", re.S
)
_TOOL_OF = {"FILE": "write_file", "READ": "read_file", "RUN": "run_shell"}
_CALL = re.compile(r"`?([\w.-]+)`?\s*(.*)", re.S)
# After this many characters, a line that is not yet a directive or a fence will not become one.
_UNDECIDED = 16
# A small model goes on to explain its calls, or to invent their results, at seconds a sentence.
_PROSE_AFTER_FILE = 60
_MAX_CALLS = 16


class Reply:
    """Reads a reply piece by piece. Without tools, all of it is text.

    How the reply is cut into pieces never changes the calls.
    """

    def __init__(
        self, tools: Collection[str], files: Mapping[str, Shown], opening: str = ""
    ) -> None:
        self.text = ""
        self.calls: list[ToolCall] = []
        self.over = False
        """The model should stop now, and wait for the results of its calls."""
        self._tools, self._files = tools, files
        self._line = opening
        self._only_files = opening == "FILE:"
        self._is_prose = False
        self._lead = ""
        self._pending = ("", "")
        self._fence: Fence | None = None
        self._held = ""
        self._prose_allowed: int | None = None

    def feed(self, piece: str) -> str:
        """Take more of the reply, and return the text that can now be shown."""
        before = len(self.text)
        if not self._tools:
            self.text += piece
            return piece
        for character in piece:
            if not self.over:
                self._take(character)
        return self.text[before:]

    def close(self, *, whole: bool) -> str:
        """End the reply. If it was cut short, its unfinished call is left as text."""
        before = len(self.text)
        if whole and self._line and not self._is_prose and not self.over:
            self._end_line()
        if whole and self._fence and self._fence.body.strip():
            self._end_fence(self._fence)
        if not self.over:
            self._say(self._held + ("" if self._is_prose else self._line))
        return self.text[before:]

    def _take(self, character: str) -> None:
        self._line += character
        if self._is_prose:
            self._say(character)
        elif len(self._line) == _UNDECIDED and not self._fence and not self._is_special():
            self._is_prose = True
            self._prose()
        if character == "\n":
            self._end_line()

    def _is_special(self) -> bool:
        start = self._line.strip()
        return not start or start.startswith(("```", "~~~")) or self._directive() is not None

    def _directive(self) -> tuple[str, str] | None:
        found = _DIRECTIVE.fullmatch(self._line)
        if not found or (word := found[1].upper()) not in ("CALL", *self._forms()):
            return None
        return word, found[2].strip()

    def _forms(self) -> list[str]:
        return [word for word, tool in _TOOL_OF.items() if tool in self._tools]

    def _end_line(self) -> None:
        line = self._line
        if self._is_prose:
            self._lead = line
        elif self._fence:
            self._held += line
            if self._fence.closed_by(line):
                self._end_fence(self._fence)
        elif fence := Fence.opened_by(line):
            self._open(fence)
        elif directive := self._directive():
            self._begin(*directive)
        elif line.strip():
            self._prose()
            self._lead = line
        elif self._held:
            self._held += line
        else:
            self._say(line)
        self._line, self._is_prose = "", False

    def _open(self, fence: Fence) -> None:
        word, path = self._pending
        if word == "FILE" and path and path not in self._files and "read_file" in self._tools:
            # Writing a file unseen would replace what it holds with the model's guess.
            self._ask("READ", f"`{path}`", self._held)
        else:
            self._fence, self._held = fence, self._held + self._line

    def _prose(self) -> None:
        held, self._held = self._held, ""
        if self._pending[0] != "FILE":
            self._pending = ("", "")
        self._say(held + self._line)

    def _say(self, text: str) -> None:
        if self._prose_allowed is None:
            self.text += text
        else:
            self._prose_allowed -= len(text.strip())
            self.over = self.over or self._prose_allowed < 0

    def _begin(self, word: str, rest: str) -> None:
        self._say(self._held)
        self._held, self._pending = "", ("", "")
        if word == "FILE" or not rest:
            self._held, self._pending = self._line, (word, _path(rest))
        else:
            self._ask(word, rest, self._line)

    def _ask(self, word: str, rest: str, source: str) -> None:
        """Make a call whose result the model must see before it goes on."""
        if word == "READ" and _path(rest):
            self._call("read_file", json.dumps({"path": _path(rest)}))
        elif word == "RUN" and rest:
            quoted = re.fullmatch(r"`([^`]+)`", rest)
            self._call("run_shell", json.dumps({"command": quoted[1] if quoted else rest}))
        elif word == "CALL" and (found := _CALL.fullmatch(rest)):
            self._call(found[1], _object(found[2]))
        else:
            self._say(source)
            return
        self.over = True

    def _end_fence(self, fence: Fence) -> None:
        (word, named), source, lead = self._pending, self._held, self._lead
        self._fence, self._pending, self._held, self._lead = None, ("", ""), "", ""
        inner = _DIRECTIVE.fullmatch(fence.body.strip()) if len(fence.lines) == 1 else None
        action = action_for(fence, named, lead, self._files)
        if word not in ("", "FILE"):
            self._ask(word, fence.body.strip(), source)
        elif not word and inner and inner[1] in {"CALL", *self._forms()} - {"FILE"}:
            self._ask(inner[1], inner[2].strip(), source)
        elif action and action[0] in self._tools:
            self._call(action[0], json.dumps(action[1], ensure_ascii=False))
            self._prose_allowed = _PROSE_AFTER_FILE
        else:
            self._say(source)
        if self._only_files:
            self._prose_allowed = 0

    def _call(self, name: str, arguments: str) -> None:
        repeated = any((c.name, c.arguments) == (name, arguments) for c in self.calls)
        if not repeated:
            self.calls.append(ToolCall(f"call_{os.urandom(8).hex()}", name, arguments))
        self.over = self.over or repeated or len(self.calls) >= _MAX_CALLS


def _path(text: str) -> str:
    """Return the path in what follows `FILE:` or `READ:`, without decoration."""
    quoted = re.search(r"`([^`]+)`", text)
    path = quoted[1] if quoted else text.partition(" (")[0]
    path = path.strip(" \t*`\"':").removeprefix("./")
    return "" if path == "<path>" else path.strip("<>")


def _object(text: str) -> str:
    """Return the JSON object in `text`. Anything else goes on as it is, for the core to refuse."""
    if not text.strip("()` \n"):
        return "{}"
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(text, max(text.find("{"), 0))
    except (ValueError, RecursionError):
        return text
    return json.dumps(value, ensure_ascii=False)
