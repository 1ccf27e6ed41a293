"""Findings as the table that `doctor` and `features` print."""

from __future__ import annotations

from collections.abc import Iterable

from chimera import cli
from chimera.contracts import Finding

_MARKS = {"ok": "✓", "available": "✓", "warning": "!", "error": "✗", "absent": "–"}


def table(findings: Iterable[Finding]) -> str:
    """Give each finding a marked row, with its remedy under it."""
    rows = []
    for finding in findings:
        first, *rest = finding.detail.splitlines() or [""]
        if finding.state not in ("ok", "available"):
            rest += [f"→ {line}" for line in finding.remedy.splitlines()]
        rows.append((f"{_MARKS[finding.state]} {finding.subject}", first))
        rows += [("", line) for line in rest]
    return cli.table(rows)
