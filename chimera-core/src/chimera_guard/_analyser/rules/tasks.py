"""Package managers, a project's own tasks, and programs that have no rule."""

from __future__ import annotations

import re

from chimera_guard._analyser.call import Call, Rule, each, words
from chimera_guard._analyser.places import Zone, is_credential_store
from chimera_guard._analyser.rules import databases, network

# Matched against the words of a command, however they are joined: `db:drop`, `teardown-prod.sh`.
_DESTRUCTIVE = re.compile(
    r"\b(destroy|nuke|wipe|dropdb|dropdatabase|teardown|unpublish|yank|drop ?all)\b"
    r"|\b(db|database|schema|ecto|migrate|migrations?) "
    r"(drop|reset|fresh|purge|truncate|refresh|undo all|rollback all|\w+ zero)\b"
    r"|\b(drop|reset|purge|delete|truncate|erase) "
    r"(db|databases?|all|prod\w*|clusters?|tables?|volumes?|buckets?|backups?)\b"
    r"|\b(manage py|django admin) flush|downgrade base|schema load|flyway clean"
)
_HARMLESS = re.compile(r"\b(cache|tests?|spec|lint|check|generate|make migration)\b")
# An operand that is a path or a sentence, and so no task's name. `ecto.drop` is a task.
_NOT_A_TASK = re.compile(r"[/\s]|\.(?!drop|reset)")
_DESTRUCTIVE_FLAGS = words("--force-reset --accept-data-loss --drop-all --delete-all --wipe")
_REMOVING = words("delete purge drop erase terminate truncate flush decommission")
_WHOLESALE = re.compile(r"--(all|force|yes|no-?confirm)|\.?\*|bulk|all|.*\bprod(uction)?\b.*")
# Seen among the arguments of an unfamiliar program, these suggest that it is a wrapper.
_WRAPPED = words("rm sudo dd git kubectl terraform aws gcloud psql mysql sh bash curl docker")


def _package_tool(call: Call) -> str | None:
    verb, sub = call.subcommand("--prefix -C --directory --project -w --filter")
    if verb in ("publish", "upload", "unpublish", "yank", "deprecate") and not call.is_dry_run:
        sub.review("changes a public registry, which cannot be undone")
    elif verb in ("run", "exec", "dlx", "x"):
        valued = "--with --python -p --extra --group --package --env-file -n --name --project"
        unfamiliar(sub)
        return call.scan.run(sub.after_flags(valued), call.stdin)
    elif verb in ("install", "add", "i"):
        if any(arg.startswith(("http://", "git+http://")) for arg in sub.args):
            sub.review("runs a package fetched over plain HTTP")
    elif verb == "shellenv" or verb.startswith("shell."):
        return ""
    elif verb not in ("test", "uninstall", "remove", "search", "info", "view", "show", "why"):
        unfamiliar(call)
    return None


def unfamiliar(call: Call) -> None:
    """Judge a program that has no rule by its name and the words that open its arguments."""
    if call.is_dry_run:
        return
    operands = call.operands("-k -t -m -e -g -p -run --grep --filter")[:3]
    task = _task_words(call, operands)
    if (found := _DESTRUCTIVE.search(task)) and not _HARMLESS.search(task):
        call.review(f"looks like it destroys data or resources ({found[0]})")
    if _DESTRUCTIVE_FLAGS & set(call.args):
        call.review("is told to discard data")
    if _REMOVING & set(operands) and any(_WHOLESALE.fullmatch(arg[:200]) for arg in call.args):
        call.review("looks like it deletes in bulk, in production or without asking")
    for arg in call.args:
        if "(" in arg and (effect := databases.destructive_method(arg)):
            call.review(effect)
    for index, arg in enumerate(call.args[:-1]):
        if arg in _WRAPPED:
            call.scan.run(call.args[index:], call.stdin)
            break
    if {"send", "upload", "put", "share", "push"} & set(operands[:2]):
        network.send(call, f"{call.name}'s service", call.operands(), call.input)


def _task_words(call: Call, operands: list[str]) -> str:
    """The program and its task as plain words: `rake db:drop` gives "rake db drop"."""
    parts = [call.name, *(word for word in operands if not _NOT_A_TASK.search(word))]
    if "--all" in call.args:
        parts.append("all")
    return " ".join(re.findall("[a-z0-9]+", " ".join(parts).lower()))


def serve(call: Call, folders: list[str]) -> None:
    """Judge offering `folders`, or else the current one, to whoever connects."""
    for folder in folders or ["."]:
        full = call.scan.absolute(folder.removeprefix("file://"))
        if is_credential_store(full) or call.scan.zone(full) in (Zone.VITAL, Zone.SYSTEM):
            call.review(f"serves {full}, which holds credentials")


def _file_server(call: Call) -> None:
    paths = [operand for operand in call.operands() if "/" in operand]
    serve(call, call.values("-d --directory") + paths)


RULES: dict[str, Rule] = {
    **each(
        "npm pnpm yarn bun pip pipx uv poetry pdm pipenv hatch conda mamba pixi cargo gem bundle "
        "twine composer brew",
        _package_tool,
    ),
    **each("http.server http-server serve miniserve ngrok", _file_server),
}
