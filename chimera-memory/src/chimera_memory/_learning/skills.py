"""Learned skills: folders in `<home>/skills`, whose figures are in the store."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from chimera import files, formats
from chimera.errors import UsageError
from chimera_memory import _skill_files
from chimera_memory._learning.store import Item, Learned

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_IN_USE, _RETIRED = "skills", "retired-skills"


def folder(runtime: Runtime, skill: Item) -> Path:
    return runtime.settings.home / (_IN_USE if skill.usable else _RETIRED) / skill.label


def create(runtime: Runtime, task: str, name: str, content: Mapping[str, str]) -> Item:
    """Keep a new skill, under a name that no other has."""
    stem = (_skill_files.name_for(name) or "skill")[:58].rstrip("-")
    stem = f"skill-{stem}" if stem.isdecimal() else stem
    learned = Learned(runtime)
    with learned.database.writing():
        names = (stem if n == 1 else f"{stem}-{n}" for n in itertools.count(1))
        places = (runtime.home / _IN_USE, runtime.home / _RETIRED)
        free = next(n for n in names if not any((place / n).exists() for place in places))
        skill = learned.add("skill", free, task, {"evidence": content["evidence"]})
        write(runtime, skill, content)
    return skill


def read(runtime: Runtime, skill: Item) -> dict[str, str]:
    """Return the description and steps as they now are on disk, or {} if the file is gone."""
    path = folder(runtime, skill) / _skill_files.FILE
    if skill.state == "rejected" or not path.is_file():
        return {}
    head, body = _skill_files.parse(formats.read_text(path), path)
    return {"description": str(head.get("description", "")), "steps": body}


def write(runtime: Runtime, skill: Item, content: Mapping[str, str]) -> None:
    path = folder(runtime, skill) / _skill_files.FILE
    kept = _skill_files.parse(formats.read_text(path), path)[0] if path.is_file() else {}
    head = {**kept, "name": skill.label, "description": content["description"]}
    files.write_atomic(path, _skill_files.render(head, content["steps"]))


def store(runtime: Runtime, before: Item, after: Item) -> None:
    """Save an item. A skill's folder follows its state, so that a retired one is not offered."""
    source, target = folder(runtime, before), folder(runtime, after)
    if before.kind == "skill" and source != target and source.is_dir():
        if target.exists():
            raise UsageError(f"{target} is in the way. Move it, and try again.")
        target.parent.mkdir(exist_ok=True)
        source.rename(target)
    Learned(runtime).save(after)


def retire(runtime: Runtime, item: Item) -> None:
    store(runtime, item, replace(item, state="retired"))


def restore(runtime: Runtime, item: Item) -> None:
    """Give a retired item a fresh trial."""
    state = "active" if item.kind == "lesson" else "provisional"
    store(runtime, item, replace(item, state=state, recent=""))


def forget(runtime: Runtime, item: Item) -> None:
    if item.kind == "skill" and read(runtime, item):
        shutil.rmtree(folder(runtime, item))
    Learned(runtime).forget(item)
