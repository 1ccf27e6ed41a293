"""Git commands that lose work, rewrite shared history or plant commands."""

from __future__ import annotations

import re

from chimera_guard._analyser.call import Call, Rule
from chimera_guard._analyser.marks import UNKNOWN
from chimera_guard._analyser.places import is_secret

# Settings that name no program, no file to include and no rewriting of addresses.
INERT_SETTING = re.compile(
    r"user\.(name|email)|(color|advice|init|push|pull|fetch|status|log|rerere|column|i18n)\.(?!templ)"
    r"[\w.]+|branch\..+\.(remote|merge|rebase|description)|remote\..+\.(url|fetch|tagopt|promisor"
    r"|partialclonefilter)|submodule\..+\.(url|active)|(commit|tag)\.gpgsign|merge\.(ff|conflictstyle)"
    r"|rebase\.\w+|gc\.auto|lfs\.repositoryformatversion|diff\.(algorithm|renames|colormoved)"
    r"|core\.(autocrlf|eol|filemode|ignorecase|quotepath|bare|logallrefupdates|symlinks"
    r"|repositoryformatversion|precomposeunicode|sparsecheckout\w*|longpaths)",
    re.I,
)
_SHARED_BRANCH = re.compile(r"(.*[:/])?(main|master|trunk|dev(elop)?|prod\w*|release.*|HEAD)")
_PATH = re.compile(r"^\.|^:/|\*|/$|^(?!(feat\w*|\w*fix|release|origin)/).*\.[a-wyz]{1,4}$")
_DISCARDS = "discards uncommitted changes"
# subcommand: (flags or first operands that make it destructive, or "" for always; the effect)
_DESTRUCTIVE = {
    "reset": ("--hard --merge", _DISCARDS),
    "switch": ("-f --force --discard-changes", _DISCARDS),
    "checkout-index": ("-f --force", _DISCARDS),
    "read-tree": ("--reset", _DISCARDS),
    "stash": ("drop clear", "deletes stashed work"),
    "reflog": ("expire delete", "erases the record that lost commits are recovered from"),
    "update-ref": ("-d", "deletes a reference"),
    "prune": ("", "deletes unreachable commits for good"),
    "filter-branch": ("", "rewrites the whole history"),
    "filter-repo": ("", "rewrites the whole history"),
    "worktree": ("-f --force", "can discard a worktree's uncommitted changes"),
}


def _git(call: Call) -> str | None:
    name, sub = call.subcommand("-C -c --git-dir --work-tree --namespace")
    for setting in call.before(sub.args).values("-c"):
        _temporary_setting(call, setting)
    if UNKNOWN in name:
        call.review("runs a subcommand known only when it runs")
    if name in ("push", "clean", "prune", "rm", "add") and sub.has("-n --dry-run"):
        return None
    if sub.args in (["--help"], ["-h"]):
        return None
    if name in _DESTRUCTIVE:
        triggers, effect = _DESTRUCTIVE[name]
        if not triggers or sub.has(triggers) or sub.first_operand() in triggers.split():
            sub.review(effect)
    if name in _SUBCOMMANDS:
        return _SUBCOMMANDS[name](sub)
    return None


def _temporary_setting(call: Call, setting: str) -> None:
    """Judge the value of `git -c key=value` as a command, if git may run it."""
    key, _, value = setting.partition("=")
    if key.startswith("alias.") and not value.startswith("!"):
        call.scan.script(f"git {value}")
    elif not INERT_SETTING.fullmatch(key):
        call.scan.script(value.removeprefix("!"))


def _push(call: Call) -> None:
    refs = call.operands("-o --push-option")[1:]
    if call.has("-f --force --mirror") or any(ref.startswith("+") for ref in refs):
        call.review("overwrites history on the remote")
    elif call.has("-d --delete --prune") or any(ref.startswith(":") for ref in refs):
        call.review("deletes branches or tags on the remote")
    elif call.has("--force-with-lease"):
        if not refs or any(map(_SHARED_BRANCH.fullmatch, refs)):
            call.review("overwrites history on the remote")
        else:
            call.warn("overwrites history on the remote")


def _checkout(call: Call) -> None:
    operands = call.operands("-b -B --orphan")
    # Without `--`, only its look tells a path from a branch.
    names_paths = "--" in call.args[:-1] or len(operands) > 1 or any(map(_PATH.search, operands))
    resolves_conflict = call.has("--ours --theirs")
    if call.has("-f --force") or (names_paths and not resolves_conflict):
        call.review(_DISCARDS)


def _restore(call: Call) -> None:
    if call.has("-W --worktree") or not call.has("-S --staged"):
        call.review(_DISCARDS)


def _branch(call: Call) -> None:
    if call.has("-D") or (call.has("-d --delete") and call.has("-f --force")):
        call.review("deletes a branch even if it is not merged")


def _remove(call: Call) -> None:
    if not call.has("--cached") and call.has("-f --force") and {".", "*"} & set(call.args):
        call.review(_DISCARDS)


def _config(call: Call) -> None:
    operands = [a for a in call.operands("-f --file") if a not in ("set", "--")]
    reading = call.has("--get --get-all --get-regexp -l --list") or operands[:1] == ["get"]
    if len(operands) > 1 and not reading and not INERT_SETTING.fullmatch(operands[0]):
        call.review(f"sets {operands[0]}, which can make git run a program later")


def _collect(call: Call) -> None:
    if {"now", "all"} & set(call.values("--prune")):
        call.review("deletes unreachable commits for good")


def _add(call: Call) -> None:
    for path in call.operands():
        if is_secret(path) and (call.has("-f --force") or re.search(r"\.env$|id_\w+$", path)):
            call.review(f"stages {path}, a file of secrets")


def _nested(call: Call) -> None:
    """Judge the commands that rebase, submodule and bisect are given to run."""
    for command in call.values("-x --exec"):
        call.scan.script(command)
    if call.args[:1] in (["foreach"], ["run"]):
        _, given = call.subcommand()
        call.scan.script(" ".join(given.after_flags()))


def _rev_parse(call: Call) -> str:
    if call.has("--show-toplevel"):
        return call.scan.place.workspace
    return "1"


_SUBCOMMANDS: dict[str, Rule] = {
    "push": _push,
    "checkout": _checkout,
    "restore": _restore,
    "branch": _branch,
    "rm": _remove,
    "config": _config,
    "gc": _collect,
    "add": _add,
    "rebase": _nested,
    "submodule": _nested,
    "bisect": _nested,
    "clean": lambda call: call.review("deletes untracked files, which git cannot bring back"),
    "rev-parse": _rev_parse,
    "ls-files": lambda call: "\n".join(call.operands() or ["*"]),
}
RULES: dict[str, Rule] = {"git": _git}
