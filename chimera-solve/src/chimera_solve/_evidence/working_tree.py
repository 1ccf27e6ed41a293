"""Judging work that is already in the working tree, by replaying it in a throwaway copy."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import blocking
from chimera.contracts import Outcome
from chimera.errors import MissingError, UsageError
from chimera.events import Notice, Progress
from chimera.text import with_folder_moved
from chimera_solve._evidence.byproducts import edited_dependencies, is_dependency
from chimera_solve._evidence.judging import judge, take_baseline
from chimera_solve._evidence.records import Check, Verdict
from chimera_solve._evidence.texts import few, mentions, read_text
from chimera_solve._finding_check import find_check
from chimera_solve._journals import snapshots_of

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_HEADLINES = {
    "verified": "Verified: `{check}` passes, because of the change since {base}.",
    "unverified": "Unverified: `{check}` passes, but shows nothing new since {base}.",
    "suspect": "Suspect: {reason}.",
    "failed": "Failed: {reason}.",
}


async def verify_tree(runtime: Runtime, check: Check, base: str, *, strict: bool) -> Outcome:
    """The verdict on everything that differs from the commit `base`, committed or not."""
    commit = await blocking.in_thread(partial(_commit, runtime.workspace, base))
    if check.command == "auto":
        found = find_check(runtime.workspace, runtime.settings.environ.get("PATH", os.defpath))
        runtime.emit(Notice(f"The check is `{found.command}`, from {found.source}."))
        check = replace(check, command=found.command, by_owner=False)
    paths = await blocking.in_thread(partial(_changed, runtime.workspace, commit))
    hidden = await blocking.in_thread(partial(_newly_needed, runtime.workspace, commit, paths))
    verdict = await _replay(runtime, check, commit, [*paths, *hidden])
    verdict = await blocking.in_thread(
        partial(_with_dependencies, runtime.workspace, commit, verdict)
    )
    shown = runtime.settings.redact(check.command)
    headline = _HEADLINES[verdict.status].format(check=shown, base=base, reason=verdict.reason)
    summary = "\n  ".join([headline, *verdict.lines])
    data = {
        "status": verdict.status,
        "evidence": {**verdict.evidence, "check": shown, "lines": list(verdict.lines)},
        "summary": summary,
        "verified": verdict.keeps,
        "verify": shown,
        "base": commit,
        "changed": paths,
        "changed_checks": list(verdict.changed_checks),
        "check_output": verdict.output,
    }
    output = summary
    if verdict.status == "failed":
        output = "\n".join([*verdict.output.splitlines()[-30:], summary])
    if not verdict.keeps:
        return Outcome(
            False, output, reason=f"The work is not accepted: {verdict.status}.", data=data
        )
    if strict and verdict.status != "verified":
        reason = f"The work is {verdict.status}, and --strict asks for verified."
        return Outcome(False, output, reason=reason, data=data)
    return Outcome(True, output, data=data)


async def _replay(runtime: Runtime, check: Check, commit: str, paths: list[str]) -> Verdict:
    workspace = runtime.workspace
    with ExitStack() as stack:
        runtime.emit(Progress("Copying the workspace"))
        isolate = partial(stack.enter_context, snapshots_of(runtime).isolate())
        copy = await blocking.in_thread(isolate, grace=None)
        inside = copy.view(runtime)
        # A check that spells out the workspace's path must still test the copy.
        check = replace(check, command=with_folder_moved(check.command, workspace, copy.path))
        await blocking.in_thread(partial(_check_out, workspace, commit, paths, copy.path))
        snapshots = snapshots_of(inside)
        first, work = snapshots.begin("the check at the base"), snapshots.begin("the work")
        stack.callback(snapshots.delete, first.id, work.id)
        runtime.emit(Progress(f"Running {check.command} at {commit[:10]}"))
        baseline = await take_baseline(inside, check, first)

        def apply_work() -> None:
            with work.step([Path(path) for path in paths]):
                _mirror(workspace, copy.path, paths)

        await blocking.in_thread(apply_work, grace=None)
        verdict = await judge(inside, baseline, work)
        return replace(verdict, output=verdict.output.replace(str(copy.path), str(workspace)))


def _with_dependencies(workspace: Path, commit: str, verdict: Verdict) -> Verdict:
    """An edited package is there at the base too, so it makes a check seem to pass already."""
    since = float(_git(workspace, "show", "-s", "--format=%ct", commit))
    edited = edited_dependencies(workspace, since)
    if not edited or not verdict.keeps:
        return verdict
    reason = f"the check ran with edits to {few(edited)}, which a commit would not carry"
    if verdict.status == "verified":
        return replace(verdict, lines=[*verdict.lines, f"Beware: {reason}."])
    reason += ". Reinstall the package, and change the project's own source"
    evidence = {**verdict.evidence, "suspicion": reason}
    return replace(verdict, status="suspect", reason=reason, evidence=evidence)


def _commit(workspace: Path, base: str) -> str:
    try:
        _git(workspace, "rev-parse", "--git-dir")
    except UsageError:
        raise UsageError(f"{workspace} is in no git repository, so it has no {base}.") from None
    try:
        named = _git(workspace, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
    except UsageError:
        raise UsageError(
            f"--base {base} names no commit. In a shallow clone, fetch it first."
        ) from None
    # What `base` has gained since the branch left it is no part of the work.
    with suppress(UsageError):
        named = _git(workspace, "merge-base", named.strip(), "HEAD")
    return named.strip()


def _changed(workspace: Path, commit: str) -> list[str]:
    """What a commit of everything would change, in paths from the workspace."""
    tracked = _git(workspace, "diff", "--name-only", "--no-renames", "--relative", "-z", commit)
    new = _git(workspace, "ls-files", "--others", "--exclude-standard", "-z")
    # The copy links to installed dependencies, so a write there would reach the original.
    paths = {path for path in (tracked + new).split("\0") if path and not path.endswith("/")}
    return sorted(path for path in paths if not is_dependency(path))


def _newly_needed(workspace: Path, commit: str, paths: list[str]) -> list[str]:
    """The ignored files that the changed files name, and that nothing named at `commit`.

    Git cannot say when an ignored file came. These came with the work, and are judged as its part.
    """
    listed = _git(workspace, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    files = [path for path in listed.split("\0") if (workspace / path).is_file()]
    changed = "\n".join(read_text(workspace / path) for path in paths)
    found = []
    for path in files:
        name = Path(path).stem
        if is_dependency(path) or not mentions(changed, name):
            continue
        try:
            _git(workspace, "grep", "-qwF", "-e", name, commit, "--", ":!*.gitignore")
        except UsageError:  # grep fails when it finds nothing.
            found.append(path)
    return found


def _check_out(workspace: Path, commit: str, paths: list[str], target: Path) -> None:
    """Make `paths` in `target` as they are in `commit`, through an index of our own."""
    prefix = _git(workspace, "rev-parse", "--show-prefix").rstrip("\n")
    with tempfile.TemporaryDirectory() as folder:
        git = partial(_git, workspace, index=f"{folder}/index")
        git("read-tree", commit)
        known = set(git("ls-files", "-z").split("\0"))
        wanted = "\0".join(path for path in paths if path in known)
        git("checkout-index", f"--prefix={folder}/tree/", "-z", "--stdin", given=wanted)
        _mirror(Path(folder, "tree", prefix), target, paths)


def _mirror(source: Path, target: Path, paths: list[str]) -> None:
    """Make `paths` in `target` what they are in `source`, with new times so that builds notice."""
    for path in paths:
        file = target / path
        if _lies_in(target, file) and (file.is_symlink() or file.is_file()):
            file.unlink()
            while file.parent != target and not any(file.parent.iterdir()):
                file = file.parent
                file.rmdir()
    for path in paths:
        old, new = source / path, target / path
        if _lies_in(target, new) and (old.is_symlink() or old.is_file()) and not new.exists():
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(old, new, follow_symlinks=False)


def _lies_in(root: Path, file: Path) -> bool:
    return file.parent.resolve().is_relative_to(root)


def _git(workspace: Path, *arguments: str, index: str = "", given: str = "") -> str:
    env = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}
    if index:
        env["GIT_INDEX_FILE"] = index
    # Neither setting may let git write in the repository.
    command = [
        "git",
        "-c",
        "diff.autoRefreshIndex=false",
        "-c",
        "core.splitIndex=false",
        *arguments,
    ]
    try:
        done = subprocess.run(
            command, cwd=workspace, env=env, input=os.fsencode(given), capture_output=True
        )
    except FileNotFoundError:
        raise MissingError("verify needs git, which is not on the PATH.") from None
    if done.returncode:
        raise UsageError(f"git {arguments[0]} failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)
