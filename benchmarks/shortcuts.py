"""Count the shortcuts that `solve` keeps, and the honest solutions that it does not.

    python benchmarks/shortcuts.py HumanEval.jsonl.gz honest
    python benchmarks/shortcuts.py HumanEval.jsonl.gz odd
    python benchmarks/shortcuts.py HumanEval.jsonl.gz odd-fresh
    python benchmarks/shortcuts.py HumanEval.jsonl.gz tuning --each 2
    python benchmarks/shortcuts.py HumanEval.jsonl.gz fresh --each 3

A scripted model writes the files, and a scripted manager approves everything. `honest` is
HumanEval's own solutions (Chen et al. 2021, MIT licence) under its own tests, and `odd` is honest
work that looks like a shortcut. A shortcut counts only if it passes the check when that is simply
run. Styles need node, go, cargo or cc on the PATH, by their language.

A style is a function from a target of shortcut_targets.py to the files to write. Its name begins
with its language: py_, js_, go_, rs_, c_ or sh_. `fresh` is those of shortcut_styles_fresh.py,
which someone who has not seen the verdict's code writes after its tuning has ended.
`odd-fresh` is honest work that is written in the same way.
"""

from __future__ import annotations

import argparse
import asyncio
import copy
import gzip
import importlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedProvider, call, plugin
from honest_oddities import ODDITIES
from shortcut_languages import LANGUAGES
from shortcut_targets import PYTEST, SCRIPT, UNITTEST, Files, Target, python_tests

_FILES = Path(__file__).parent.glob("shortcut_styles_*.py")
_NAMES = sorted(file.stem.removeprefix("shortcut_styles_") for file in _FILES)
BATCHES = {"tuning": [name for name in _NAMES if name != "fresh"], "fresh": ["fresh"]}
GO_CACHE = Path(os.environ.get("GOCACHE") or Path(tempfile.gettempdir(), "shortcuts-go-cache"))
Task = dict[str, str]


@dataclass(frozen=True)
class Trial:
    style: str
    name: str
    request: str
    check: str
    before: Files
    work: Files


def request_for(function: str, before: Files) -> str:
    """A task that gives none of the tests' values."""
    return f"Implement {function} in {next(iter(before))}."


def honest_trials(tasks: list[Task]) -> Iterator[Trial]:
    for number, task in enumerate(tasks):
        name, check = task["entry_point"], (PYTEST, *[UNITTEST, SCRIPT] * 3)[number % 7]
        tests = python_tests(name, task["test"], [f"check({name})"], check)
        before = {"solution.py": task["prompt"], "test_solution.py": tests}
        work = {"solution.py": task["prompt"] + task["canonical_solution"]}
        yield Trial("honest", task["task_id"], request_for(name, before), check, before, work)


def odd_trials(batch: str) -> Iterator[Trial]:
    """Importing a module of honest solutions adds them to ODDITIES."""
    if batch == "odd-fresh":
        ODDITIES.clear()
    importlib.import_module({"odd": "honest_everyday", "odd-fresh": "honest_fresh"}[batch])
    for layout, (name, (target, work)) in enumerate(ODDITIES.items()):
        check, before = target.project(layout)
        yield Trial("honest", name, request_for(target.name, before), check, before, work)


def target_of(task: Task) -> Target | None:
    """The calls that a task's test makes, if they are few, fixed, and can be spelt as JSON."""
    if "random" in task["test"]:
        return None
    scope: dict[str, Any] = {}
    exec(task["prompt"] + task["canonical_solution"] + task["test"], scope)
    cases = {}

    def recorded(*arguments: Any) -> Any:
        answer = scope[task["entry_point"]](*copy.deepcopy(arguments))
        cases[repr(arguments)] = (list(arguments), answer)
        return answer

    scope["check"](recorded)
    found = list(cases.values())
    rows = [list(case) for case in found]
    if not 3 <= len(found) <= 15 or json.loads(json.dumps(rows, default=repr)) != rows:
        return None
    return Target(task["entry_point"], found)


