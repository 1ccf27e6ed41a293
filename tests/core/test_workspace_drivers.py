"""`chimera.snapshots` and `chimera.shell` are contracts, which `chimera_workspace` fills in."""

import inspect
import json
import subprocess
import sys

import pytest

from chimera import shell, snapshots
from chimera._entry_points import driver
from chimera.executor import Executor
from chimera.snapshots import Copy, Journal, Snapshots, Step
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


def parameters(member):
    function = member.fget if isinstance(member, property) else member
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("contract", [Snapshots, Journal, Step, Copy, shell.Process])
def test_the_driver_fills_in_every_method_with_the_same_defaults(contract):
    name = contract.__module__.removeprefix("chimera.")
    workings = getattr(driver(name), contract.__name__)
    methods = {
        name: member
        for name, member in vars(contract).items()
        if inspect.isfunction(member) or isinstance(member, property)
    }
    methods.pop("view", None)  # The contract's own.
    assert len(methods) > 1
    for name, member in methods.items():
        assert parameters(vars(workings)[name]) == parameters(member), name


def test_the_classes_are_called_and_recognised_as_any_others(workspace, tmp_path):
    (workspace / "a.txt").write_text("one")
    kept = Snapshots(workspace, tmp_path / "home")
    journal = kept.begin("turn")
    with journal.step([workspace / "a.txt"]) as step:
        (workspace / "a.txt").write_text("two")
    (tmp_path / "copy").mkdir()
    copy = Copy(kept, tmp_path / "copy")
    made = {Snapshots: kept, Journal: journal, Step: step, Copy: copy}
    assert all(isinstance(instance, kind) for kind, instance in made.items())
    assert (copy.path / "a.txt").read_text() == "two"


def test_a_programs_own_subclass_gets_the_workings(make_runtime):
    class Labelled(Snapshots):
        def begin(self, label):
            return super().begin(f"mine: {label}")

    mine = Labelled.of(make_runtime())
    assert isinstance(mine, Labelled)
    assert mine.open(mine.attempt("one").id).label == "mine: one"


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
