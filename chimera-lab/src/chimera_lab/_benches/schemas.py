"""`schema-bench`: the tokens that compaction takes out of tools' schemas. It calls no model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from chimera import schemas
from chimera.capabilities import OPENAPI_TOOLS, DescribedTool
from chimera.errors import UsageError
from chimera.models import ToolSpec
from chimera.spending import dollars
from chimera_lab import _running, _stats, _suites
from chimera_lab._benches.report import Report

if TYPE_CHECKING:
    from chimera.runtime import Runtime


async def run(runtime: Runtime, source: str, limit: int | None, model: str) -> Report:
    """Without a source, measure the demo."""
    path = Path(source).expanduser() if source else _suites.BUILT_IN / "demo-api.yaml"
    imported = await OPENAPI_TOOLS.invoke(runtime, {"spec": str(path.absolute())})
    if not (tools := imported.data["tools"][:limit]):
        raise UsageError(f"{source} describes no operation, so there is nothing to measure.")

    async def work(tool: DescribedTool) -> dict[str, Any]:
        before, after = (
            ToolSpec(tool["name"], tool["description"], parameters).tokens
            for parameters in (tool["parameters"], schemas.compact(tool["parameters"]))
        )
        return {"tool": tool["name"], "tokens_before": before, "tokens_after": after}

    rows = (await _running.each(runtime, "schema-bench", tools, work)).rows
    before, after = ([row[key] for row in rows] for key in ("tokens_before", "tokens_after"))
    saved = sum(before) - sum(after)
    report = Report("schema-bench", source or "demo", model, rows)
    report.tokens = {"as imported": sum(before), "compacted": sum(after)}
    report.say("as imported", f"{sum(before):,} tokens (estimated)", tokens_before=sum(before))
    report.say("compacted", f"{sum(after):,} tokens", tokens_after=sum(after))
    report.say("saved in each request", f"{saved:,} tokens", tokens_saved=saved)
    report.change("token_change", "change", _stats.relative_change(before, after))
    if model:
        price = (await runtime.model_info(model)).price
        usd = None if price is None else saved * price.input / 1000
        shown = "unavailable" if usd is None else f"{dollars(usd)}, without a prompt cache"
        report.say("saved in 1,000 requests", shown, usd_saved_per_1000_requests=usd)
    return report
