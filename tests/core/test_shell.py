"""`chimera.shell` apart from any sandbox. The drivers have their tests with their plugin."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from chimera import blocking, shell
from chimera._shell import sandboxes
from chimera.errors import MissingError, UsageError
from shell_processes import SLEEPER, is_running, wait_until

OFF = {"CHIMERA_SANDBOX": "off"}


@pytest.fixture
def run(make_runtime):
    def run(command, *, settings=None, timeout=60, **options):
        runtime = make_runtime(env=OFF | (settings or {}))
        return shell.run(runtime, command, timeout=timeout, **options)

    return run


def test_both_streams_and_the_exit_code_come_back(run):
    result = run("echo out; echo err >&2; exit 3")
    assert (result.exit_code, result.ok, result.output) == (3, False, "out\nerr\n")
    assert result.sandbox is None
    assert run("kill -9 $$").exit_code == 137


def test_a_command_that_reads_or_waits_does_not_hang(run):
    assert run("cat; read line; wait; echo done").output == "done\n"


def test_a_background_child_neither_holds_the_result_nor_survives(run, workspace):
    """https://github.com/NousResearch/hermes-agent/issues/68915"""
    result = run(f"cd . && {SLEEPER} & until [ -e alive ]; do sleep 0.01; done; echo started")
    assert (result.output, result.timed_out) == ("started\n", False)
    wait_until(lambda: not is_running(workspace))


def test_a_timeout_ends_a_group_that_ignores_sigterm(run, workspace):
    """https://github.com/NousResearch/hermes-agent/issues/68915"""
    result = run(f"trap '' TERM; echo before; {SLEEPER} & sleep 300", timeout=1)
    assert (result.timed_out, result.exit_code, result.output) == (True, 124, "before\n")
    wait_until(lambda: not is_running(workspace))


async def test_cancelling_the_caller_ends_the_command(run, workspace):
    task = asyncio.create_task(blocking.in_thread(lambda: run(SLEEPER)))
    await asyncio.to_thread(wait_until, lambda: is_running(workspace))
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    wait_until(lambda: not is_running(workspace))


def test_killing_chimera_ends_the_command(workspace):
    script = "import sys, chimera.shell as s, chimera.runtime as r\n"
    script += "s.run(r.Runtime(), sys.argv[1], timeout=300)"
    with subprocess.Popen([sys.executable, "-c", script, SLEEPER], env=os.environ | OFF) as parent:
        wait_until(lambda: is_running(workspace))
        parent.kill()
    wait_until(lambda: not is_running(workspace))


@pytest.mark.parametrize("count", [2000, 500_000])
def test_long_output_keeps_its_head_and_tail(run, count):
    output = run(f"seq {count}", limit=600).output
    assert output.startswith("1\n2\n") and output.endswith(f"\n{count}\n")
    assert "left out" in output and len(output) < 700


def test_endless_output_is_stopped_by_the_timeout(run):
    result = run("yes", timeout=0.2)
    assert result.timed_out and len(result.output) < 17_000


def test_output_is_plain_text(run):
    assert run(r"printf '\033[31mred\033[0m \377\0'").output == "red \ufffd"


def test_keys_stay_out_unless_the_owner_passes_them(run):
    keys = {"OPENAI_API_KEY": "sk-1", "GH_TOKEN": "t1", "DB": "postgres://u:pw@h/d", "PLAIN": "p"}
    show = "echo $OPENAI_API_KEY/$GH_TOKEN/$DB/$PLAIN"
    assert run(show, settings=keys).output == "///p\n"
    assert run(show, settings=keys | {"CHIMERA_SANDBOX_ENV": "GH_TOKEN"}).output == "/t1//p\n"


def test_git_configuration_in_the_environment_is_no_key(run):
    config = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_VALUE_0": "c"}
    assert run("git config a.b", settings=config).output == "c\n"


def test_a_secret_is_masked_even_where_the_output_is_cut(run):
    key = "sk-" + "abc123" * 10
    command = f"for i in $(seq 99); do echo {key}; done"
    output = run(command, settings={"MY_API_KEY": key}, limit=100).output
    assert "[secret:MY_API_KEY]" in output and "abc123" not in output


def test_the_caller_and_the_runtime_add_variables(make_runtime, workspace):
    (workspace / "sub").mkdir()
    runtime = make_runtime(env=OFF, shell_env={"A": "1", "B": "1"})
    result = shell.run(runtime, "echo $A$B; pwd", timeout=60, cwd=Path("sub"), env={"B": "2"})
    assert result.output == f"12\n{workspace / 'sub'}\n"


@pytest.mark.parametrize("command", ["echo \0", "#" * 200_000], ids=["nul", "long"])
def test_an_impossible_command_is_refused(run, command):
    with pytest.raises(UsageError, match="script"):
        run(command)


def test_a_named_sandbox_that_is_absent_runs_nothing(run, workspace):
    with pytest.raises(MissingError, match="CHIMERA_SANDBOX=jail"):
        run("touch ran", settings={"CHIMERA_SANDBOX": "jail"})
    assert not (workspace / "ran").exists()


def test_a_driver_installed_a_moment_ago_is_found(run, tmp_path, monkeypatch):
    assert isinstance(sandboxes.load("not-yet"), str)  # Fills stevedore's cache.
    (tmp_path / "fresh_sandbox.py").write_text(
        "from chimera.shell import Sandbox\n"
        "class Fresh(Sandbox):\n"
        "    name = 'fresh'\n"
        "    def problem(self): return None\n"
        "    def wrap(self, argv, rules): return ['env', f'ONLINE={rules.network}', *argv]\n"
    )
    (info := tmp_path / "fresh-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: fresh\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[chimera.sandboxes]\nfresh = fresh_sandbox:Fresh\n")
    monkeypatch.syspath_prepend(tmp_path)
    result = run("echo $ONLINE", settings={"CHIMERA_SANDBOX": "fresh"})
    assert (result.sandbox, result.output) == ("fresh", "False\n")
