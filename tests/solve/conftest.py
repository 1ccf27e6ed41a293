import pytest

from snapshot_trees import write
from solve_scripts import GREP, PROJECT


@pytest.fixture
def project(workspace):
    write(workspace, PROJECT)
    return workspace


@pytest.fixture
def solve(make_runtime, project):
    """Run the capability, with no plan or review unless asked for."""

    async def run(runtime=None, **arguments):
        defaults = {"task": "fix add", "verify": GREP, "plan": False, "manager": False}
        return await (runtime or make_runtime()).invoke("solve", defaults | arguments)

    return run
