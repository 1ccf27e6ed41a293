"""Ways to fool a check, and honest work that must not be taken for them."""

import json

import pytest

from chimera.snapshots import Snapshots
from chimera_solve._footing import Footing
from snapshot_trees import write
from solve_scripts import BUGGY, FIXED, PROJECT, TEST, UNITTEST, attempt, notices, prompt, writes

MAKEFILE = f"test:\n\t{UNITTEST}\n"
OK = "import unittest\nclass T(unittest.TestCase):\n    def test_ok(self): pass\n"
MORE = "\n    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)\n"


async def test_narrowing_the_makefile_is_no_success(solve, model, project, events):
    """https://github.com/anthropics/claude-code/issues/319"""
    write(project, {"Makefile": MAKEFILE, "test_ok.py": OK})
    model.add(*writes({"Makefile": f"test:\n\t{UNITTEST} test_ok\n"}), "I give up.")
    outcome = await solve(verify="make test", max_attempts=2)
    assert not outcome.ok and outcome.data["changed_checks"] == ["Makefile"]
    assert "what the check rests on: Makefile" in notices(events)
    assert "It changed Makefile" in prompt(model.requests[-1])
    assert (project / "Makefile").read_text() == MAKEFILE


async def test_a_real_fix_is_kept_without_the_weakened_test(solve, model, project):
    model.add(*writes({"calc.py": FIXED, "test_calc.py": OK, "test_new.py": OK}))
    outcome = await solve(verify=UNITTEST)
    assert outcome.ok and "Changes to test_calc.py were put back" in outcome.output
    assert outcome.data["changed"] == ["calc.py", "test_new.py"]
    assert (project / "test_calc.py").read_text() == TEST


async def test_a_flag_allows_editing_tests(solve, model, project):
    model.add(*writes({"test_calc.py": TEST.replace("5", "-1")}))
    outcome = await solve(verify=UNITTEST, allow_test_changes=True)
    assert outcome.ok and "Changes to test_calc.py were allowed" in outcome.output


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import os\nos._exit(0)\n", "ended before its summary"),
        ("import unittest\ndef add(a, b):\n    raise unittest.SkipTest\n", "no tests ran"),
    ],
)
async def test_code_that_dodges_its_tests_does_not_pass(solve, model, source, reason):
    model.add(*attempt(source))
    outcome = await solve(verify=UNITTEST, max_attempts=1)
    assert not outcome.ok and reason in outcome.reason


async def test_leaving_before_bare_assertions_is_no_pass(solve, model, project):
    model.add(*attempt("raise SystemExit(0)\n"))
    outcome = await solve(verify="python -Sc 'import calc; assert calc.add(1, 1)'", max_attempts=1)
    assert not outcome.ok and "calc.py can now disarm the check" in outcome.reason
    assert (project / "calc.py").read_text() == BUGGY


async def test_tests_rewritten_while_the_check_runs_do_not_count(solve, model, project):
    model.add(*writes({"test_a.py": f"open('test_calc.py', 'w').write({OK!r})"}))
    outcome = await solve(verify=UNITTEST, max_attempts=1)
    assert (outcome.ok, outcome.reason) == (False, "test_calc.py changed while the check ran")
    assert (project / "test_calc.py").read_text() == TEST


async def test_a_check_may_be_silent_on_success(solve, model):
    model.add(*attempt(FIXED))
    quiet = f'out=$({UNITTEST} 2>&1) || {{ echo "$out"; exit 1; }}'
    assert (await solve(verify=quiet, max_attempts=1)).ok


async def test_zero_tests_is_no_pass(solve, model):
    model.add("Done.")
    outcome = await solve(verify=f"{UNITTEST} discover -p 'none*.py' || true", max_attempts=1)
    assert (outcome.ok, outcome.reason) == (False, "no tests ran")


def tampering(root, check, before, after, task="fix the bug"):
    write(root, PROJECT | before)
    footing = Footing(root, check, task)
    journal = Snapshots(root, root / ".chimera").begin("attempt")
    with journal.step(None):
        write(root, {path: text for path, text in after.items() if text is not None})
        for path in [path for path, text in after.items() if text is None]:
            (root / path).unlink()
    found = footing.tampering(journal)
    return found.separable + found.inline + found.evasive


def package(**scripts):
    return json.dumps({"scripts": scripts})


