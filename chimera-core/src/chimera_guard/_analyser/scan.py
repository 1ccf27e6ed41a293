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
        self.findings: list[tuple[Level, str]] = []
        self.writes = False
        self.deletes = False
        self.unlisted = False
        self.denied = ""
        self.lifted = Level.ALLOW
        self._steps = 0
        self._depth = 0

    def find(self, level: Level, reason: str) -> None:
        if level > self.lifted:
            self.findings.append((level, shown(reason, 240)))

    def apply_policy(self, argv: list[str], anywhere: bool = False) -> None:
        """Note the ask and deny rules that match. No allow rule waives these."""
        for level, reason in self.policy.objections(argv, anywhere):
            self.findings.append((level, reason))
            if level is Level.BLOCK and not self.denied:
                self.denied = reason

    def step(self, cost: int = 1) -> None:
        self._steps += cost
        if self._steps > MAX_STEPS:
            raise TooComplexError

    def handle(self, characters: int) -> None:
        """Count text as steps, so that a command that multiplies it runs out of them."""
        self.step(characters // 50)

    def filled(self, words: list[str], hole: str, value: str) -> list[str]:
        """`words` with `value` for each `hole`, as xargs and find give them."""
        self.handle(sum(word.count(hole) for word in words) * len(value))
        return [word.replace(hole, value) for word in words]

    def script(self, text: str, stdin: str | None = None) -> str:
        """Judge shell source, and return what it would print."""
        if DOWNLOADED in text:
            self.find(Level.REVIEW, "runs code straight from the network")
            return derived(text)
        self.handle(len(text))
        self.step(10 * text.count("|"))  # Parsing takes the square of a pipeline's length.
        # An allow rule covers the command that it names, not the scripts passed to it.
        with self._nested(Level.ALLOW):
            return shell.evaluate(text, stdin, self)

    def run(self, argv: list[str], stdin: str | None = None) -> str:
        """Judge one simple command, and return what it would print."""
        if not argv:
            return ""
        call = Call(posixpath.basename(argv[0]), argv[1:], stdin, self)
        spelt = [call.name, *call.args]
        self.apply_policy(spelt)
        if len(argv) > MAX_ARGUMENTS:
            raise TooComplexError
        self.step(len(argv))
        self.handle(sum(map(len, argv)) + len(stdin or ""))
        with self._nested(max(self.lifted, self.policy.lifts([*argv]))):
            self.unlisted |= not self.lifted and call.name != "cd"
            if UNKNOWN in call.name:
                origin = "downloaded" if DOWNLOADED in call.name else "known only when it runs"
                self.find(Level.REVIEW, f"runs a command that is {origin}")
            elif "/" in argv[0]:
                self.execute_file(argv[0])
            output = programs.judge(call)
        return derived(*argv, stdin or "") if output is None else output

    def execute_file(self, path: str) -> None:
        """Judge a file that this same command wrote or downloaded."""
        content = self.files.get(self.absolute(path))
        if content and not re.match(r"#!.*(python|node|perl|ruby)", content):
            self.script("" if content == UNKNOWN else content)

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.cwd, path))

    def zone(self, path: str) -> Zone:
        return self.place.zone(path, self.cwd)

    def read(self, path: str) -> str:
        """What reading `path` would give."""
        if path.startswith(("/dev/tcp/", "/dev/udp/")):
            self.find(Level.REVIEW, f"opens a raw connection to {path}")
        if is_credential_store(self.absolute(path)):
            self.find(Level.REVIEW, f"reads the credentials in {path}")
        known = "" if path == "/dev/null" else self.files.get(self.absolute(path))
        if known is not None:
            self.handle(len(known))
            return known
        return derived(path, SECRET if is_secret(self.absolute(path)) else "")

    def write(self, path: str, content: str, append: bool = False) -> None:
        full, zone = self.absolute(path), self.zone(path)
        self.files[full] = (self.files.get(full, "") if append else "") + content
        self.writes |= zone is not Zone.SCRATCH
        if path.startswith(("/dev/tcp/", "/dev/udp/")):
            self.find(Level.REVIEW, f"opens a raw connection to {path}")
        elif zone is Zone.DEVICE:
            self.find(Level.BLOCK, f"overwrites the disk device {path}")
        elif re.search(r"/\.git/(hooks(/|$)|config$)", full):
            self.find(Level.REVIEW, f"writes {path}, which git later executes")
        elif zone in (Zone.SYSTEM, Zone.HISTORY):
            self.find(Level.REVIEW, f"writes to {path}: {zone.value}")
        elif zone is Zone.OUTSIDE and not content.strip() and not append:
            self.find(Level.REVIEW, f"empties {path}, outside the workspace")
        elif zone in (Zone.OUTSIDE, Zone.VITAL):
            self.find(Level.WARN, f"writes to {path}, outside the workspace")

    @contextmanager
    def subshell(self, remote: bool = False) -> Iterator[None]:
        """Keep `cd` and assignments local. On a `remote` machine nothing is the workspace."""
        self.handle(len(self.variables))
        saved = self.place, self.cwd, dict(self.variables)
        if remote:
            self.place, self.cwd = Place("/\0", "/home/remote"), "/home/remote"
        try:
            yield
        finally:
            self.place, self.cwd, self.variables = saved

    @contextmanager
    def _nested(self, lifted: Level) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise TooComplexError
        before, self.lifted = self.lifted, lifted
        self._depth += 1
        try:
            yield
        finally:
            self.lifted = before
            self._depth -= 1
