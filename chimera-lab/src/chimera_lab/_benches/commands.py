"""The five bench commands."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chimera import cli
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.events import Notice
from chimera_lab import _output

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_lab._benches.report import Report

_Tasks = Annotated[str, typer.Option(metavar="SUITE|FILE", help="A built-in suite, or your file.")]
_Limit = Annotated[int | None, typer.Option(min=1, help="Run only the first tasks.")]
_Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the results as JSON.")]
_Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report with charts.")]


def _execute(
    measure: Callable[[Runtime], Awaitable[Report]],
    tasks: str,
    max_usd: float | None,
    out: Path | None,
    html: Path | None,
    as_json: bool,
) -> None:
    async def main(runtime: Runtime) -> Outcome:
        taken = {Path(tasks).expanduser().resolve()}
        for path in filter(None, (out, html)):
            _output.check(path)
            if path.resolve() in taken:
                raise UsageError(f"{path} is named twice. Give each report a file of its own.")
            taken.add(path.resolve())
        report = await measure(runtime)
        total = runtime.budget.total
        stored = {"ok": not report.problem, "reason": report.problem, "cost": total.cost}
        data = runtime.settings.redact_all(report.data())
        if out:
            _output.write(out, json.dumps({**stored, **data}, indent=2) + "\n")
        if html:
            page = report.html(str(total) if total.calls else "")
            _output.write(html, runtime.settings.redact(page))
        for path in filter(None, (out, html)):
            runtime.emit(Notice(f"Wrote {path}."))
        return Outcome(not report.problem, report.text(), reason=report.problem, data=data)

    cli.execute(main, max_usd=max_usd, as_json=as_json)


def bench(
    tasks: _Tasks = "",
    chain: Annotated[
        bool, typer.Option("--chain", help="Carry state, so that errors propagate.")
    ] = False,
    fuse: Annotated[bool, typer.Option("--fuse", help="Answer by fusion.")] = False,
    limit: _Limit = None,
    model: cli.Model = "",
    max_usd: cli.MaxUsd = None,
    out: _Out = None,
    html: _Html = None,
    as_json: cli.Json = False,
) -> None:
    """Measure the pass rate over a run of tasks, and whether it falls.

    The suites are basic (the default), hard, and chain (the default with --chain).
    """
    from chimera_lab._benches.endurance import run

    suite = tasks or ("chain" if chain else "basic")
    _execute(
        lambda r: run(r, suite, limit, model, chain=chain, fuse=fuse),
        suite,
        max_usd,
        out,
        html,
        as_json,
    )


def fusion_bench(
    tasks: _Tasks = "hard",
    limit: _Limit = None,
    model: cli.Model = "",
    max_usd: cli.MaxUsd = None,
    out: _Out = None,
    html: _Html = None,
    as_json: cli.Json = False,
) -> None:
    """Compare one model with full and selective fusion."""
    from chimera_lab._benches.fusion import run

    _execute(lambda r: run(r, tasks, limit, model), tasks, max_usd, out, html, as_json)


def skillcard_bench(
    tasks: _Tasks = "hard",
    use_store: Annotated[
        bool, typer.Option("--use-store", help="Use the learned cards, not the suite's.")
    ] = False,
    limit: _Limit = None,
    model: cli.Model = "",
    max_usd: cli.MaxUsd = None,
    out: _Out = None,
    html: _Html = None,
    as_json: cli.Json = False,
) -> None:
    """Measure what reasoning cards are worth."""
    from chimera_lab._benches.cards import run

    _execute(
        lambda r: run(r, tasks, limit, model, use_store=use_store),
        tasks,
        max_usd,
        out,
        html,
        as_json,
    )


def schema_bench(
    demo: Annotated[bool, typer.Option("--demo", help="Measure a built-in example API.")] = False,
    openapi: Annotated[
        str, typer.Option("--openapi", "--tasks", metavar="FILE", help="An OpenAPI description.")
    ] = "",
    limit: _Limit = None,
    model: Annotated[str, typer.Option("--model", "-m", help="Price the saving for it.")] = "",
    max_usd: cli.MaxUsd = None,
    out: _Out = None,
    html: _Html = None,
    as_json: cli.Json = False,
) -> None:
    """Measure the tokens that compact schemas save. No model is called."""
    from chimera_lab._benches.schemas import run

    if demo == bool(openapi):
        raise UsageError("Give either --demo or --openapi FILE.")
    _execute(lambda r: run(r, openapi, limit, model), openapi, max_usd, out, html, as_json)


def sandbox_bench(
    tasks: _Tasks = "stateful",
    max_steps: Annotated[int, typer.Option(min=1, help="The most model calls for a task.")] = 10,
    limit: _Limit = None,
    model: cli.Model = "",
    max_usd: cli.MaxUsd = None,
    out: _Out = None,
    html: _Html = None,
    as_json: cli.Json = False,
) -> None:
    """Measure success and side effects on tasks that change a folder."""
    from chimera_lab._benches.sandbox import run

    _execute(
        lambda r: run(r, tasks, limit, model, max_steps=max_steps),
        tasks,
        max_usd,
        out,
        html,
        as_json,
    )
