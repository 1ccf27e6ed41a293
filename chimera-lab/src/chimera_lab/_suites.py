"""Reading tasks, from a built-in suite or the user's file."""

from __future__ import annotations

import runpy
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from chimera import formats
from chimera.errors import UsageError, did_you_mean
from chimera_lab.tasks import StatefulTask

BUILT_IN = Path(__file__).with_name("suites")
_QUESTIONS = ("basic", "hard", "chain")
_STATEFUL = ("stateful", "everyday")
_MAX_BYTES = 20_000_000
_MAX_TASKS = 10_000


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


_Text = Annotated[str, BeforeValidator(_as_text)]
_Words = Annotated[str, Field(pattern=r"\S"), BeforeValidator(_as_text)]
_List = Annotated[list[_Words], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Question(_Strict):
    id: _Text = ""
    prompt: _Words
    answer: Annotated[_List, Field(min_length=1)]


class _Card(_Strict):
    trigger: str
    do: str = ""
    avoid: str = ""
    check: str = ""
    risk: str = ""
    keywords: _List = []


class Questions(_Strict):
    name: _Text = ""
    start: _Text = ""
    """What `{state}` stands for in the first prompt."""
    tasks: list[Question] = Field(min_length=1, max_length=_MAX_TASKS)
    cards: list[_Card] = []

    def unchained(self) -> list[Question]:
        """Return the tasks, with each `{state}` filled in by the right answer before it."""
        states = [self.start, *(task.answer[0] for task in self.tasks)]
        return [
            task.model_copy(update={"prompt": task.prompt.replace("{state}", state)})
            for task, state in zip(self.tasks, states, strict=False)
        ]


class _Job(_Strict):
    id: _Text = ""
    prompt: _Words
    goal_check: str = ""
    allowed: _List = []
    files: dict[str, _Text] = {}
    answer: _List = []
    memories: _List = []


class _Jobs(_Strict):
    name: _Text = ""
    tasks: list[_Job] = Field(min_length=1, max_length=_MAX_TASKS)


def questions(name: str, limit: int | None) -> Questions:
    path = _find(name, _QUESTIONS)
    suite = formats.validate(Questions, _read(path), path)
    for number, task in enumerate(suite.tasks, 1):
        task.id = task.id or str(number)
    _unique([task.id for task in suite.tasks], path)
    if "{state}" in suite.tasks[0].prompt and not suite.start:
        raise UsageError(f"{path}: the first prompt uses {{state}}, so the suite needs a start.")
    suite.tasks = suite.tasks[:limit]
    return suite


def stateful(name: str, limit: int | None) -> list[StatefulTask]:
    path = _find(name, _STATEFUL)
    if path.suffix.lower() == ".py":
        tasks = _from_python(path)
    else:
        jobs = enumerate(formats.validate(_Jobs, _read(path), path).tasks, 1)
        try:
            tasks = [StatefulTask(**{**dict(job), "id": job.id or str(n)}) for n, job in jobs]
        except ValueError as error:
            raise UsageError(f"{path}: task {error}.") from None
    _unique([task.id for task in tasks], path)
    return tasks[:limit]


def _find(name: str, built_in: Sequence[str]) -> Path:
    if name in built_in:
        return BUILT_IN / f"{name}.yaml"
    if (path := Path(name).expanduser()).is_file():
        return path
    hint = did_you_mean(name, built_in) or f" The suites are {', '.join(built_in)}."
    raise UsageError(f"{name} is no file and no built-in suite of this command.{hint}")


def _read(path: Path) -> Any:
    text = formats.read_text(path, limit=_MAX_BYTES)
    data: Any
    if path.suffix.lower() == ".jsonl":
        lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
        data = [formats.parse_json(line, f"{path}, task on line {n}") for n, line in lines]
    elif path.suffix.lower() == ".json":
        data = formats.parse_json(text, path)
    else:
        data = formats.parse_yaml(text, path, as_written=True)
    return {"tasks": data} if isinstance(data, list) else data


def _from_python(path: Path) -> list[StatefulTask]:
    try:
        tasks = list(runpy.run_path(str(path)).get("TASKS", ()))
    except Exception as error:
        raise UsageError(f"{path} failed to load: {type(error).__name__}: {error}") from None
    if not tasks or not all(isinstance(task, StatefulTask) for task in tasks):
        raise UsageError(f"{path} must set TASKS to a list of chimera_lab.tasks.StatefulTask.")
    return tasks


def _unique(ids: Sequence[str], path: Path) -> None:
    ((id, count),) = Counter(ids).most_common(1)
    if count > 1:
        raise UsageError(f"{path}: {count} tasks have the id {id}. Rename them.")
