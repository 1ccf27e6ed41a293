"""`chimera decide`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from chimera import cli, formats
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera_fusion._decisions.asking import Answer, Choice
from chimera_fusion._decisions.batch import ask_all
from chimera_fusion._decisions.questions import MAX_OPTIONS, Question, read_lines

Backend = Annotated[
    str, typer.Option(help="A decision backend, in place of the active one.", show_default=False)
]
DecisionModel = Annotated[
    str, typer.Option("--model", "-m", help="The backend's model.", show_default=False)
]


def command(
    question: Annotated[str, typer.Argument(help="The question; yes/no without options.")] = "",
    state: Annotated[
        str, typer.Option(help="The text it is about; or pipe it in.", show_default=False)
    ] = "",
    option: Annotated[
        list[str] | None,
        typer.Option("--option", "-o", metavar="NAME[=MEANING]", help="A choice; repeatable."),
    ] = None,
    score: Annotated[
        str,
        typer.Option(
            metavar="LEVELS", help="A scale: `1..5`, or `low,mid,high`.", show_default=False
        ),
    ] = "",
    batch: Annotated[
        Path | None, typer.Option(help="A JSON Lines file of questions; `-` is standard input.")
    ] = None,
    backend: Backend = "",
    model: DecisionModel = "",
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Answer a yes/no, choice or score question with probabilities."""
    if batch and (question or state or option or score):
        raise UsageError("--batch takes its questions from the file. Drop the others.")
    questions = read_lines(batch, Question) if batch else [_one(question, state, option, score)]

    async def main(runtime: Runtime) -> Outcome:
        choice = Choice.active(runtime, backend, model)
        if batch:
            return await _batch(runtime, choice, questions)
        query = questions[0].query
        answer = await choice.ask(runtime, query, query.kind)
        rows = [[f"  {name}", f"{p:.3f}"] for name, p in answer.probabilities.items()]
        text = f"{answer}\n{cli.table(rows)}\n{answer.backend} · {answer.model}"
        return Outcome(True, text, data=answer.to_dict())

    cli.execute(main, max_usd=max_usd, as_json=as_json)


def _one(question: str, state: str, options: list[str] | None, score: str) -> Question:
    if not question.strip():
        raise UsageError("The question is empty. Give one, or a file with --batch.")
    if options and score:
        raise UsageError("A question is a choice or a score. Drop --option or --score.")
    given: dict[str, object] = {"question": question, "state": state or cli.piped_input()}
    if options:
        parts = [text.partition("=") for text in options]
        given["options"] = meanings = {name.strip(): meaning for name, _, meaning in parts}
        if len(meanings) < len(options):
            raise UsageError("An option appears twice. Remove one.")
    if score:
        low, dots, high = score.partition("..")
        numeric = dots and all(end.isdecimal() and len(end) < 10 for end in (low, high))
        levels = range(int(low), int(high) + 1)[: MAX_OPTIONS + 1] if numeric else score.split(",")
        given |= {"kind": "score", "options": list(levels)}
    return formats.validate(Question, given, "The question")


async def _batch(runtime: Runtime, choice: Choice, questions: list[Question]) -> Outcome:
    results = await ask_all(runtime, choice, [question.query for question in questions])
    records = [
        {
            "id": number if question.id is None else question.id,
            **(result.to_dict() if isinstance(result, Answer) else {"error": str(result)}),
        }
        for number, (question, result) in enumerate(zip(questions, results, strict=True), 1)
    ]
    errors = [record["error"] for record in records if "error" in record]
    reason = f"{len(errors)} of {len(records)} questions failed. {errors[0]}" if errors else ""
    lines = "\n".join(json.dumps(record) for record in records)
    return Outcome(not errors, lines, reason=reason, data={"answers": records})
