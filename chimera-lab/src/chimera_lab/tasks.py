"""Tasks that people write in Python, for `sandbox-bench` and `evolve tune`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path, PurePosixPath

__all__ = ["StatefulTask"]


@dataclass(frozen=True)
class StatefulTask:
    """A job in a folder of its own. A Python file lists them in `TASKS`."""

    id: str
    prompt: str
    _: KW_ONLY
    goal_check: Callable[[Path], bool] | str = ""
    """Given the folder afterwards, says whether the goal was met. Text is a shell command."""
    allowed: Collection[str] = ()
    """Globs of the paths that may change. Any other change is a side effect."""
    files: Mapping[str, str] = field(default_factory=dict)
    """What the folder holds at the start, by path."""
    answer: Sequence[str] = ()
    """If given, the reply must end in one of these."""
    memories: Sequence[str] = ()
    """Facts in the agent's memory, which otherwise is empty."""

    def __post_init__(self) -> None:
        for name in ("allowed", "answer", "memories"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, [value])
        if not (self.goal_check or self.answer):
            raise ValueError(f"{self.id} has no goal_check and no answer, so it could never fail")
        paths = {PurePosixPath(name) for name in self.files}
        for path in paths:
            if not path.parts or path.is_absolute() or ".." in path.parts or "\0" in str(path):
                raise ValueError(f"{self.id}: the file {path} must lie inside the task's folder")
            if paths & set(path.parents):
                raise ValueError(f"{self.id}: the folder of {path} is also a file")
