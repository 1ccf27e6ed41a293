"""Finding the check, and stopping before any model call when it cannot run."""

import json

import pytest

from chimera import shell
from chimera.errors import UsageError
from chimera.governance import Check, Level, Verdict
from chimera_solve._finding_check import find_check
from snapshot_trees import write
from solve_scripts import FIXED, GREP, UNITTEST, attempt, notices

NOTES = """\ufeffRun `pip install pytest`, and `pytest tests/<name>.py` for one file.\r
```sh\r
$ pytest -x tests  # all of them\r
```\r
"""
WORKFLOW = """\
on: push
jobs:
  test:
    steps:
      - name: go test on every system
        run: go test ${{ matrix.flags }}
      - run: npm test
        working-directory: web
      - run: |
          go vet ./...
          go test -race \\
          ./...
"""
NO_TEST = json.dumps({"scripts": {"test": "echo 'Error: no test specified' && exit 1"}})
PACKAGE = json.dumps({"scripts": {"test": "vitest"}})


@pytest.fixture
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name in ("pytest", "npm", "pnpm", "make", "go"):
        (folder / name).touch(mode=0o755)
    return str(folder)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"AGENTS.md": NOTES, "go.mod": ""}, "pytest -x tests"),
        ({"AGENTS.md": "Run `uv run pytest`.", "pytest.ini": "[pytest]"}, "pytest -q"),
        ({"AGENTS.md": "Run `scripts/test.sh`.", "scripts/test.sh": ""}, "scripts/test.sh"),
        ({".github/workflows/ci.yml": WORKFLOW}, "go test -race  ./..."),
        ({".github/workflows/ci.yml": ": [", "go.mod": ""}, "go test ./..."),
        ({"pyproject.toml": "[tool.pytest]", ".venv/bin/pytest": ""}, ".venv/bin/pytest -q"),
        ({"tests/unit/test_a.py": ""}, "pytest -q"),
        ({"package.json": PACKAGE, "pnpm-lock.yaml": ""}, "pnpm run test"),
        ({"package.json": PACKAGE, "yarn.lock": ""}, "npm test"),
        ({"package.json": NO_TEST, "Makefile": "test := 1\ncheck: all\n"}, "make check"),
    ],
)
def test_the_projects_check_is_found(workspace, programs, files, command):
    write(workspace, files)
    assert find_check(workspace, programs).command == command


def test_a_check_that_is_not_found_says_why(workspace, programs):
    with pytest.raises(UsageError, match="found no check"):
        find_check(workspace, programs)
    write(workspace, {"Cargo.toml": ""})
    with pytest.raises(UsageError, match="`cargo test`, whose program is not installed"):
        find_check(workspace, programs)


async def test_auto_prints_the_check_and_uses_it(solve, model, project, events):
    write(project, {"AGENTS.md": "Test with `python -S -m unittest`."})
    model.add(*attempt(FIXED))
    outcome = await solve(verify="auto")
    assert (outcome.data["status"], outcome.data["verify"]) == ("verified", "python -S -m unittest")
    assert "The check, from AGENTS.md: python -S -m unittest" in notices(events)


async def test_a_found_check_needs_the_approval_that_a_models_would(
    solve, make_runtime, model, project
):
    class Wary(Check):
        name = "wary"

        def judge(self, action):
            return Verdict(Level.REVIEW, "it runs tests") if action.command else None

    write(project, {"AGENTS.md": f"Test with `{UNITTEST}`."})
    runtime = make_runtime(governance_checks=[Wary()])
    with pytest.raises(UsageError, match="did not run"):
        await solve(runtime, verify="auto")
    assert not model.requests
    model.add(*attempt(FIXED))
    assert (await solve(runtime, verify=UNITTEST)).ok


async def test_a_deny_rule_stops_the_owners_check(solve, make_runtime, model):
    runtime = make_runtime()
    write(runtime.settings.config_dir, {"policy.yaml": "deny:\n  - grep\n"})
    with pytest.raises(UsageError, match="did not run"):
        await solve(runtime, verify=GREP)
    assert not model.requests


async def test_a_check_that_the_sandbox_breaks_costs_nothing(
    solve, make_runtime, model, tmp_path_factory
):
    outside = tmp_path_factory.mktemp("outside")
    runtime = make_runtime(env={"CHIMERA_SANDBOX_READ": str(outside)})
    if shell.sandbox(runtime) is None:
        pytest.skip("no sandbox works here")
    with pytest.raises(UsageError, match="CHIMERA_SANDBOX_WRITE"):
        await solve(runtime, verify=f"touch {outside}/cache && {GREP}")
    assert not model.requests


@pytest.mark.parametrize("test_writes", [False, True])
async def test_a_refused_write_stops_solve_only_if_a_test_fails_of_it(
    solve, make_runtime, model, tmp_path_factory, test_writes
):
    outside = tmp_path_factory.mktemp("outside")
    runtime = make_runtime(env={"CHIMERA_SANDBOX_READ": str(outside)})
    if shell.sandbox(runtime) is None:
        pytest.skip("no sandbox works here")
    check = f"touch {outside}/cache; python -m unittest"
    if test_writes:
        test = "import unittest\nclass T(unittest.TestCase):\n"
        test += f"    def test(self): open('{outside}/a', 'w')\n"
        write(runtime.workspace, {"test_writing.py": test})
        with pytest.raises(UsageError, match="CHIMERA_SANDBOX_WRITE"):
            await solve(runtime, verify=check)
    else:
        model.add(*attempt(FIXED))
        assert (await solve(runtime, verify=check)).ok


async def test_a_refused_connection_may_be_the_bug(solve, model):
    model.add(*attempt(FIXED))
    assert (await solve(verify=f"{GREP} || (echo Connection refused; false)")).ok
