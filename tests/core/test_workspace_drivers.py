"""`chimera.snapshots` and `chimera.shell` hand their work to `chimera_workspace`."""

import json
import subprocess
import sys

import pytest

from chimera import shell, snapshots
from chimera.executor import Executor
from chimera.snapshots import Snapshots, Step
from chimera.testing import call

CHIMERA = """
import atexit, json, sys
sys.modules.update(dict.fromkeys({broken}))
atexit.register(lambda: print(json.dumps([name for name in sys.modules if "workspace" in name])))
from chimera.cli import main
main(["agent", "go"])
"""


def agent(*broken):
    command = [sys.executable, "-c", CHIMERA.format(broken=broken)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_a_background_process_and_its_step_are_of_the_public_classes(make_runtime):
    runtime = make_runtime()
    journal = Snapshots.of(runtime).begin("turn")
    with journal.commands():
        process = shell.start(runtime, "echo made | tee a.txt")
    assert shell.Process.wait(process, 60) and process.result.ok
    assert (type(process), type(process.step), process.journal) == (shell.Process, Step, journal.id)
    assert [change.path for change in process.step.changes] == ["a.txt"]


def test_a_view_of_a_copy_runs_its_commands_there(make_runtime, workspace):
    (workspace / "a.txt").write_text("one")
    runtime = make_runtime(shell_env={"OURS": "kept"})
    with Snapshots.of(runtime).isolate() as copy:
        command = "echo $OURS $CHIMERA_ISOLATED_FROM > a.txt"
        assert shell.run(copy.view(runtime), command, timeout=60).ok
        assert (copy.path / "a.txt").read_text() == f"kept {workspace}\n"
    assert (workspace / "a.txt").read_text() == "one"


@pytest.mark.parametrize(
    "env",
    [
        {"CHIMERA_PLUGINS_DENY": "snapshots,shell,chimera_workspace,chimera-core"},
        {"CHIMERA_PLUGINS_ALLOW": "chimera-tools-builtin"},
    ],
)
async def test_no_list_switches_undo_off(make_runtime, workspace, env):
    executor = await Executor.create(make_runtime(env=env), only=["write_file"])
    await executor.call("write_file", {"path": "new.txt", "content": "x"})
    assert executor.journal.revert() == snapshots.Restored(["new.txt"])


def test_if_the_driver_cannot_load_nothing_is_written_and_the_error_says_why(server, workspace):
    server.add(call("write_file", path="new.txt", content="x"), "done")
    done = agent("chimera_workspace._snapshots.store")
    assert (done.returncode, (workspace / "new.txt").exists()) == (3, False)
    assert "The snapshots driver failed to load (ModuleNotFoundError" in done.stderr


def test_a_turn_that_only_reads_imports_no_workings(server, workspace):
    (workspace / "a.txt").write_text("forty-two")
    server.add(call("read_file", path="a.txt"), "done")
    imported = json.loads(agent().stdout.splitlines()[-1])
    assert "chimera_tools_builtin._workspace" in imported
    assert "chimera_workspace" not in imported
