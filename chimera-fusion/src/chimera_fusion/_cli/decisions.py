"""`chimera decisions`."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from chimera import blocking, cli
from chimera.contracts import Outcome
from chimera.decisions import DecisionBackend, Query
from chimera.errors import ChimeraError, MissingError, UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera_fusion import _settings
from chimera_fusion._cli.decide import Backend, DecisionModel
from chimera_fusion._decisions import calibration
from chimera_fusion._decisions.asking import Answer, Choice
from chimera_fusion._decisions.batch import ask_all
from chimera_fusion._decisions.questions import Question, Text, read_lines
from chimera_fusion._verified import verifier

app = typer.Typer(help="Choose and calibrate the decision backend.", no_args_is_help=True)

_USES = ("yes_no", "choice", "score", verifier.USE)


class _Support(BaseModel):
    """An answer, labelled by whether its passage supports it."""

    model_config = ConfigDict(extra="forbid")

    passage: str = Field(min_length=1)
    question: str
    answer: Text
    label: Annotated[
        Literal["yes", "no"],
        BeforeValidator(lambda v: {"true": "yes", "false": "no"}.get(t := str(v).lower(), t)),
    ]
    id: str | int | None = None

    @property
    def query(self) -> Query:
        return verifier.support_query(self.question, self.answer, [self.passage])


@app.command()
def models(as_json: cli.Json = False) -> None:
    """List each backend's models. `*` marks the active one."""

    async def main(runtime: Runtime) -> Outcome:
        active = Choice.active(runtime)
        runtime.one(DecisionBackend, active.backend)
        backends = runtime.all(DecisionBackend).values()
        groups = await asyncio.gather(*(_listing(runtime, b, active) for b in backends))
        entries = [entry for group in groups for entry in group]
        rows = [
            ["*" if e["active"] else " ", e["backend"], e["model"] or "-", e["note"]]
            for e in entries
        ]
        return Outcome(True, cli.table(rows), data={"models": entries})

    cli.execute(main, as_json=as_json)


async def _listing(
    runtime: Runtime, backend: DecisionBackend, active: Choice
) -> list[dict[str, Any]]:
    default, problem, listed = "", "", []
    try:
        listed = list(await backend.models(runtime))
        default = await backend.default_model(runtime) or ""
    except ChimeraError as error:
        problem = str(error).partition("\n")[0].removesuffix(" Use one of:")
    current = (active.model or default) if backend.name == active.backend else None
    names = dict.fromkeys([*filter(None, [current, default]), *listed]) or {"": None}
    if current == "":
        names = {"": None, **names}
    entries = []
    for name in names:
        refused = backend.refusal(name) if name else ""
        fitted = [use for use in _USES if calibration.load(runtime, backend.name, name, use)]
        note = _note(refused, fitted, listed=name in listed) if name else problem
        entry = {"backend": backend.name, "model": name, "active": name == current}
        entries.append({**entry, "refused": refused, "calibrated": fitted, "note": note})
    return entries


def _note(refused: str, fitted: list[str], *, listed: bool) -> str:
    if refused:
        return f"refused: {refused}"
    scale = f"calibrated for {', '.join(fitted)}" if fitted else "raw"
    return scale if listed else f"{scale}; not listed by the backend just now"


@app.command()
def use(
    backend: Annotated[str, typer.Argument(help="A backend, or `default` to choose none.")],
    model: Annotated[str, typer.Argument(help="Its model; by default, its own.")] = "",
    as_json: cli.Json = False,
) -> None:
    """Choose the backend, in your own `.env`. A chosen backend has no fallback."""

    async def main(runtime: Runtime) -> Outcome:
        chosen = None if backend == "default" else backend
        if chosen:
            Choice(chosen, model).require(runtime)
        elif model:
            raise UsageError("`default` takes no model. Name a backend.")
        for setting, value in ((_settings.BACKEND, chosen), (_settings.DECISION_MODEL, model)):
            path = runtime.settings.save(setting.name, value or None)
            if runtime.settings[setting] != (value or ""):
                origin = runtime.settings.origin(setting) or "environment"
                runtime.emit(Notice(f"{setting.name} ({origin}) overrides this choice.", "warning"))
        named = " with ".join(filter(None, [chosen or "the default backend", model]))
        data = {"backend": chosen, "model": model or None, "file": str(path)}
        return Outcome(True, f"Decisions now use {named} (saved in {path}).", data=data)

    cli.execute(main, as_json=as_json)


@app.command()
def calibrate(
    file: Annotated[Path, typer.Argument(help="JSON Lines of questions, each with its `label`.")],
    support: Annotated[
        bool,
        typer.Option(
            "--support",
            help="Fit the map of verified answers, from `passage`, `question`, `answer`, `label`.",
        ),
    ] = False,
    backend: Backend = "",
    model: DecisionModel = "",
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Fit a calibration map from labelled answers."""
    shape: type[_Support | Question] = _Support if support else Question
    lines = read_lines(file, shape)
    groups: defaultdict[str, list[tuple[Query, str]]] = defaultdict(list)
    for number, line in enumerate(lines, 1):
        if not line.label:
            raise UsageError(f"{file}: question {number} has no label. Give its right answer.")
        groups[verifier.USE if support else line.query.kind].append((line.query, line.label))
    for name, examples in groups.items():
        if len(examples) < calibration.LEAST_EXAMPLES or len({label for _, label in examples}) < 2:
            raise UsageError(
                f"{file} has {len(examples)} {name} questions. A map needs at least "
                f"{calibration.LEAST_EXAMPLES}, and more than one label among them."
            )

    async def main(runtime: Runtime) -> Outcome:
        if not runtime.settings.home_trusted:
            raise MissingError("This home came with the repository. Run `chimera trust` first.")
        choice = Choice.active(runtime, backend, model)
        maps = [await _fit(runtime, choice, name, group) for name, group in groups.items()]
        return Outcome(True, "\n".join(map(_described, maps)), data={"maps": maps})

    cli.execute(main, max_usd=max_usd, as_json=as_json)


async def _fit(
    runtime: Runtime, choice: Choice, name: str, group: list[tuple[Query, str]]
) -> dict[str, Any]:
    results = await ask_all(runtime, choice, [query for query, _ in group], raw=True)
    answered = [
        (r, label) for r, (_, label) in zip(results, group, strict=True) if isinstance(r, Answer)
    ]
    if failed := [result for result in results if isinstance(result, ChimeraError)]:
        text = f"{len(failed)} of {len(group)} questions failed. {failed[0]}"
        if len(answered) < calibration.LEAST_EXAMPLES:
            raise ChimeraError(text)
        runtime.emit(Notice(text, "warning"))
    examples = [(answer.probabilities, label) for answer, label in answered]
    fitted = await blocking.in_thread(lambda: calibration.fit(examples))
    model = answered[0][0].model
    calibration.save(runtime, choice.backend, model, name, fitted, len(examples))
    return {
        "backend": choice.backend,
        "model": model,
        "use": name,
        "examples": len(examples),
        "brier_raw": calibration.brier(examples),
        "brier_calibrated": await blocking.in_thread(lambda: calibration.held_out_brier(examples)),
    }


def _described(fit: Mapping[str, Any]) -> str:
    return (
        f"Calibrated {fit['backend']} · {fit['model']} for {fit['use']} on {fit['examples']} "
        f"answers. Brier score (lower is better): {fit['brier_raw']:.3f} raw, "
        f"{fit['brier_calibrated']:.3f} calibrated, cross-validated."
    )
