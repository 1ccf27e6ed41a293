"""Commands that keep running: their output, input, ports, writes and end."""

import asyncio
import os
import re
import shlex
import socket
import subprocess
import sys

import pytest

from chimera import shell
from chimera.agent import Agent
from chimera.conversation import Conversation
from chimera.errors import UsageError
from chimera.events import Notice, Report, ToolProgress
from chimera.executor import Executor
from chimera.snapshots import Snapshots
from chimera.testing import call
from chimera.tools.base import Effect, Tool
from chimera_tools_builtin._background.processes import Processes, addresses
from chimera_tools_builtin._browser.gate import Gate
from chimera_tools_builtin._sandboxes.landlock import Landlock
from commands_beside import MECHANISMS
from shell_processes import SLEEPER, is_running, wait_until

each_mechanism = pytest.mark.parametrize("mechanism", MECHANISMS)
SERVER = """
import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("port", server.getsockname()[1])
while True:
    with server.accept()[0] as caller:
        caller.recv(1000)
        caller.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nserved\\n")
"""


def serve(port=0):
    return shlex.join([sys.executable, "-IS", "-c", SERVER, str(port)])


def fetch(port):
    return f"exec 5<>/dev/tcp/127.0.0.1/{port} && echo >&5 && cat <&5"


def ask(port):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as server:
        server.sendall(b"\n")
        return server.makefile().read()


async def until(condition):
    await asyncio.to_thread(wait_until, condition)


@pytest.fixture
def mechanism():
    return "bubblewrap"


@pytest.fixture
def seen():
    return []


@pytest.fixture
async def runtime(mechanism, make_runtime, monkeypatch, seen):
    if mechanism == "landlock alone":
        monkeypatch.setattr(Landlock, "has_namespaces", lambda self: False)
    async with make_runtime(env=MECHANISMS[mechanism] | {"CHIMERA_HOST_EXEC": "allow"}) as runtime:
        if mechanism != "comparison" and shell.status(runtime)[0] is None:
            pytest.skip("this sandbox cannot work here")
        yield runtime.derive(sink=seen.append)


@pytest.fixture
async def tools(runtime):
    return await Executor.create(runtime)


@pytest.fixture
def start(tools, runtime):
    async def start(command, **more):
        arguments = {"command": command, "background": True, **more}
        result = await tools.call("run_shell", arguments, by_owner=True)
        return Processes.of(runtime).get(int(re.search(r"Process (\d+)", result.output)[1]))

    return start


async def port_of(entry):
    await until(lambda: entry.outside_ports)
    return next(iter(entry.listening))


@each_mechanism
async def test_commands_the_web_tools_and_the_person_reach_a_server(
    mechanism, start, tools, runtime
):
    port = await port_of(await start(serve()))
    assert "served" in await asyncio.to_thread(ask, port)
    assert (
        "served" in (await tools.call("run_shell", {"command": fetch(port)}, by_owner=True)).output
    )
    assert "served" in (await tools.call("http_get", {"url": f"http://127.0.0.1:{port}"})).output
    await Gate(lambda: addresses(runtime, None))._connect("127.0.0.1", port)
    assert not addresses(runtime, "someone's chat")
    with socket.create_server(("127.0.0.1", 0)) as own:
        theirs = own.getsockname()[1]
        knock = {"command": f"exec 5<>/dev/tcp/127.0.0.1/{theirs}"}
        assert (await tools.call("run_shell", knock, by_owner=True)).ok == (
            mechanism == "comparison"
        )
        assert not (await tools.call("http_get", {"url": f"http://127.0.0.1:{theirs}"})).ok
    assert "was stopped" in (await tools.call("shell_process", {"id": 1, "stop": True})).output
    with pytest.raises(ConnectionRefusedError):
        ask(port)


async def test_a_taken_port_is_moved_and_an_earlier_process_reaches_a_later(start, tools):
    earlier = await start("echo ready; bash")
    with socket.create_server(("127.0.0.1", 0)) as own:
        taken = own.getsockname()[1]
        later = await start(serve(taken))
        await port_of(later)
        outside = later.outside_ports[taken]
        assert outside != taken and f"localhost:{outside}" in later.state
        assert "served" in await asyncio.to_thread(ask, outside)
        Processes.of(later.runtime).refresh()
        earlier.process.write(fetch(taken) + "\n")
        await until(lambda: "served" in earlier.process.read(keep=True))


