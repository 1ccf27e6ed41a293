import pytest

from chimera.contracts import Diagnostic
from chimera.tools.base import Effect, Tool
from chimera_tools_builtin._sandboxes.bubblewrap import Bubblewrap
from chimera_tools_builtin._sandboxes.landlock import Landlock


def test_the_model_learns_how_a_command_ended(call):
    assert call("run_shell", command="cd . && sleep 300 & echo started") == "started"
    assert call("run_shell", command="true") == "(no output)"
    assert call("run_shell", command="echo why; exit 2") == "error: exit code 2\nwhy"
    assert call("run_shell", command="sleep 300", timeout=0.1).startswith(
        "error: stopped after 0.1"
    )


def test_the_network_makes_a_command_one_that_sends(make_runtime):
    tool = make_runtime().one(Tool, "run_shell")
    assert set(tool.effects_of({"command": "x"})) == {Effect.RUNS}
    assert {Effect.SENDS, Effect.READS_OUTSIDE} < set(tool.effects_of({"network": True}))


def findings(runtime):
    return runtime.one(Diagnostic, "sandbox").findings(runtime)


def test_doctor_says_when_there_is_no_sandbox_and_why(make_runtime, monkeypatch):
    off, undo = findings(make_runtime(env={"CHIMERA_SANDBOX": "off"}))
    assert off.state == "warning" and "CHIMERA_SANDBOX=off" in off.detail
    assert undo.state == "warning" and "compares the workspace" in undo.detail
    monkeypatch.setattr(Landlock, "problem", lambda self: "too old")
    none, _ = findings(make_runtime(env={"PATH": "/nowhere"}))
    assert "bwrap is not installed" in none.detail and "too old" in none.detail
    (named,) = findings(make_runtime(env={"CHIMERA_SANDBOX": "landlock"}))
    assert named.state == "error"


async def test_doctor_tries_a_governed_command_and_says_if_it_fails(make_runtime, monkeypatch):
    monkeypatch.setattr(Bubblewrap, "problem", lambda self: None)
    monkeypatch.setattr(Bubblewrap, "wrap", lambda *_: ["sh", "-c", "echo no mount; exit 1"])
    runtime = make_runtime(env={"CHIMERA_SANDBOX": "bubblewrap"})
    outcome = await runtime.invoke("doctor", {})
    assert not outcome.ok and "fails in bubblewrap: no mount" in outcome.output
    assert '"tool": "doctor"' in (runtime.home / "audit.jsonl").read_text()


def test_landlock_takes_over_and_doctor_names_its_limits(make_runtime, monkeypatch):
    runtime = make_runtime(env={"CHIMERA_SANDBOX_NETWORK": "on"})
    monkeypatch.setattr(Bubblewrap, "problem", lambda self: "broken")
    monkeypatch.setattr(Landlock, "has_namespaces", lambda self: False)
    if problem := Landlock(runtime).problem():
        pytest.skip(problem)
    used, limits, undo = findings(runtime)
    assert "watches each command's writes" in undo.detail
    assert "run in landlock (bubblewrap: broken)" in used.detail and "network on" in used.detail
    assert "CHIMERA_HOME" in limits.detail


def test_a_bwrap_in_the_workspace_is_never_run(make_runtime, tree, workspace):
    tree({"bin/bwrap": "#!/bin/sh\n"})
    (workspace / "bin/bwrap").chmod(0o755)
    runtime = make_runtime(env={"PATH": f"{workspace}/bin:bin"})
    assert Bubblewrap(runtime).problem() == "bwrap is not installed"


def test_text_that_begins_with_error_is_no_failure(call, tree):
    tree({"build.log": "error: E0433\n"})
    assert call("run_shell", command="cat build.log") == "exit code 0\nerror: E0433"
    assert call("read_file", path="build.log") == "[from line 1]\nerror: E0433\n"