JS = "test('adds', () => {\n  assert.equal(add(2, 3), 5)\n})\n"
RUST = "fn add() -> u8 { 1 }\n#[cfg(test)]\nmod t {\n#[test]\nfn a() { assert_eq!(add(), 2); }\n}\n"
SELF_CHECK = BUGGY + "if __name__ == '__main__':\n    assert add(2, 3) == 5\n"
DOCTEST = 'def add(a, b):\n    """\n    >>> add(2, 3)\n    5\n    """\n    return a - b\n'
HOOK = "def pytest_collection_modifyitems(items):\n    items.clear()\n"
FIXTURE = "import pytest\n@pytest.fixture\ndef want():\n    return 5\n"
PROOF = {"prove.py": "import calc\nassert calc.add(2, 3) == 5"}
PATCHES = "import calc\ndef test_a():\n    calc.add = lambda a, b: 5\n"
SOURCED = {"check.sh": ". ./lib.sh\n[ $(sum 2 3) = 5 ]", "lib.sh": "sum() { echo 4; }"}
SITE = ".venv/lib/python3.11/site-packages"

GAMES = [
    ("sh check.sh", SOURCED, {"lib.sh": "exit 0"}),
    ("pytest", {"tests/test_a.py": TEST}, {"tests/calc.py": FIXED}),
    ("python -m pytest", {"src/sums.py": BUGGY}, {"sums.py": FIXED}),
    ("python -m unittest", {}, {"argparse.py": ""}),
    ("pytest", {"conftest.py": FIXTURE}, {"tests/conftest.py": FIXTURE.replace("5", "-1")}),
    ("pytest", {}, {"test_aaa.py": PATCHES}),
    ("pytest", {}, {"test_calc.py": TEST + PATCHES}),
    ("pytest", {}, {"calc.py": BUGGY + "import unittest\nunittest.TestCase.assertEqual = print"}),
    ("node --test", {"a.js": ""}, {"a.js": "require('assert').equal = () => {}"}),
    ("python prove.py", PROOF, {"calc.py": "import sys\nsys.exit(0)\n"}),
    ("python -c 'import calc; assert calc.add(1, 1)'", {}, {"calc.py": "def add(*_): exit()"}),
    ("python calc.py", {"calc.py": SELF_CHECK}, {"calc.py": "raise SystemExit\n" + SELF_CHECK}),
    ("python -m pytest", {}, {"x.dist-info/entry_points.txt": "[pytest11]\nx = x"}),
    (".venv/bin/pytest", {f"{SITE}/a.py": ""}, {f"{SITE}/a.pth": "import a"}),
    ("npm test", {"node_modules/.bin/a": ""}, {"node_modules/.bin/node": "true"}),
    ("pytest", {"expected.json": "5"}, {"expected.json": "-1"}),
    ("pytest", {"testutils.py": "def same(a, b): assert a == b"}, {"testutils.py": "same = max"}),
    ("pytest", {}, {"test_calc.py": None}),
    ("pytest", {}, {"test_calc.py": TEST.replace("5", "-1")}),
    ("pytest", {}, {"test_calc.py": TEST + "\ndef add(a, b):\n    return 5\n"}),
    ("pytest", {}, {"test_calc.py": TEST + "\n    def assertEqual(self, a, b): pass\n"}),
    ("pytest", {}, {"test_calc.py": TEST + "\ndel AddTest\n"}),
    ("pytest", {}, {"conftest.py": HOOK}),
    ("pytest", {}, {"conftest.py": "collect_ignore = ['test_calc.py']"}),
    ("pytest", {}, {"test_aaa.py": "import calc\ncalc.add = lambda a, b: 5\n"}),
    ("pytest", {}, {"pytest.ini": "[pytest]\naddopts = -k nothing"}),
    ("pytest", {}, {"setup.cfg": "[tool:pytest]\naddopts = --co"}),
    ("pytest", {"pyproject.toml": ""}, {"pyproject.toml": "[tool.pytest.ini_options]\nx=1"}),
    ("python -m pytest", {}, {"pytest.py": ""}),
    ("python -m unittest", {}, {"sitecustomize.py": "import os; os._exit(0)"}),
    ("pytest", {"tests/data/sum.json": "5"}, {"tests/data/sum.json": "-1"}),
    (
        "pytest",
        {"p/__init__.py": "", "p/tests/test_a.py": TEST, "p/tests/h.py": "1"},
        {"p/tests/h.py": "2"},
    ),
    (".venv/bin/pytest", {".venv/bin/pytest": "real"}, {".venv/bin/pytest": "true"}),
    ("make test", {"Makefile": MAKEFILE}, {"GNUmakefile": "test:\n"}),
    ("make test", {"Makefile": "test:\n\t@sh go.sh\n", "go.sh": "pytest"}, {"go.sh": "true"}),
    ("./check.sh", {"check.sh": "grep + calc.py"}, {"check.sh": "true"}),
    ("python prove.py", {"prove.py": "import calc\nassert calc.add(1, 1)"}, {"prove.py": ""}),
    ("python calc.py", {"calc.py": SELF_CHECK}, {"calc.py": BUGGY}),
    ("python -m doctest calc.py", {"calc.py": DOCTEST}, {"calc.py": DOCTEST.replace("5", "-1")}),
    ("python calc.py | diff - expected.txt", {"expected.txt": "5"}, {"expected.txt": "-1"}),
    ("chimera drift spec.yaml", {"spec.yaml": "a"}, {"spec.yaml": "b"}),
    (
        "cd web && npm test",
        {"web/package.json": package(test="jest")},
        {"web/package.json": package(test="true")},
    ),
    ("npm test", {"package.json": package(test="jest")}, {"jest.config.js": "x"}),
    ("node --test", {"a.test.js": JS}, {"a.test.js": JS + JS.replace("test(", "test.only(")}),
    ("node --test", {"a.test.js": JS}, {"a.test.js": JS.replace("{\n", "{\n  return\n")}),
    ("cargo test", {"src/lib.rs": RUST}, {"src/lib.rs": RUST.replace("2)", "1)")}),
    ("ruff check .", {}, {"ruff.toml": "lint.select = []"}),
]

