"""`chimera memory learned`."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from chimera import cli, formats
from chimera.contracts import Outcome
from chimera.errors import UsageError, did_you_mean
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_memory import _commands, _safety
from chimera_memory._commands import Scope
from chimera_memory._learning import skills
from chimera_memory._learning.store import Item, Kind, Learned

_MAX_FIELD = 20_000

app = _commands.group("See, edit and retire the lessons, cards and skills of solves.", bare=True)

Name = Annotated[str, typer.Argument(help="A number from the list, or a skill's name.")]


@app.callback(invoke_without_command=True)
def _bare(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_items()


@app.command("list")
def list_items(
    kind: Annotated[Kind | None, typer.Option(help="Only this kind.")] = None,
    scope: Scope = "",
    as_json: cli.Json = False,
) -> None:
    """List what was learned, with its state and successes out of uses."""

    def work(runtime: Runtime) -> Outcome:
        items = Learned(runtime).all(kind)
        if not items:
            runtime.emit(Notice("Nothing is learned yet. Every `chimera solve` leaves a lesson."))
        rows = [
            (f"#{i.id}", i.kind, i.label, i.state, _figures(i), cli.one_line(i.task, 60))
            for i in items
        ]
        return Outcome(True, cli.table(rows), data={"items": [_data(runtime, i) for i in items]})

    _commands.run(work, as_json, scope)


@app.command()
def show(name: Name, scope: Scope = "", as_json: cli.Json = False) -> None:
    """Show one lesson, card or skill in full."""
    _commands.run(lambda runtime: _shown(runtime, name), as_json, scope)


@app.command()
def edit(
    name: Name,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=TEXT", help="Change a field without an editor."),
    ] = None,
    scope: Scope = "",
) -> None:
    """Change its text, in $VISUAL or $EDITOR unless --set is given."""

    def work(runtime: Runtime) -> Outcome:
        item = Learned(runtime).get(name)
        content = skills.read(runtime, item) if item.kind == "skill" else item.content
        if not content:
            raise UsageError(f"#{item.id} has no text to edit.")
        given = dict(map(_assignment, changes)) if changes else _in_editor(content)
        edited = {**content, **_checked(runtime, given, content)}
        if item.kind == "skill":
            skills.write(runtime, item, edited)
        else:
            Learned(runtime).save(replace(item, content=edited))
        return _shown(runtime, name)

    _commands.run(work, scope=scope)


@app.command()
def retire(name: Name, scope: Scope = "") -> None:
    """Stop using it. It is kept, and is not learned again."""

    def work(runtime: Runtime) -> Outcome:
        item = Learned(runtime).get(name)
        if not item.usable:
            return Outcome(True, f"#{item.id} is {item.state}, so it is already out of use.")
        skills.retire(runtime, item)
        return Outcome(True, f"Retired {item.kind} #{item.id}.")

    _commands.run(work, scope=scope)


@app.command()
def restore(name: Name, scope: Scope = "") -> None:
    """Put a retired one back on trial."""

    def work(runtime: Runtime) -> Outcome:
        item = Learned(runtime).get(name)
        if item.state != "retired":
            raise UsageError(f"#{item.id} is {item.state}. Only a retired one can be restored.")
        skills.restore(runtime, item)
        return Outcome(True, f"Restored {item.kind} #{item.id}.")

    _commands.run(work, scope=scope)


@app.command()
def forget(name: Name, scope: Scope = "") -> None:
    """Erase it for good, with a skill's folder."""

    def work(runtime: Runtime) -> Outcome:
        item = Learned(runtime).get(name)
        skills.forget(runtime, item)
        return Outcome(True, f"Forgot {item.kind} #{item.id}.")

    _commands.run(work, scope=scope)


def _figures(item: Item) -> str:
    return "" if item.kind == "lesson" else f"{item.successes}/{item.uses}"


def _data(runtime: Runtime, item: Item) -> dict[str, Any]:
    on_disk = skills.read(runtime, item) if item.kind == "skill" else {}
    place = {"folder": str(skills.folder(runtime, item))} if on_disk else {}
    return {**asdict(item), "content": {**item.content, **place, **on_disk}}


def _shown(runtime: Runtime, name: str) -> Outcome:
    item = Learned(runtime).get(name)
    data = _data(runtime, item)
    head = [f"#{item.id} {item.kind}", item.label, item.state, _figures(item), item.created]
    fields = {"task": item.task, **data["content"]}
    lines = (f"{key}: {text}".replace("\n", "\n  ") for key, text in fields.items())
    return Outcome(True, "\n".join([" · ".join(filter(None, head)), *lines]), data=data)


def _assignment(text: str) -> tuple[str, str]:
    field, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set takes FIELD=TEXT, not “{cli.one_line(text, 60)}”.")
    return field.strip().lower(), value


def _in_editor(content: Mapping[str, str]) -> Any:
    import yaml

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not (editor or sys.stdin.isatty()):
        raise UsageError(f"There is no editor. Use --set FIELD=TEXT with {', '.join(content)}.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "learned.yaml")
        text = yaml.safe_dump(dict(content), allow_unicode=True, sort_keys=False, default_style="|")
        path.write_text(text, encoding="utf-8")
        if subprocess.run([*shlex.split(editor or "vi"), str(path)]).returncode:
            raise UsageError("The editor failed, so nothing was changed.")
        return formats.parse_yaml(formats.read_text(path), "The edited text")


def _checked(runtime: Runtime, given: Any, content: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(given, dict):
        raise UsageError(f"Expected the fields {', '.join(content)}. Nothing was changed.")
    for field, text in given.items():
        if field not in content:
            hint = did_you_mean(str(field), content) or f" The fields are {', '.join(content)}."
            raise UsageError(f"There is no field {field}.{hint}")
        if not isinstance(text, str) or len(text) > _MAX_FIELD:
            raise UsageError(f"{field} must be text of at most {_MAX_FIELD:,} characters.")
    return {key: _safety.redact(runtime.settings, text).strip() for key, text in given.items()}
