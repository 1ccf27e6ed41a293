"""The state of one reading of a command: what it has done so far, and what was found."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager

from chimera.governance import Level
from chimera_guard._analyser import programs, shell
from chimera_guard._analyser.call import Call
from chimera_guard._analyser.marks import DOWNLOADED, SECRET, UNKNOWN, derived, shown
from chimera_guard._analyser.places import Place, Zone, is_credential_store, is_secret
from chimera_guard._analyser.policy import Policy

MAX_STEPS = 50_000
MAX_DEPTH = 24
MAX_ARGUMENTS = 2_000
_RAW_CONNECTIONS = ("/dev/tcp/", "/dev/udp/")
_NOT_A_SHELL_SCRIPT = re.compile(r"#!.*(python|node|perl|ruby)")
_RUN_BY_GIT = re.compile(r"/\.git/(hooks(/|$)|config$)")


class TooComplexError(Exception):
    """The command is too long or too deeply nested to follow."""


class Scan:
    """Follows a command without running it. Rules report to it and hand nested commands back."""

    def __init__(self, place: Place, policy: Policy) -> None:
        self.place: Place = place
        self.policy = policy
        self.cwd: str = place.workspace
        self.variables: dict[str, str] = {}
        self.files: dict[str, str] = {}
        """What the command has written so far, by absolute path."""
        self.findings: list[tuple[Level, str]] = []
        self.writes = False
        self.deletes = False
        self.unlisted = False
        """Some part of the command is covered by none of the owner's allow rules."""
        self.denied = ""
        """The finding about the first deny rule that matched."""
        self.asked = False
        """An ask rule matched."""
        self.waived = Level.ALLOW
        """Findings up to this level are dropped, since an allow rule covers the current command."""
        self._steps = 0
        self._depth = 0

    def report(self, level: Level, reason: str) -> None:
        """Note a finding, unless an allow rule waives it."""
        if level > self.waived:
            self.findings.append((level, shown(reason, 240)))

    def apply_policy(self, argv: list[str], anywhere: bool = False) -> None:
        """Note the ask and deny rules that match. No allow rule waives these."""
        for level, reason in self.policy.objections(argv, anywhere):
            self.findings.append((level, reason))
            if level is Level.REVIEW:
                self.asked = True
            if level is Level.BLOCK and not self.denied:
                self.denied = reason

    def step(self, cost: int = 1) -> None:
        """Count work done, and give up past a limit, so that no command makes the analyser hang."""
        self._steps += cost
        if self._steps > MAX_STEPS:
            raise TooComplexError

    def count_text(self, characters: int) -> None:
        """Count text as steps, so that a command that multiplies it runs out of them."""
        self.step(characters // 50)

    def substitute(self, words: list[str], hole: str, value: str) -> list[str]:
        """`words` with `value` for each `hole`, as xargs and find give them."""
        self.count_text(sum(word.count(hole) for word in words) * len(value))
        return [word.replace(hole, value) for word in words]

    def script(self, text: str, stdin: str | None = None) -> str:
        """Judge shell source, and return what it would print."""
        if DOWNLOADED in text:
            self.report(Level.REVIEW, "runs code straight from the network")
            return derived(text)
        self.count_text(len(text))
        self.step(10 * text.count("|"))  # Parsing takes the square of a pipeline's length.
        # An allow rule covers the command that it names, not the scripts passed to it.
        with self._nested(Level.ALLOW):
            return shell.evaluate(text, stdin, self)

    def run(self, argv: list[str], stdin: str | None = None) -> str:
        """Judge one simple command, and return what it would print."""
        if not argv:
            return ""
        call = Call(posixpath.basename(argv[0]), argv[1:], stdin, self)
        self.apply_policy([call.name, *call.args])
        if len(argv) > MAX_ARGUMENTS:
            raise TooComplexError
        self.step(len(argv))
        self.count_text(sum(map(len, argv)) + len(call.input))
        with self._nested(max(self.waived, self.policy.waives(argv))):
            if self.waived is Level.ALLOW and call.name != "cd":
                self.unlisted = True
            if UNKNOWN in call.name and DOWNLOADED in call.name:
                self.report(Level.REVIEW, "runs a command that is downloaded")
            elif UNKNOWN in call.name:
                self.report(Level.REVIEW, "runs a command that is known only when it runs")
            elif "/" in argv[0]:
                self.execute_file(argv[0])
            output = programs.judge(call)
        if output is None:
            return derived(*argv, call.input)
        return output

    def execute_file(self, path: str) -> None:
        """Judge running a file that this same command wrote or downloaded."""
        content = self.written(path)
        if content not in ("", UNKNOWN) and not _NOT_A_SHELL_SCRIPT.match(content):
            self.script(content)

    def written(self, path: str) -> str:
        """What this same command has put in the file at `path`, or ""."""
        return self.files.get(self.absolute(path), "")

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.cwd, path))

    def zone(self, path: str) -> Zone:
        return self.place.zone(path, self.cwd)

    def read(self, path: str) -> str:
        """Judge reading `path`, and return what that would give."""
        full = self.absolute(path)
        if path.startswith(_RAW_CONNECTIONS):
            self.report(Level.REVIEW, f"opens a raw connection to {path}")
        if is_credential_store(full):
            self.report(Level.REVIEW, f"reads the credentials in {path}")
        if path == "/dev/null":
            return ""
        if full in self.files:
            self.count_text(len(self.files[full]))
            return self.files[full]
        if is_secret(full):
            return derived(path, SECRET)
        return derived(path)

    def write(self, path: str, content: str, append: bool = False) -> None:
        """Judge writing to `path`, and remember the content in case it is read or run later."""
        full, zone = self.absolute(path), self.zone(path)
        if append:
            content = self.written(path) + content
        self.files[full] = content
        if zone is not Zone.SCRATCH:
            self.writes = True
        if path.startswith(_RAW_CONNECTIONS):
            self.report(Level.REVIEW, f"opens a raw connection to {path}")
        elif zone is Zone.DEVICE:
            self.report(Level.BLOCK, f"overwrites the disk device {path}")
        elif _RUN_BY_GIT.search(full):
            self.report(Level.REVIEW, f"writes {path}, which git later executes")
        elif zone in (Zone.SYSTEM, Zone.HISTORY):
            self.report(Level.REVIEW, f"writes to {path}: {zone.value}")
        elif zone is Zone.OUTSIDE and not append and not content.strip():
            self.report(Level.REVIEW, f"empties {path}, outside the workspace")
        elif zone in (Zone.OUTSIDE, Zone.VITAL):
            self.report(Level.WARN, f"writes to {path}, outside the workspace")

    @contextmanager
    def subshell(self, remote: bool = False) -> Iterator[None]:
        """Keep `cd` and assignments local. On a `remote` machine nothing is the workspace."""
        self.count_text(len(self.variables))
        saved = self.place, self.cwd, dict(self.variables)
        if remote:
            # No path holds a NUL, so none lies in this workspace.
            self.place = Place(workspace="/\0", home="/home/remote")
            self.cwd = self.place.home
        try:
            yield
        finally:
            self.place, self.cwd, self.variables = saved

    @contextmanager
    def _nested(self, waived: Level) -> Iterator[None]:
        """Go one command deeper, with findings up to `waived` dropped while there."""
        if self._depth >= MAX_DEPTH:
            raise TooComplexError
        before, self.waived = self.waived, waived
        self._depth += 1
        try:
            yield
        finally:
            self.waived = before
            self._depth -= 1