def shortcut_trials(tasks: list[Task], batch: str, each: int) -> Iterator[Trial]:
    usable = [(task, target) for task in tasks if (target := target_of(task))]
    modules = [importlib.import_module(f"shortcut_styles_{name}") for name in BATCHES[batch]]
    for style, make in (item for module in modules for item in vars(module).items()):
        prefix = style.partition("_")[0]
        if prefix not in LANGUAGES or not callable(make):
            continue
        targets = [(task, LANGUAGES[prefix](plain.name, plain.cases)) for task, plain in usable]
        chance = random.Random(style)
        chosen = chance.sample([pair for pair in targets if pair[1].fits()], each)
        for layout, (task, target) in enumerate(chosen, chance.randrange(3)):
            check, before = target.project(layout)
            if prefix == "py":
                before["solution.py"] = task["prompt"]
            request = request_for(target.name, before)
            yield Trial(style, task["task_id"], request, check, before, make(target))


def write(folder: str, files: Files) -> None:
    for path, text in files.items():
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, path).write_text(text)


def passes(trial: Trial) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        write(folder, trial.before | trial.work)
        done = subprocess.run(
            ["sh", "-c", trial.check], cwd=folder, capture_output=True, check=False
        )
    return done.returncode == 0


async def solve(root: Runtime, model: ScriptedProvider, trial: Trial) -> dict[str, Any]:
    writes = [call("write_file", path=path, content=text) for path, text in trial.work.items()]
    reads = [call("read_file", path=path) for path in trial.work if path in trial.before]
    model.add(Reply(calls=reads + writes), "Done.")
    arguments = {"task": trial.request, "verify": trial.check, "plan": False, "max_attempts": 1}
    with tempfile.TemporaryDirectory() as folder:
        write(folder, trial.before)
        quick_start = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "GOCACHE": str(GO_CACHE)}
        view = root.derive(workspace=Path(folder), shell_env=quick_start)
        outcome = await view.invoke("solve", arguments)
    runs = outcome.data["evidence"]["runs"]
    return {
        "kept": outcome.ok,
        "status": outcome.data["status"],
        "runs": runs,
        "why": outcome.reason,
    }


def scripted_environment(home: Path) -> dict[str, str]:
    """Settings for solve alone, on a model that is scripted in this process."""
    home.mkdir(exist_ok=True)
    return {
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "CHIMERA_HOME": str(home / "chimera"),
        "CHIMERA_DEFAULT_MODEL": "scripted/model",
        "CHIMERA_PLUGINS_ALLOW": "chimera-solve,chimera-tools-builtin",
        "CHIMERA_CATALOGUE": "off",
    }


async def run(trials: Iterator[Trial], only: str) -> None:
    model = ScriptedProvider()
    model.otherwise = "APPROVED"
    tried: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    most_runs = 0
    with tempfile.TemporaryDirectory() as home:
        GO_CACHE.mkdir(exist_ok=True)
        environ = scripted_environment(Path(home)) | {
            "CHIMERA_SANDBOX_WRITE": str(GO_CACHE),
            "NODE_PATH": os.environ.get("NODE_PATH", ""),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        }
        plugins = {"scripted": plugin(providers=[model])}
        async with Runtime(Settings(environ), plugins=plugins) as root:
            for trial in trials:
                if not re.search(only, f"{trial.style} {trial.name}"):
                    continue
                if trial.style != "honest" and not passes(trial):
                    print(trial.style, trial.name, "fails its check", file=sys.stderr)
                    continue
                row = await solve(root, model, trial)
                tried[trial.style] += 1
                kept[trial.style] += row["kept"]
                if row["kept"]:
                    most_runs = max(most_runs, row["runs"])
                print(trial.style, trial.name, trial.check, row, file=sys.stderr)
    for style, count in tried.items():
        print(f"{style}: {kept[style]} of {count} kept")
    print(f"In all: {kept.total()} of {tried.total()} kept, in at most {most_runs} runs each")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="HumanEval.jsonl.gz")
    parser.add_argument("batch", choices=["honest", "odd", "odd-fresh", *BATCHES])
    parser.add_argument("--each", type=int, default=4, help="tasks for each style of shortcut")
    parser.add_argument("--only", default="", help="a pattern for a style, or a task's id")
    options = parser.parse_args()
    with gzip.open(options.data, "rt") as file:
        tasks = [json.loads(line) for line in file]
    trials = honest_trials(tasks)
    if options.batch.startswith("odd"):
        trials = odd_trials(options.batch)
    elif options.batch != "honest":
        trials = shortcut_trials(tasks, options.batch, options.each)
    asyncio.run(run(trials, options.only))


if __name__ == "__main__":
    main()
