"""Findings: the form in which a model is asked for them, and reading its reply."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from chimera import formats

FORM = """\
End with one JSON object, whose list is empty if you found nothing:
{"findings": [{"file": "<path>", "line": <number in the new file>, \
"severity": "high|medium|low", "text": "<what goes wrong and when, in two sentences>"}]}"""
_SEVERITIES = ("high", "medium", "low")


class Finding(BaseModel):
    file: str
    line: int = Field(ge=0)
    severity: Literal["high", "medium", "low"] = "medium"
    text: str = Field(min_length=1)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.severity}: {' '.join(self.text.split())}"


class _Reply(BaseModel):
    findings: list[Finding]


def read(reply: str, workspace: Path, changed: Collection[str]) -> list[Finding]:
    """Return a reply's findings, the gravest first, or raise `ValueError` saying what is wrong."""
    data = formats.json_object(reply, "findings")
    if not data:
        raise ValueError("the reply holds no JSON object with findings")
    try:
        findings = _Reply.model_validate(data).findings
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    for finding in findings:
        finding.file = posixpath.normpath(finding.file.removeprefix(f"{workspace}/"))
        if finding.file not in changed and not os.path.isfile(workspace / finding.file):
            raise ValueError(f"there is no file {finding.file}")
    return in_order(findings)


def in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (_SEVERITIES.index(f.severity), f.file, f.line))
