"""`chimera profile`."""

from __future__ import annotations

from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError, did_you_mean
from chimera.runtime import Runtime
from chimera_memory import _commands, _statements
from chimera_memory._facts import PROFILE_KINDS
from chimera_memory._memory import Memory

app = _commands.group("Keep standing facts about you, which open every conversation.")


def kind_named(word: str) -> str:
    kind = word.strip().lower().rstrip(":").removesuffix("s")
    if kind not in PROFILE_KINDS:
        hint = did_you_mean(kind, PROFILE_KINDS)
        raise UsageError(f"The kind is one of {', '.join(PROFILE_KINDS)}, not “{word}”.{hint}")
    return kind


def shown(runtime: Runtime) -> Outcome:
    hint = "The profile is empty. Try: chimera profile set name NAME"
    return _commands.listed(runtime, Memory(runtime).profile(), hint)


@app.command()
def show(as_json: cli.Json = False) -> None:
    """Show the profile."""
    _commands.run(shown, as_json)


@app.command("set")
def set_fact(
    kind: Annotated[str, typer.Argument(help="name, preference, project or context.")],
    fact: Annotated[list[str], typer.Argument(help="The fact. A name replaces the one before.")],
    as_json: cli.Json = False,
) -> None:
    """Add a fact to the profile."""
    _commands.run(lambda runtime: _commands.add(runtime, " ".join(fact), kind_named(kind)), as_json)


@app.command()
def forget(
    which: Annotated[str, typer.Argument(help="A fact's number or text, or a kind.")],
    fact: Annotated[str, typer.Argument(help="After a kind: only this fact of it.")] = "",
    as_json: cli.Json = False,
) -> None:
    """Erase one fact of the profile, or all of one kind."""

    def work(runtime: Runtime) -> Outcome:
        facts = Memory(runtime)
        kind, name = kind_named(which) if fact else None, _statements.fingerprint(fact or which)
        found = [
            item.id
            for item in facts.profile()
            if kind in (None, item.kind)
            and name in (item.kind, str(item.id), f"#{item.id}", _statements.fingerprint(item.text))
        ]
        if not found:
            raise UsageError(f"The profile has no “{fact or which}”. See `chimera profile show`.")
        return _commands.forgotten(facts.forget(found))

    _commands.run(work, as_json)
