"""`chimera fuse`."""

from __future__ import annotations

import textwrap
from typing import Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.events import Event, Notice, Progress, Report
from chimera.prompts import system_prompt
from chimera.runtime import Runtime
from chimera_fusion._capabilities import Fuse
from chimera_fusion._routing.judge import Findings


def command(
    prompt: Annotated[str, typer.Argument(help="The question. Piped input comes before it.")] = "",
    full: Annotated[
        bool, typer.Option("--full", help="Ask every member and the judge, even if they agree.")
    ] = False,
    show_panel: Annotated[
        bool, typer.Option("--show-panel", help="Show each answer and the judge's findings.")
    ] = False,
    model: Annotated[
        str,
        typer.Option(
            "--model", "-m", help="Give one model every role, such as `local`.", show_default=False
        ),
    ] = "",
    system: Annotated[str, typer.Option(help="A system prompt.", show_default=False)] = "",
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Ask a panel of models, and fuse their answers into one."""
    text = cli.with_piped_input(prompt, "prompt")

    async def main(runtime: Runtime) -> Outcome:
        def narrate(event: Event) -> None:
            if isinstance(event, Report) and event.topic == "fusion":
                for line in _narration(event, show_panel):
                    runtime.emit(line)

        role = system_prompt(runtime, system)
        arguments = {"prompt": text, "full": full, "system": role, "model": model}
        try:
            return await Fuse().run(runtime.derive(sink=narrate), arguments)
        finally:
            rows = [[f"{name}:", t] for name, t in runtime.budget.stages.items() if t.calls]
            if rows:
                runtime.emit(Notice(cli.table(rows)))

    cli.execute(main, max_usd=max_usd, as_json=as_json)


def _narration(report: Report, show_panel: bool) -> list[Event]:
    data = report.data
    if data["event"] == "stage":
        return [Progress(f"Asking the {data['stage']} ({', '.join(data['models'])})")]
    if not show_panel:
        return []
    if data["event"] == "member" and data["status"] == "answered":
        title = f"member {data['index'] + 1}: {data['model']} ({data['seconds']:.1f} s)"
        return [_block(title, data["text"])]
    if data["event"] == "findings":
        fields = {key: data[key] for key in Findings.__dataclass_fields__}
        key = ", ".join(
            f"{letter} = member {n + 1}" for letter, n in sorted(data["labels"].items())
        )
        return [_block(f"judge: {data['model']} ({key})", str(Findings(**fields)))]
    return []


def _block(title: str, text: str) -> Notice:
    # The bar keeps a model's text from passing for a line of the trace.
    return Notice(f"┌ {title}\n{textwrap.indent(text.strip(), '│ ', lambda _: True)}")
