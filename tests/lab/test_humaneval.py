"""The benchmark's own bookkeeping, on a task in HumanEval's form."""

import json
import runpy
from pathlib import Path

from solve_scripts import writes

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/humaneval.py"))
TASK = {
    "task_id": "own/0",
    "entry_point": "double",
    "prompt": 'def double(n):\n    """Twice n."""\n',
    "test": "def check(candidate):\n"
    + "".join(f"    assert candidate({n}) == {2 * n}\n" for n in (1, 7, 2, 9)),
}


def test_the_verifier_sees_half_and_grading_sees_all(tmp_path):
    path = tmp_path / "tasks.jsonl"
    path.write_text("".join(json.dumps({**TASK, "task_id": str(n)}) + "\n" for n in range(40)))
    measured, practice = BENCHMARK["draw"](path)
    assert len(measured) == 30 and not any(task in measured for task in practice)
    shown = BENCHMARK["visible_test"](TASK)
    assert [f"double({n})" in shown for n in (1, 7, 2, 9)] == [True, False, True, False]


async def test_a_result_that_only_fits_the_visible_half_is_counted(make_runtime, model):
    for body in ("n", "2 ** n"):
        model.add(*writes({"solution.py": f"def double(n):\n    return {body}\n"}))
    model.replies.appendleft("A plan.")
    model.otherwise = "APPROVED"
    runtime = make_runtime()
    row = await BENCHMARK["solve"](runtime, TASK, "scripted/model")
    assert (row["first_passes"], row["verified"], row["final_passes"]) == (False, True, False)
    assert "failing the full tests: 100.0% (1/1" in BENCHMARK["report"]([row])
    assert await BENCHMARK["grade"](runtime, TASK, "def double(n):\n    return n + n\n")
