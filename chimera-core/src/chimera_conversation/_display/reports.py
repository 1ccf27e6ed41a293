"""The items that reports and notices become: plans, verdicts, attempts, panels and the like."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from chimera import events
from chimera.display import Item
from chimera_conversation._display.sheet import Sheet


def ending(sheet: Sheet) -> Item:
    if "ending" not in sheet.open:
        sheet.add_open("ending", "", lines=[], receipt="")
    return sheet.open["ending"]


def show(sheet: Sheet, report: events.Report) -> None:
    """Any plugin may use any topic, so data of another shape is shown as plain text."""
    text, data = report.text, report.data
    match report.topic, data:
        case "receipt", _:
            sheet.change(ending(sheet), {"receipt": text})
        case "command", _:
            sheet.add("output", text)
        case "diff", _:
            _diff(sheet, report)
        case "check" | "steering", _:
            sheet.add(report.topic, text)
        case "summary", {"lines": list(lines)} if lines:
            sheet.add("ending", "", lines=lines, receipt="")
        case "plan", {"plan": str(plan)}:
            sheet.add("plan", text, plan=plan)
        case "plan", {"steps": list(steps), "done": int(done)}:
            _steps(sheet, text, steps, done)
        case "memory", {"facts": list(facts)}:
            sheet.add("notice", text, facts=facts)
        case "verdict", {"verdict": str()}:
            sheet.add("verdict", text, **data)
        case "attempt", {"number": int(), "reason": str(), "diff": str()}:
            _attempt(sheet, data)
        case "solve", {"verified": _}:
            _solved(sheet, data)
        case "fusion", {"event": str()}:
            _fusion(sheet, report)
        case _ if text:
            sheet.add("notice", text)


def show_notice(sheet: Sheet, notice: events.Notice) -> None:
    item = sheet.add(
        "heading" if notice.about == "attempt" else "notice", notice.text, notice.level
    )
    if notice.about == "attempt_failed":
        sheet.open["notice"] = item


def _diff(sheet: Sheet, report: events.Report) -> None:
    if report.data.get("left"):
        sheet.add("notice", "This turn left these changes:")
    if isinstance(number := report.data.get("turn"), int):
        sheet.add("diff", report.text, of_turn=number - 1)
    else:
        sheet.add("diff", report.text)


def _steps(sheet: Sheet, text: str, steps: list[str], done: int) -> None:
    if earlier := sheet.open.get("steps"):
        sheet.change(earlier, {"replaced": True})
    sheet.add_open("steps", text, steps=steps, done=done, replaced=False)


def _attempt(sheet: Sheet, data: Mapping[str, Any]) -> None:
    if failure := sheet.open.pop("notice", None):
        sheet.change(failure, data, type="attempt")  # It said only what this says.
    else:
        sheet.add("attempt", "", **data)


def _solved(sheet: Sheet, data: Mapping[str, Any]) -> None:
    sheet.add_open(
        "solved",
        "",
        verified=data["verified"],
        kept=bool(data.get("journal")),
        outcome=data.get("status"),
        summary=data.get("summary", ""),
    )


def _fusion(sheet: Sheet, report: events.Report) -> None:
    match report.data:
        case {"event": "tier", "tier": str(tier)}:
            sheet.add("tier", report.text, tier=tier)
        case {"event": "start", "panel": [*panel]}:
            seats = [{"model": model, "status": "skipped"} for model in panel]
            sheet.add_open("fusion", "", "running", members=seats, stage="panel")
        case _ if "fusion" not in sheet.open:
            if report.text:
                sheet.add("notice", report.text)
        case {"event": "stage", "stage": str(stage)}:
            sheet.change(sheet.open["fusion"], {"stage": stage})
        case {"event": "member", "index": index}:
            members = enumerate(sheet.open["fusion"].data["members"])
            seats = [dict(report.data) if n == index else member for n, member in members]
            sheet.change(sheet.open["fusion"], {"members": seats})
        case {"event": "done"}:
            sheet.change(sheet.open.pop("fusion"), report.data, text=report.text, status="done")
