"""A small model's retries: one function, asked for in several ways."""

from dataclasses import replace

import pytest

from chimera.events import Attempt
from chimera_solve import _failures
from chimera_solve._functions import at_fault, functions_of
from snapshot_trees import write
from solve_scripts import BUGGY, FIXED, UNITTEST, WRONG, attempt, prompt, writes

PYTEST_OUTPUT = """\
FF                                                                       [100%]
=================================== FAILURES ===================================
_______________________________ test_last[long] ________________________________

items = [1, 2, 3, 4, 5, 6, 7, 8, 9], expected = 9

    def test_last(items, expected):
>       assert last(items) == expected
E       assert 1 == 9

test_lists.py:7: AssertionError
_______________________________ test_last[short] _______________________________

items = [1, 2], expected = 2

    def test_last(items, expected):
>       assert last(items) == expected
E       assert 1 == 2

test_lists.py:7: AssertionError
=========================== short test summary info ============================
FAILED test_lists.py::test_last[long] - assert 1 == 9
"""
LISTS = "def first(items):\n    return items[0]\n\n\ndef last(items):\n    return first(items)\n"


@pytest.fixture(autouse=True)
def small(model):
    model.model_info = replace(model.model_info, small=True)


def code(source):
    return f"```python\n{source}```"


def attempts(events):
    return [event for event in events if isinstance(event, Attempt)]


async def test_a_retry_writes_the_function_without_seeing_its_body(solve, model, project, events):
    write(project, {"calc.py": f"# Sums.\n{BUGGY}\n\nUNIT = 1\n"})
    model.add(attempt("def add(a,b):\n\n  return a-b  # Fixed.\nUNIT = 1\n")[0], code(FIXED))
    outcome = await solve(verify=UNITTEST)
    assert outcome.data["status"] == "verified" and outcome.data["changed"] == ["calc.py"]
    assert (project / "calc.py").read_text() == f"# Sums.\n{FIXED}\n\nUNIT = 1\n"
    idle, retry = attempts(events)
    assert (idle.reason, idle.output) == ("it changed only white space or comments", "")
    assert [call.tool for call in retry.turn.calls] == ["edit_file"]
    asked = prompt(model.requests[1])
    assert "def add(a, b):\n    ...\n" in asked and "a - b" not in asked
    assert "add(2, 3), 5" in asked and "-1 != 5" in asked and "Task: fix add" in asked
    assert not model.requests[1].tools and model.requests[1].max_tokens == 1024


async def test_each_retry_asks_in_another_way(solve, model, project, events):
    write(project, {"calc.py": "def add(a, b):\n    return a.plus(b)\n"})
    broken = "def add(a, b):\n    zero = 0\n    return a / zero\n"
    model.add(attempt(WRONG)[0], code(broken), code(WRONG), attempt(FIXED)[0])
    assert (await solve(verify=UNITTEST, max_attempts=4)).ok
    assert attempts(events)[2].reason == "it made the same change as attempt 1"
    first, second, third, last = map(prompt, model.requests)
    assert "`.plus`" in second and "a.plus(b)" not in second
    assert "ZeroDivisionError" in third and "It stopped at `return a / zero`" in third
    assert "zero = 0" not in third
    assert last.startswith(first) and last.endswith("It stopped at `return a.plus(b)`.")
    assert [bool(request.temperature) for request in model.requests] == [False, False, True, True]


async def test_a_fault_that_may_lie_elsewhere_gets_the_whole_briefing_again(
    solve, model, project, events
):
    source = "SIGN = -1\n\n\ndef add(a, b):\n    return a + SIGN * b\n"
    write(project, {"calc.py": source})
    model.add(attempt(WRONG)[0], "I cannot tell.", attempt(source.replace("-1", "1"))[0])
    assert (await solve(verify=UNITTEST)).ok
    assert attempts(events)[1].reason == "it changed nothing"
    assert model.requests[2].tools and "SIGN * b" in prompt(model.requests[2])


async def test_the_edit_of_a_retry_is_governed(solve, make_runtime, model, project):
    model.add("Nothing.", code(FIXED))
    runtime = make_runtime(env={"CHIMERA_TOOLS_DENY": "edit_file"})
    outcome = await solve(runtime, verify=UNITTEST, max_attempts=2)
    assert not outcome.ok and (project / "calc.py").read_text() == BUGGY
    assert not model.requests[1].tools


async def test_layout_is_checked_when_no_function_is_at_fault(solve, model, project, events):
    write(project, {"calc.js": "let a=1;\n"})
    model.add(*(writes({"calc.js": text})[0] for text in ("let a =1; // ok\n", "let a = 1;\n")))
    assert (await solve(verify="grep 'a = 1' calc.js")).ok
    assert "only white space or comments, and the check exited" in prompt(model.requests[1])


def test_the_shortest_case_is_shown():
    case = _failures.cases(PYTEST_OUTPUT)[0]
    assert _failures.shortened(case, hidden=["def test_last(items, expected):"]).split("\n") == [
        "items = [1, 2], expected = 2",
        ">       assert last(items) == expected",
        "E       assert 1 == 2",
    ]


@pytest.mark.parametrize(
    ("source", "output", "name"),
    [
        (LISTS, PYTEST_OUTPUT, "last"),
        (LISTS, PYTEST_OUTPUT.replace("test_lists.py:7", "lists.py:2"), "first"),
        (LISTS, PYTEST_OUTPUT.replace("last(items) ==", "first(items) ==", 1), None),
        ("def last(items):\n    raise NotImplementedError\n", PYTEST_OUTPUT, None),
        ("def last(items):\n" + "    items.pop()\n" * 60, PYTEST_OUTPUT, None),
        ("def last(items): return 1\n", PYTEST_OUTPUT, None),
        ("def last(items:\n", PYTEST_OUTPUT, None),
    ],
)
def test_which_function_is_at_fault(source, output, name):
    function = at_fault({"lists.py": source}, output, "Fix it.")
    assert (function and function.name) == name


@pytest.mark.parametrize(
    ("source", "alone"),
    [
        ("import math\ndef f(x):\n    return f(math.e)\n", True),
        ("from shapes import area\ndef f(x):\n    return area(x)\n", False),
        ("RATE = 2\ndef f(x):\n    return RATE\n", False),
        ("class A:\n    def f(self):\n        return self.x\n", False),
    ],
)
def test_a_function_that_uses_more_of_the_project(source, alone):
    (function,) = functions_of("a.py", source)
    assert function.stands_alone == alone


def test_a_new_body_keeps_what_surrounds_it_and_brings_what_it_needs():
    old = 'import os\n\nclass A:\n\t@cache\n\tdef f(self, x: int):\n\t\t"""Doc."""\n\t\treturn 0\n'
    new = 'import os\nimport re\ndef g():\n  pass\ndef f(self, x):\n  "New."\n  return g()\nf(1)\n'
    (function,) = functions_of("a.py", old)
    expected = old.replace("class", "import re\n\n\ndef g():\n  pass\n\n\nclass")
    assert function.rewritten(new).text == expected.replace("return 0", "return g()")
    assert function.rewritten("def other():\n    pass\n") is None
    assert function.rewritten("def f(:\n") is None