async def test_it_takes_input_gives_new_output_and_says_how_it_ended(start, tools, seen):
    await start("printf 'name? '; read name; echo hello $name; exit 3")
    result = await tools.call("shell_process", {"id": 1, "input": "Ann", "wait": 60})
    assert "hello Ann" in result.output
    await until(lambda: not Processes.of(tools._runtime).running)
    again = await tools.call("shell_process", {"id": 1})
    assert again.output == "error: Process 1 ended with exit code 3.\n(no new output)"
    (listed,) = [e for e in seen if isinstance(e, Report)][-1].data["processes"]
    assert (listed["running"], listed["exit_code"]) == (False, 3)
    assert "has ended" in (await tools.call("shell_process", {"id": 1, "input": "x"})).output
    assert "no background process 7" in (await tools.call("shell_process", {"id": 7})).output


async def test_input_is_judged_as_a_command_and_the_network_taints(start, tools, runtime):
    await start("echo ready; cat", network=True)
    typed = await tools.call("shell_process", {"id": 1, "input": "git push --force origin main"})
    assert typed.status == "refused"
    tool = runtime.one(Tool, "shell_process")
    assert set(tool.effects_of({"id": 1})) == {Effect.READS_OUTSIDE}
    assert Effect.SENDS in tool.effects_of({"id": 1, "input": "y"})


@each_mechanism
async def test_a_revert_stops_it_and_takes_back_only_its_writes(mechanism, start, tools, workspace):
    entry = await start("exec 4> log; echo ready; read _; echo one > made; echo two >&4; read _")
    entry.process.write("\n")
    await until(lambda: (workspace / "log").read_text())
    (workspace / "mine").write_text("the person's")
    await tools.call("write_file", {"path": "other", "content": "x"})
    if mechanism != "comparison":
        await until(lambda: "made" in [change.path for change in tools.journal.changes])
    restored = await asyncio.to_thread(tools.journal.revert)
    assert entry.process.result and not restored.kept
    left = {path.name for path in workspace.iterdir()} - {".chimera"}
    if mechanism == "comparison":
        assert left == set(restored.uncertain) == {"log", "made", "mine"}
    else:
        assert left == {"mine"} and not restored.uncertain


async def test_the_store_is_collected_while_it_runs(start, tools, runtime, workspace):
    snapshots = Snapshots.of(runtime)
    old = snapshots.begin("old")
    with old.step([workspace / "large"]):
        (workspace / "large").write_bytes(os.urandom(1 << 20))
    (workspace / "notes").write_text("mine")
    await start("echo changed > notes; echo ready; read _")
    await until(lambda: tools.journal.changes)
    snapshots.delete(old.id)
    assert snapshots.usage()[0] < 1 << 20
    await asyncio.to_thread(tools.journal.revert)
    assert (workspace / "notes").read_text() == "mine"


async def test_a_file_that_it_holds_open_can_be_shown_and_undone(runtime, model, workspace):
    command = "(exec 4> log; echo line >&4; echo ready; sleep 300) &"
    model.add(call("run_shell", command=command, background=True), "started")
    chat = await Conversation.open(runtime)
    await chat.send("start it")
    await until(lambda: (workspace / "log").exists() and (workspace / "log").read_text())
    assert Processes.of(runtime).running
    assert await chat.handle("/undo") == "Undid turn 1: removed log."
    assert Processes.of(runtime).get(1).process.result


async def test_a_failure_names_the_limit_of_the_sandbox(start):
    entry = await start("echo Network is unreachable; exit 1")
    await until(entry.settled.is_set)
    assert "CHIMERA_SANDBOX_NETWORK" in entry.note


async def test_a_later_write_outside_the_region_ends_it(runtime, workspace, seen):
    runtime.write_region = ["src"]
    tools = await Executor.create(runtime)
    (workspace / "notes").write_text("mine\n")
    command = "echo ready; read _; exec 4>> notes; echo more >&4; read _"
    await tools.call("run_shell", {"command": command, "background": True}, by_owner=True)
    entry = Processes.of(runtime).get(1)
    entry.process.write("\n")
    await until(entry.settled.is_set)
    assert (workspace / "notes").read_text() == "mine\n"
    assert any("outside the write region" in e.text for e in seen if isinstance(e, Notice))


@pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock alone"])
async def test_it_cannot_make_an_env_file_and_the_persons_own_stays(start, workspace):
    entry = await start("echo A=1 > .env; echo tried; read _")
    await until(lambda: "tried" in entry.to_dict()["output"])
    assert not (workspace / ".env").exists()
    (workspace / ".env").write_text("MINE=1\n")
    await asyncio.to_thread(entry.stop)
    assert (workspace / ".env").read_text() == "MINE=1\n"


async def test_it_outlives_a_turn_but_not_an_attempt(runtime, model):
    start = call("run_shell", command="echo ready; sleep 300", background=True)
    model.add(start, "started", start, "started")
    chat = await Conversation.open(runtime)
    await chat.send("start it")
    attempt = Agent(runtime)
    attempt.inner = True
    await attempt.run("start another")
    first, second = (await chat.handle("/processes")).splitlines()
    assert first.endswith("is running") and second.endswith("was stopped")
    assert "ready" in await chat.handle("/processes 1")
    assert "running" not in await chat.handle("/processes stop 1")
    with pytest.raises(UsageError):
        await chat.handle("/processes stop it")


@pytest.mark.parametrize("mechanism", ["bubblewrap", "comparison"])
async def test_it_ends_with_the_runtime(make_runtime, runtime, workspace):
    async with make_runtime(env=runtime.settings.environ) as brief:
        tools = await Executor.create(brief)
        command = f"echo ready; {SLEEPER}"
        await tools.call("run_shell", {"command": command, "background": True}, by_owner=True)
        await until(lambda: is_running(workspace))
    await until(lambda: not is_running(workspace))


@pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock", "comparison"])
def test_it_ends_when_chimera_is_killed(mechanism, make_runtime, workspace):
    runtime = make_runtime(env=MECHANISMS[mechanism])
    if mechanism != "comparison" and shell.status(runtime)[0] is None:
        pytest.skip("this sandbox cannot work here")
    program = "import sys; from chimera import runtime, shell; "
    program += "shell.start(runtime.Runtime(), sys.argv[1]); input()"
    command, env = [sys.executable, "-c", program, SLEEPER], runtime.settings.environ
    with subprocess.Popen(command, env=env, cwd=workspace, stdin=subprocess.PIPE) as chimera:
        wait_until(lambda: is_running(workspace))
        chimera.kill()
    wait_until(lambda: not is_running(workspace))


@pytest.mark.parametrize("denied", ["run_shell", "grep"])
async def test_its_tool_is_offered_only_beside_the_shell(make_runtime, model, denied):
    model.add("ok")
    await Agent(make_runtime(env={"CHIMERA_TOOLS_DENY": denied})).run("hi")
    offered = [tool.name for tool in model.requests[0].tools]
    assert ("shell_process" in offered) == (denied == "grep")


async def test_output_is_shown_while_the_command_runs(tools, seen, workspace):
    command = "echo first; until [ -e go ]; do sleep 0.05; done"
    running = asyncio.create_task(tools.call("run_shell", {"command": command}, by_owner=True))
    await until(lambda: [e.text for e in seen if isinstance(e, ToolProgress)] == ["first\n"])
    (workspace / "go").touch()
    assert (await running).output == "first"


@pytest.mark.parametrize("mechanism", ["bubblewrap", "comparison"])
@pytest.mark.parametrize("separator", ["\n", "é"])
async def test_a_cut_says_how_to_read_what_is_missing(tools, separator):
    command = f"seq -s '{separator}' 5000"
    cut = (await tools.call("run_shell", {"command": command}, by_owner=True)).output
    head, onward, tail = re.fullmatch(r"(.*)\n\[….*read on: (.*) …\]\n(.*)", cut, re.S).groups()
    middle = (await tools.call("run_shell", {"command": onward})).output
    whole = separator.join(map(str, range(1, 5001)))
    assert whole.startswith((head + middle)[:-1]) and whole.endswith(tail)
    assert len(head + middle + tail) >= len(whole)


@each_mechanism
async def test_a_command_that_waits_for_a_slow_server_reaches_it(mechanism, start, tools):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    await start(f"echo loading; until [ -e waiting ]; do sleep 0.1; done; {serve(port)}")
    waiting = f"touch waiting; until ({fetch(port)}) 2>/dev/null; do sleep 0.1; done"
    result = await tools.call("run_shell", {"command": waiting, "timeout": 30}, by_owner=True)
    assert "served" in result.output
