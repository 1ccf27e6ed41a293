"""A failed attempt, a person at work beside it, and a kill at any point: one story per seed.

    python tests/support/interleaving.py MECHANISM FIRST_SEED COUNT

It is a program of its own so that it can fork an agent to kill. Every line that anyone writes is
unique, and begins with P for the person or A for the agent, so each can be traced.
"""

import fcntl
import itertools
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from chimera import shell
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.snapshots import Snapshots
from chimera_tools_builtin._sandboxes.landlock import Landlock
from commands_beside import MECHANISMS, PAUSE, signals_in
from snapshot_trees import repository, write

FILES = ["a", "b", "c", "d/e", "d/f", "g/h", "new", "d/new"]
IDENTITY = {
    f"GIT_{role}_{part}": "test@example.invalid"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}
COMMANDS = [
    *["echo {line} >> {one}", "echo {line} > {one}", "sed -i '$a {line}' {one}", "rm {one}"],
    *["mv {one} {two}", "cp {one} {two}", "chmod +x {one}", "mv d moved", "rm -r g"],
    *["git commit -qam {line}", "git add -A", "git stash -q", "git checkout -qb {line}"],
]
TOOL, REVERT = "tool", "revert"


class Story:
    def __init__(self, mechanism, seed, folder):
        self.chance = random.Random(seed)
        self.watched = mechanism != "comparison"
        self.root, self.signals = folder / "project", folder / "signals"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "CHIMERA_HOME": str(folder / "home"),
            **IDENTITY,
            **MECHANISMS[mechanism],
            **signals_in(self.signals),
        }
        self.numbers = itertools.count()
        self.told = []
        self.touched = set()
        self.seen = set()
        self.used_git = False
        repository(self.root, {name: self.line("P") + "\n" for name in FILES[:6]})
        self.committed = self.lines("P")
        for name in FILES[1:6]:
            write(self.root, {name: (self.root / name).read_text() + self.line("P") + "\n"})

    def line(self, author):
        return f"{author}{next(self.numbers)}"

    def git(self, *arguments):
        command = ["git", *arguments]
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True)
        return done.stdout.strip()

    def texts(self):
        files = (p for p in self.root.rglob("*") if p.is_file() and ".git" not in p.parts)
        return {p.relative_to(self.root).as_posix(): p.read_text() for p in files}

    def lines(self, author):
        return {w for text in self.texts().values() for w in text.split() if w.startswith(author)}

    def commits(self):
        """The messages of the person's commits and stash entries that a ref still leads to."""
        listing = self.git("log", "--all", "--format=%s") + "\n"
        listing += self.git("stash", "list", "--format=%gs")
        return {line for line in listing.splitlines() if line.startswith("P")}

    def refs(self):
        # The agent's stash stays if it holds work that cannot go back into a file.
        return self.git("for-each-ref", "refs/heads", "refs/tags")

    def plan(self):
        steps = []
        for _ in range(self.chance.randint(1, 3)):
            if self.chance.random() < 0.2:
                steps.append((TOOL, self.chance.choice(FILES[:3]), self.line("A")))
                continue
            parts = [PAUSE]
            for template in self.chance.choices(COMMANDS, k=self.chance.randint(1, 4)):
                one, two = self.chance.sample(FILES, 2)
                parts.append(template.format(one=one, two=two, line=self.line("A")))
            self.chance.shuffle(parts)
            steps.append("; ".join(parts))
        return steps

    def agent(self, steps, last_event):
        """Make the attempt and revert it, or die at one of the interpreter's audit events."""
        os.chdir(self.root)
        runtime = Runtime(Settings(self.env))
        snapshots, events = Snapshots.of(runtime), itertools.count()

        def strike(event, _):
            if event.startswith(("open", "os.", "subprocess.")) and next(events) == last_event:
                os.kill(os.getpid(), 9)

        with snapshots.lock():
            journal = snapshots.attempt("attempt")
            shell.watch_problem(runtime)
            sys.addaudithook(strike)
            for step in steps:
                if step[0] == TOOL:
                    with journal.step([self.root / step[1]]):
                        write(self.root, {".draft": step[2] + "\n"})
                        (self.root / ".draft").replace(self.root / step[1])
                    continue
                with journal.commands():
                    command = shlex.join(["flock", str(self.signals), "bash", "-c", step])
                    shell.run(runtime, command, timeout=60)
            (self.signals / "paused").write_text(REVERT)
            with open(self.signals / "resume") as pipe:
                pipe.readline()
            journal.revert()
            snapshots.settle(journal)

    def person(self, *, only_adding=False):
        verbs = ["append", "bring", "commit", "branch", "stash"]
        if not only_adding:
            verbs += ["append", "save", "save", "move", "delete"]
        self.seen.update(self.texts().values())
        verb, line = self.chance.choice(verbs), self.line("P")
        one, two = self.chance.sample(FILES, 2)
        self.told.append(f"person: {verb} {one} {two} {line}")
        if verb in ("commit", "branch", "stash"):
            self.used_git = True
        else:
            self.touched |= {"move": {one, two}, "bring": {f"{line}/only"}}.get(verb, {one})
        with suppress(FileNotFoundError):
            if verb == "append":
                with open(self.root / one, "a") as file:
                    file.write(line + "\n")
            elif verb == "save":  # As editors do.
                write(self.root.parent, {"draft": line + "\n"})
                (self.root.parent / "draft").replace(self.root / one)
            elif verb == "bring":
                write(self.root.parent, {f"{line}/only": line + "\n"})
                (self.root.parent / line).rename(self.root / line)
            elif verb == "move":
                (self.root / one).rename(self.root / two)
            elif verb == "delete":
                (self.root / one).unlink()
            elif verb == "commit":
                self.git("commit", "--allow-empty", "-am", line)
            elif verb == "branch":
                self.git("branch", line, self.git("commit-tree", "-m", line, "HEAD^{tree}"))
            else:
                self.git("stash", "store", "-m", line, self.git("stash", "create"))

    def live(self):
        """Run the agent beside the person. Return whether it was killed, and what must survive."""
        steps = self.plan()
        last_event = self.chance.choice(
            [-1, self.chance.randrange(150), self.chance.randrange(900)]
        )
        self.told += [f"agent: {steps}", f"kill at event {last_event}"]
        child = os.fork()
        if not child:
            try:
                self.agent(steps, last_event)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        theirs, paused = None, self.signals / "paused"
        resume = os.open(self.signals / "resume", os.O_RDWR)
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            time.sleep(0.005)
            if not paused.exists() or not (reason := paused.read_text()):
                continue
            paused.unlink()
            self.told.append(f"pause {reason.strip()}")
            for _ in range(self.chance.randint(0, 2)):
                self.person()
            if reason == REVERT:
                theirs = self.lines("P") | self.commits()
            if self.chance.random() < 0.1:
                os.kill(child, 9)
            else:
                os.write(resume, b"\n")
        os.close(resume)
        self.await_last_command()
        code = os.waitstatus_to_exitcode(ended[1])
        assert code in (0, -9), "the agent failed"
        return code == -9, theirs or self.lines("P") | self.commits()

    def await_last_command(self):
        time.sleep(0.05)
        folder = os.open(self.signals, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        os.close(folder)

    def check(self):
        start, refs = self.texts(), self.refs()
        self.seen.update(start.values())
        killed, theirs = self.live()
        snapshots = Snapshots(self.root, self.root.parent / "home")
        if killed:
            self.told.append("killed")
            self.person(only_adding=True)
            theirs |= self.lines("P") | self.commits()
            snapshots.recover()
        lost = theirs - self.lines("P") - self.commits() - self.committed
        assert not lost, f"the person lost {lost}"

        journal, end = snapshots.journals()[0], self.texts()
        listed = set(journal.standing)
        if not killed and self.watched:
            assert self.touched or self.used_git or not listed, f"unsure of {listed} for no reason"
            assert self.used_git or self.refs() == refs, "a ref of the agent's remains"
        remaining = {path for path in {*start, *end} if start.get(path) != end.get(path)}
        # A file also stays if it holds what can no longer go back to where it was moved from.
        moved = {path for path in remaining if self.touched and end.get(path) in self.seen}
        if self.watched and not killed:
            listed = set()
        unexplained = remaining - self.touched - moved - listed - {".draft"}
        assert not unexplained, f"the attempt's work remains in {unexplained}"


def main(mechanism, first, count):
    if mechanism == "landlock alone":
        Landlock.has_namespaces = lambda self: False
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            os.environ |= {"XDG_STATE_HOME": str(folder / "state"), "TMPDIR": name}
            tempfile.tempdir = name
            story = Story(mechanism, seed, folder)
            try:
                story.check()
            except AssertionError as error:
                sys.exit("\n".join([f"seed {seed}: {error}", *story.told]))
            finally:
                tempfile.tempdir = str(folder.parent)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
