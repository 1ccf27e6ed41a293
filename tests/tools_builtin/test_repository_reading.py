"""Started in a subfolder, the agent reads the repository. A gateway's chats do not."""

import subprocess

import pytest

from chimera import shell
from chimera.testing import call
from chimera.tools.base import Tool
from chimera_tools_builtin._sandboxes.landlock import Landlock


@pytest.fixture
def top(workspace, tree, monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    tree({"lib/shared.py": "quince = 1\n", "app/main.py": "quince\n", ".env": "A=quince"})
    tree({".chimera/thread": "quince", ".gitignore": "built\n", "built/x.py": "quince"})
    monkeypatch.chdir(workspace / "app")
    return workspace


@pytest.mark.parametrize(("flags", "reads"), [((), True), (("-w", "."), False)])
def test_only_without_a_named_workspace(top, server, chimera, flags, reads):
    server.add(call("read_file", path="../lib/shared.py"), "ok")
    assert chimera("agent", "hi", *flags).exit_code == 0
    messages = server.requests[-1].body["messages"]
    assert ("quince = 1" in messages[-1]["content"]) == reads
    assert ("whole repository: .." in messages[0]["content"]) == reads


async def test_each_reading_tool_names_paths_that_can_be_used_again(top, make_runtime):
    runtime = make_runtime(reads_repository=True)

    def use(name, **arguments):
        return runtime.one(Tool, name).run(**arguments)

    found = use("grep", pattern="quince", path="..")
    assert found == "main.py:1:quince\n../lib/shared.py:1:quince = 1"
    assert use("grep", pattern="quince") == "main.py:1:quince"
    assert use("glob", pattern="../**/*.py") == "main.py\n../lib/shared.py"
    assert use("list_dir", path=str(top / "lib")) == "shared.py"
    for closed in ("../.env", "../.chimera/thread", "../../other"):
        assert use("read_file", path=closed).startswith("error:")
    assert "outside the workspace" in use("write_file", path="../lib/shared.py", content="")


@pytest.mark.parametrize("who", [{"scope": "telegram:1"}, {"chat": "telegram:1"}, "home"])
async def test_never_for_a_chat_or_in_a_home_folder(top, make_runtime, monkeypatch, who):
    if who == "home":
        monkeypatch.setenv("HOME", str(top))
        who = {}
    tool = make_runtime(reads_repository=True, **who).one(Tool, "read_file")
    assert "outside the workspace" in tool.run(path="../lib/shared.py")


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "landlock alone"])
async def test_commands_read_it_too_except_a_chats(top, make_runtime, monkeypatch, kind):
    if kind == "landlock alone":
        monkeypatch.setattr(Landlock, "has_namespaces", lambda self: False)
    runtime = make_runtime(env={"CHIMERA_SANDBOX": kind.split()[0]})
    if shell.status(runtime)[0] is None:
        pytest.skip(f"{kind} cannot work here")
    command = "cat ../lib/shared.py ../.git/HEAD; git status; cat main.py > copy && cat copy"
    assert "quince = 1" in shell.run(runtime, command, timeout=120).output
    result = shell.run(runtime.derive(scope="telegram:1"), command, timeout=120)
    assert result.ok and result.output.endswith("quince\n")
    assert "quince = 1" not in result.output and "refs/heads" not in result.output
