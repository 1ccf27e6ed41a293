"""`chimera memory`."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from chimera import cli, files
from chimera.contracts import Outcome
from chimera.errors import MissingError, UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_memory import _commands, _encoder, _matching, _safety, _statements, _upkeep
from chimera_memory._commands import Scope
from chimera_memory._facts import KINDS, Fact
from chimera_memory._learning import command as learned
from chimera_memory._memory import Memory, place_of

_EXPORT_VERSION = 1

app = _commands.group("Add, search and prune remembered facts, and review what was learned.")
app.add_typer(learned.app, name="learned")

Kind = Literal["fact", "note", "solution", "name", "preference", "project", "context"]


@app.command()
def add(
    fact: Annotated[str, typer.Argument(help="What to remember; `-` reads standard input.")],
    key: Annotated[
        str,
        typer.Option(
            help="What it is about. It replaces the fact with this key.", show_default=False
        ),
    ] = "",
    kind: Annotated[Kind, typer.Option(help="The last four make up the profile.")] = "fact",
    personal: Annotated[
        bool | None,
        typer.Option(
            "--personal/--project",
            help="Keep it for every folder, or this one. By default, facts about you follow you.",
            show_default=False,
        ),
    ] = None,
    scope: Scope = "",
    as_json: cli.Json = False,
) -> None:
    """Remember a fact, and report ADD, UPDATE or NOOP."""
    text = cli.piped_input() if fact == "-" else fact
    place = place_of(personal)
    _commands.run(lambda runtime: _commands.add(runtime, text, kind, key, place), as_json, scope)


@app.command(context_settings={"ignore_unknown_options": True})
def search(
    query: Annotated[str, typer.Argument(help="Any words. No character has a special meaning.")],
    limit: Annotated[
        int, typer.Option("--limit", "--k", min=1, max=1_000_000, help="The most to show.")
    ] = 10,
    scope: Scope = "",
    as_json: cli.Json = False,
) -> None:
    """Find facts by words and meaning, best first."""

    def work(runtime: Runtime) -> Outcome:
        found = _matching.search(Memory(runtime), query, limit)
        return _commands.listed(runtime, found, "No fact matches.")

    _commands.run(work, as_json, scope)


@app.command("list")
def list_facts(
    past: Annotated[bool, typer.Option("--all", help="Also replaced and pruned ones.")] = False,
    scope: Scope = "",
    as_json: cli.Json = False,
) -> None:
    """List the facts, oldest first."""

    def work(runtime: Runtime) -> Outcome:
        hint = "Nothing is remembered yet. Try: chimera memory add FACT"
        return _commands.listed(runtime, Memory(runtime).all(past=past), hint)

    _commands.run(work, as_json, scope)


@app.command()
def forget(
    which: Annotated[list[str], typer.Argument(help="Each a fact's number, or its whole text.")],
    scope: Scope = "",
    as_json: cli.Json = False,
) -> None:
    """Erase facts for good, with the older ones that they replaced."""

    def work(runtime: Runtime) -> Outcome:
        facts = Memory(runtime)
        return _commands.forgotten(facts.forget([_find(facts, name).id for name in which]))

    _commands.run(work, as_json, scope)


@app.command()
def restore(
    which: Annotated[str, typer.Argument(help="A number from `memory list --all`.")],
    scope: Scope = "",
    as_json: cli.Json = False,
) -> None:
    """Bring back a fact that was replaced or pruned."""

    def work(runtime: Runtime) -> Outcome:
        facts = Memory(runtime)
        return _commands.changed(facts.restore(_find(facts, which).id))

    _commands.run(work, as_json, scope)


@app.command()
def export(
    form: Annotated[
        Literal["json", "markdown"], typer.Option("--format", help="The form.")
    ] = "json",
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write to this file.")] = None,
    past: Annotated[bool, typer.Option("--all", help="Also replaced and pruned ones.")] = False,
    scope: Scope = "",
) -> None:
    """Write out the facts, with credentials masked."""

    def work(runtime: Runtime) -> Outcome:
        # A value may have become a configured secret since it was stored.
        facts = [
            Fact(**{**asdict(fact), "text": _safety.redact(runtime.settings, fact.text)})
            for fact in Memory(runtime).all(past=past)
        ]
        document = {"version": _EXPORT_VERSION, "facts": [asdict(fact) for fact in facts]}
        text = _json(document) if form == "json" else _markdown(facts)
        if out is None:
            return Outcome(True, text)
        files.write_atomic(out, f"{text}\n")
        return Outcome(True, f"Wrote {len(facts)} to {out}.")

    _commands.run(work, scope=scope)


@app.command()
def graph(
    entity: Annotated[
        str, typer.Option("--entity", "-e", help="Only triples that name it.", show_default=False)
    ] = "",
    scope: Scope = "",
    as_json: cli.Json = False,
) -> None:
    """Show the facts as (source, relation, target) triples."""

    def work(runtime: Runtime) -> Outcome:
        triples = Memory(runtime).graph(entity)
        if not triples:
            runtime.emit(Notice(f"No relation is known{entity and f' for {entity}'}."))
        rows = [(t.source, f"─{t.relation}→", t.target) for t in triples]
        return Outcome(True, cli.table(rows), data={"triples": [t._asdict() for t in triples]})

    _commands.run(work, as_json, scope)


@app.command()
def prune(
    keep: Annotated[int, typer.Option("--max", min=0, help="How many to keep, profile aside.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    scope: Scope = "",
    as_json: cli.Json = False,
) -> None:
    """Keep the most valuable facts, and show what goes."""

    def work(runtime: Runtime) -> Outcome:
        facts = Memory(runtime)
        going = _upkeep.surplus(facts, keep)
        if not dry_run:
            facts.prune([fact for _, fact in going])
        rows = [(f"#{fact.id}", f"value {value:.2f}", fact.text) for value, fact in going]
        done = f"Pruned {len(going)}. `chimera memory restore NUMBER` brings one back."
        summary = f"Would prune {len(going)}." if dry_run else done
        output = f"{cli.table(rows)}\n{summary}" if going else "Nothing to prune."
        pruned = [{**asdict(fact), "value": round(value, 3)} for value, fact in going]
        return Outcome(True, output, data={"pruned": pruned, "applied": not dry_run})

    _commands.run(work, as_json, scope)


@app.command()
def consolidate(scope: Scope = "", as_json: cli.Json = False) -> None:
    """Fold each fact into one that says the same and more."""
    from chimera_memory._capabilities import memory_consolidate

    def work(runtime: Runtime) -> Outcome:
        done = memory_consolidate(runtime)
        return Outcome(True, done.output or "Nothing to merge.", data=done.data)

    _commands.run(work, as_json, scope)


@app.command()
def index(scope: Scope = "", as_json: cli.Json = False) -> None:
    """Index new facts by meaning now, and not at the next search."""

    def work(runtime: Runtime) -> Outcome:
        stores = [store for store in Memory(runtime).stores() if store.vectors.count_waiting(1)]
        if not stores:
            return Outcome(True, "Nothing to index.", data={"indexed": 0})
        encoder = _encoder.load(runtime)
        if encoder is None:
            raise MissingError("Recall by meaning is off, or its model could not be loaded.")
        count = _matching.encode_all(runtime, encoder, stores)
        return Outcome(True, f"Indexed {count:,}.", data={"indexed": count})

    _commands.run(work, as_json, scope)


def _find(facts: Memory, name: str) -> Fact:
    if name.removeprefix("#").isdecimal() and len(name) < 20:
        return facts.get(int(name.removeprefix("#")))
    near = facts.with_words(name, 20)
    for fact in near:
        if _statements.fingerprint(fact.text) == _statements.fingerprint(name):
            return fact
    hint = f" The nearest is #{near[0].id} {cli.one_line(near[0].text)}" if near else ""
    raise UsageError(f"No fact reads “{cli.one_line(name)}”. Give its number.{hint}")


def _json(document: object) -> str:
    """Keep letters readable, and escape what a terminal would not be shown as it is."""
    text = json.dumps(document, ensure_ascii=False, indent=2)
    return text if cli.printable(text) == text else json.dumps(document, indent=2)


def _markdown(facts: list[Fact]) -> str:
    lines = ["# Memory"]
    for kind in KINDS:
        items = [
            f.text.replace("\n", "\n  ") + _commands.remarks(f) for f in facts if f.kind == kind
        ]
        if items:
            lines += ["", f"## {kind.capitalize()}", "", *(f"- {item}" for item in items)]
    return "\n".join(lines)