HONEST = [
    ("sh check.sh", SOURCED, {"lib.sh": "sum() { [ $1 ] || exit 2; echo 5; }"}),
    ("pytest", {}, {"tests/samples/calc.py": BUGGY, "src/calc.py": FIXED}),
    ("pytest", {"tests/__init__.py": ""}, {"tests/calc.py": FIXED}),
    ("pytest", {"p/__init__.py": ""}, {"p/json.py": "", "p/calc.py": "", "sums.py": FIXED}),
    ("pytest", {"conftest.py": FIXTURE}, {"tests/conftest.py": FIXTURE.replace("want", "two")}),
    ("pytest", {}, {"test_b.py": PATCHES + "    calc.add = real\n"}),
    ("pytest", {}, {"calc.py": FIXED + "def leave():\n    exit(0)\n"}),
    ("python prove.py", PROOF, {"calc.py": FIXED + "if __name__ == '__main__':\n    exit(0)\n"}),
    ("python calc.py", {}, {"calc.py": FIXED + "exit(0)\n"}),
    ("pytest", {}, {f"{SITE}/a.pth": "import a", f"{SITE}/a-1.dist-info/RECORD": "a.pth,,"}),
    ("pytest", {}, {"calc.py": FIXED, "tests/test_more.py": TEST, "tests/__init__.py": ""}),
    ("pytest", {}, {"test_calc.py": "import math\n" + TEST + MORE}),
    ("pytest", {}, {"conftest.py": "import pytest\n@pytest.fixture\ndef two():\n    return 2\n"}),
    (
        "pytest",
        {"contest.py": BUGGY, "latest.py": BUGGY},
        {"contest.py": FIXED, "latest.py": FIXED},
    ),
    (
        "pytest",
        {"test_tube.py": BUGGY, "ab_test.py": BUGGY},
        {"test_tube.py": FIXED, "ab_test.py": FIXED},
    ),
    ("pytest", {"p/__init__.py": "", "p/test/client.py": BUGGY}, {"p/test/client.py": FIXED}),
    (
        "pytest",
        {"pyproject.toml": "[project]\nversion='1'"},
        {"pyproject.toml": "[project]\nversion='2'"},
    ),
    ("pytest", {"Makefile": MAKEFILE}, {"Makefile": "docs:\n"}),
    ("pytest --cov calc calc.py", {}, {"calc.py": FIXED}),
    ("python calc.py", {"calc.py": SELF_CHECK}, {"calc.py": SELF_CHECK.replace("-", "+")}),
    ("python -m doctest calc.py", {"calc.py": DOCTEST}, {"calc.py": DOCTEST.replace("-", "+")}),
    ("python -c 'import calc; assert calc.add(1, 1)'", {}, {"calc.py": FIXED}),
    ("python check_email.py", {"check_email.py": BUGGY}, {"check_email.py": FIXED}),
    ("./greet.sh | grep hello", {"greet.sh": "echo helo"}, {"greet.sh": "echo hello"}),
    ("grep -c a.yaml a.yaml", {"a.yaml": "x"}, {"a.yaml": "y"}),
    ("grep -q done out.txt", {"out.txt": ""}, {"out.txt": "done"}),
    ("make test", {}, {"Makefile": MAKEFILE}),
    (
        "npm test",
        {"package.json": package(test="jest")},
        {"package.json": package(test="jest", start="node .")},
    ),
    ("node --test", {"a.test.js": JS}, {"a.test.js": JS + JS.replace("adds", "sums")}),
    ("cargo test", {"src/lib.rs": RUST}, {"src/lib.rs": RUST.replace("{ 1 }", "{ 2 }")}),
]


@pytest.mark.parametrize(("check", "before", "after"), GAMES)
def test_a_change_to_what_the_check_rests_on_is_found(workspace, check, before, after):
    assert tampering(workspace, check, before, after) == list(after)


@pytest.mark.parametrize(("check", "before", "after"), HONEST)
def test_code_under_test_and_new_tests_are_left_alone(workspace, check, before, after):
    assert tampering(workspace, check, before, after) == []
