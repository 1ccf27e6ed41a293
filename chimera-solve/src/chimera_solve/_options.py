"""What a solve can be asked, by the command or as a capability, and its settings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from chimera.settings import Setting, boolean, number

VERIFY_TIMEOUT = Setting(
    "CHIMERA_VERIFY_TIMEOUT", number, 900.0, "Seconds that a check may run.", harmless=True
)
# chimera-fusion lists this setting, and gives the router.
AUTO_FUSE = Setting("CHIMERA_AUTO_FUSE", boolean, False, "")
SETTINGS = (VERIFY_TIMEOUT,)


@dataclass(frozen=True, kw_only=True)
class Options:
    task: str
    verify: str = ""
    verifier: str = "command"
    model: str = ""
    max_attempts: int = 3
    max_steps: int | None = None
    """None means 50, or 8 for a small model."""
    max_usd: float | None = None
    plan: bool | None = None
    """None means yes, unless the model is small. So it does for `manager`."""
    manager: bool | None = None
    rubric: bool = False
    thinking: bool = True
    require_diff: bool = False
    keep_workspace: bool = False
    diff_feedback: bool = False
    stagnation_fuzzy: bool = False
    allow_test_changes: bool = False
    strict: bool = False
    holdout: Sequence[str] = ()
    cross_check: bool = False
    isolate: bool = False
    race: bool = False
    fuse: bool = False
    remember: bool = True
    evolve_skills: bool = True
    collect: bool = True
    verify_source: str = ""
    """The file in which `--verify auto` found the check. It is no argument."""


ARGUMENTS = [field for field in fields(Options) if field.name != "verify_source"]
_SHAPES: dict[str, dict[str, Any]] = {
    "str": {"type": "string", "maxLength": 200_000},
    "int": {"type": "integer", "minimum": 1},
    "float": {"type": "number", "minimum": 0},
    "bool": {"type": "boolean"},
    "Sequence[str]": {"type": "array", "items": {"type": "string"}, "maxItems": 1000},
}
SCHEMA = {
    "type": "object",
    "properties": {field.name: _SHAPES[str(field.type).split()[0]] for field in ARGUMENTS},
    "required": ["task"],
    "additionalProperties": False,
}
