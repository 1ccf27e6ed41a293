"""What the commands share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Annotated

import typer

from chimera import blocking, cli
from chimera.contracts import Outcome
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_memory import _safety
from chimera_memory._facts import Change, Fact
from chimera_memory._memory import Memory, Place

Scope = Annotated[
    str,
    typer.Option(help="A gateway chat's memory, in place of your own.", show_default=False),
]


def group(summary: str, *, bare: bool = False) -> typer.Typer:
    """Return a group of subcommands. A `bare` one does something without any."""
    return typer.Typer(help=summary, no_args_is_help=not bare, rich_markup_mode=None)


def run(work: Callable[[Runtime], Outcome], as_json: bool = False, scope: str = "") -> None:
    """Run a command that calls no model."""

    async def main(runtime: Runtime) -> Outcome:
        return await blocking.in_thread(lambda: work(runtime.derive(scope=scope or None)))

    cli.execute(main, as_json=as_json)


def add(
    runtime: Runtime, text: str, kind: str, key: str = "", place: Place | None = None
) -> Outcome:
    """Store what the user typed, and warn of what they might not expect."""
    change = Memory(runtime).add(text, kind=kind, key=key, place=place)
    if _safety.redact(runtime.settings, text) != text:
        runtime.emit(Notice("A credential in it was masked: memory holds no secrets.", "warning"))
    if _safety.is_injection(text):
        warning = "It reads as an attempt to override instructions, so it will never be recalled."
        runtime.emit(Notice(warning, "warning"))
    return changed(change)


def changed(change: Change) -> Outcome:
    return Outcome(True, str(change), data=asdict(change))


def listed(runtime: Runtime, facts: Sequence[Fact], otherwise: str) -> Outcome:
    if not facts:
        runtime.emit(Notice(otherwise))
    rows = [(f"#{fact.id}", fact.kind, fact.text + remarks(fact)) for fact in facts]
    return Outcome(True, cli.table(rows), data={"facts": [asdict(fact) for fact in facts]})


def forgotten(facts: Sequence[Fact]) -> Outcome:
    output = "\n".join(f"Forgot #{fact.id} {cli.one_line(fact.text)}" for fact in facts)
    return Outcome(True, output, data={"forgotten": [fact.id for fact in facts]})


def remarks(fact: Fact) -> str:
    notes = [
        fact.state == "replaced" and f"replaced by #{fact.replaced_by}",
        fact.state == "pruned" and "pruned",
        fact.personal and fact.kind == "fact" and "personal",
        not fact.trusted and "untrusted",
        _safety.is_injection(fact.text) and "never recalled",
    ]
    return "".join(f"  [{note}]" for note in notes if note)
