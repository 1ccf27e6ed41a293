"""The contract for skills."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from chimera.hookspecs import Contribution


@dataclass(frozen=True)
class SkillResult:
    ok: bool
    output: str = ""
    error: str | None = None


class Skill(Contribution, ABC):
    """A reusable procedure."""

    hook = "skills"
    description: str = ""
    version: str = "0.1.0"

    @abstractmethod
    def run(self, *args: Any, **kwargs: Any) -> SkillResult:
        """Do the work, on a worker thread, with the arguments as keywords."""
