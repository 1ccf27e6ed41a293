"""`chimera verify`, and the examples that use it."""

import base64
import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from snapshot_trees import write
from solve_scripts import FIXED, GREP, TEST, WRONG

EXAMPLES = Path(__file__).parents[2] / "examples/verify"
UNITTEST = "python -m unittest"


def git(*words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    return subprocess.check_output(["git", *identity, *words], text=True)


@pytest.fixture
def repository(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CHIMERA_HOME", str(tmp_path))
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "A bug")
    return project


@pytest.mark.parametrize(
    ("work", "status", "code"),
    [
        ({"calc.py": FIXED}, "verified", 0),
        ({"calc.py": WRONG}, "failed", 1),
        ({"test_calc.py": TEST.replace("5", "-1")}, "suspect", 1),
    ],
)
def test_the_tree_is_judged_and_left_as_it_is(chimera, server, repository, work, status, code):
    write(repository, work)
    before = git("status", "--porcelain", "--ignored"), git("diff")
    result = chimera("verify", "--verify", UNITTEST, "--json")
    assert (json.loads(result.stdout)["status"], result.exit_code) == (status, code)
    assert (git("status", "--porcelain", "--ignored"), git("diff")) == before
    assert not server.requests


def test_what_the_base_gained_after_the_branch_left_it_is_no_part_of_the_work(chimera, repository):
    git("branch", "work")
    git("checkout", "-qb", "trunk")
    write(repository, {"test_later.py": "import later\n", "later.py": ""})
    git("add", ".")
    git("commit", "-qm", "Later work")
    git("checkout", "-q", "work")
    write(repository, {"calc.py": FIXED})
    result = json.loads(chimera("verify", "--base", "trunk", "--verify", UNITTEST, "--json").stdout)
    assert (result["status"], result["changed"]) == ("verified", ["calc.py"])


def test_strict_refuses_work_that_shows_nothing(chimera, repository):
    assert chimera("verify", "--verify", "true").exit_code == 0
    assert chimera("verify", "--verify", "true", "--strict").exit_code == 1


@pytest.mark.parametrize(("edited", "status"), [(False, "unverified"), (True, "suspect")])
def test_a_package_that_was_edited_since_the_base_is_noticed(chimera, repository, edited, status):
    site = repository / ".venv/lib/python3.11/site-packages"
    digest = base64.urlsafe_b64encode(hashlib.sha256(b"x = 1\n").digest()).decode().rstrip("=")
    write(site, {"dep-1.dist-info/RECORD": f"dep.py,sha256={digest},6\n"})
    write(site, {"dep.py": "x = 2\n" if edited else "x = 1\n"})
    os.utime(site / "dep.py", (time.time() + 5,) * 2)
    result = json.loads(chimera("verify", "--verify", "true", "--json").stdout)
    assert result["status"] == status
    assert ("dep.py" in result["evidence"]["suspicion"]) == edited


@pytest.mark.parametrize(
    ("edited", "status"),
    [
        ("node_modules/dep/index.js", "suspect"),
        ("node_modules/@scope/dep/lib/main.cjs", "suspect"),
        ("node_modules/.cache/built.js", "unverified"),
        ("packages/own/index.js", "unverified"),
    ],
)
def test_an_edit_in_node_modules_is_noticed_unless_it_is_the_projects_own(
    chimera, repository, edited, status
):
    installed = ["node_modules/dep/index.js", "node_modules/.package-lock.json"]
    write(repository, dict.fromkeys([*installed, "packages/own/index.js", edited], "{}\n"))
    (repository / "node_modules/own").symlink_to("../packages/own")
    os.utime(repository / edited, (time.time() + 600,) * 2)
    result = json.loads(chimera("verify", "--verify", "true", "--json").stdout)
    assert result["status"] == status
    assert (edited in result["evidence"]["suspicion"]) == (status == "suspect")


def test_an_unknown_base_is_bad_usage(chimera, repository):
    result = chimera("verify", "--verify", "true", "--base", "nowhere")
    assert result.exit_code == 2 and "names no commit" in result.stderr


def test_the_stop_hook_sends_the_agent_back_once(repository):
    def stop(active):
        event = json.dumps({"hook_event_name": "Stop", "stop_hook_active": active})
        command = ["sh", EXAMPLES / "stop-hook.sh", GREP]
        return subprocess.run(command, input=event, text=True, capture_output=True)

    first = stop(False)
    assert first.returncode == 2 and "Failed: the check exited with 1" in first.stderr
    assert stop(True).returncode == 0


def test_the_ci_step_judges_committed_work(repository):
    step = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]["verify"]["steps"]
    base = git("rev-parse", "HEAD").strip()
    write(repository, {"calc.py": FIXED})
    git("commit", "-qam", "A fix")
    env = os.environ | {"BASE": base, "TITLE": "A fix", "CHECK": GREP}
    done = subprocess.run(step[-1]["run"], shell=True, env=env, text=True, capture_output=True)
    assert done.returncode == 0 and done.stdout.startswith("Verified")


def test_work_that_needs_a_new_ignored_file_is_suspect(chimera, repository):
    write(repository, {".git/info/exclude": "local_*\n", "local_sums.py": FIXED})
    write(repository, {"calc.py": "from local_sums import add\n"})
    result = chimera("verify", "--verify", UNITTEST)
    assert result.exit_code == 1 and "only with local_sums.py" in result.stdout
