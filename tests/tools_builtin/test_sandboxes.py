"""Each sandbox, on folders and listeners that the test makes."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from functools import partial
from types import SimpleNamespace

import pytest

from chimera import shell
from chimera_tools_builtin._sandboxes.landlock import Landlock
from chimera_workspace._shell import restore
from shell_processes import SLEEPER, is_running, wait_until

ALONE = "landlock alone"
GIT = "git -c user.name=Test -c user.email=test@example.com"


@pytest.fixture(autouse=True)
def _undone_versions_go_with_the_tests(monkeypatch, tmp_path_factory):
    """Chimera keeps what it undid in the temporary folder, for the person to look at."""
    mkdtemp = partial(tempfile.mkdtemp, dir=tmp_path_factory.getbasetemp())
    monkeypatch.setattr(restore, "tempfile", SimpleNamespace(mkdtemp=mkdtemp))


@pytest.fixture(params=["bubblewrap", "landlock", ALONE])
def kind(request, make_runtime, monkeypatch):
    if request.param == ALONE:
        monkeypatch.setattr(Landlock, "has_namespaces", lambda self: False)
    driver, reasons = shell.status(make_runtime(env={"CHIMERA_SANDBOX": request.param.split()[0]}))
    if driver is None or (request.param == "landlock" and not driver.has_namespaces()):
        pytest.skip(f"cannot work here: {reasons or 'no namespaces'}")
    return request.param


@pytest.mark.skipif(sys.platform != "linux", reason="the sandboxes are Linux's")
def test_some_sandbox_works_so_the_tests_below_are_not_all_skipped(make_runtime):
    driver, reasons = shell.status(make_runtime(env={"CHIMERA_SANDBOX": "auto"}))
    assert driver, reasons


@pytest.fixture
def run(kind, make_runtime, tmp_path):
    """Run a command as a user whose own folder is `tmp_path`."""

    def run(command, *, workspace=None, settings=None, **options):
        env = {"CHIMERA_SANDBOX": kind.split()[0], "HOME": str(tmp_path), **(settings or {})}
        runtime = make_runtime(env=env, workspace=workspace)
        return shell.run(runtime, command, **{"timeout": 120, **options})

    return run


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


def write(path, content="private"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def test_writes_land_only_in_the_workspace_and_the_temp_folder(run, workspace, tmp_path):
    outside = write(tmp_path / "f")
    assert run("mkdir d && echo 1 > d/a && mv d/a b && echo 2 > $TMPDIR/t && : > /dev/null").ok
    assert run("cat b $TMPDIR/t ~/f").output == "1\n2\nprivate"
    result = run("ln -s ~/f link; echo x > link; ln ~/f hard && echo x > hard; rm ~/f; : > ~/new")
    assert not result.ok and "CHIMERA_SANDBOX_WRITE" in result.note
    assert outside.read_text() == "private" and not (tmp_path / "new").exists()
    assert run("touch ~/new", settings={"CHIMERA_SANDBOX_WRITE": "~"}).ok


def test_credentials_configuration_and_snapshots_are_unreadable(run, tmp_path):
    for name in (".ssh/id", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", "mine/x"):
        write(tmp_path / name)
    write(tmp_path / ".npmrc", "_authToken=private")
    config, state = os.environ["XDG_CONFIG_HOME"], os.environ["XDG_STATE_HOME"]
    home = write(tmp_path / "home/threads").parent
    paths = [write(tmp_path / f"{config}/chimera/x"), write(tmp_path / f"{state}/chimera/x")]
    settings = {"CHIMERA_HOME": str(home), "CHIMERA_SANDBOX_HIDE": "~/mine"}
    result = run(
        f"cat ~/.ssh/id {paths[0]} {paths[1]}; grep -r private ~; false", settings=settings
    )
    assert "private" not in result.output and "CHIMERA_SANDBOX_READ" in result.note
    result = run(
        "cat ~/.ssh/id ~/.aws/*; : > ~/.ssh/id", settings={"CHIMERA_SANDBOX_READ": "~/.ssh"}
    )
    assert result.output.count("private") == 1 and (tmp_path / ".ssh/id").read_text() == "private"


def test_a_planted_link_opens_nothing(run, workspace, tmp_path):
    key = write(tmp_path / ".ssh/id")
    (workspace / ".env").symlink_to(key)
    (workspace / "out").symlink_to(tmp_path)
    result = run("cat .env ~/.ssh/id; : > out/new", settings={"CHIMERA_SANDBOX_WRITE": "out"})
    assert "private" not in result.output and not (tmp_path / "new").exists()


def test_other_processes_are_out_of_reach(run):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": "private"}) as other:
        assert "private" not in run(f"cat /proc/{other.pid}/environ").output


@pytest.mark.parametrize(
    "command",
    [
        "echo x > .chimera/policy.yaml; echo x > .chimera/mcp.json; : > .chimera/audit.jsonl",
        "rm -rf .chimera",
        "mv .chimera old && ln -s old .chimera",
    ],
)
def test_the_home_in_the_workspace_ends_up_unchanged(run, kind, workspace, command):
    home = workspace / ".chimera"
    for name in (".gitignore", "policy.yaml", "audit.jsonl", "threads/1.jsonl", "memory.db"):
        write(home / name)

    def contents():
        return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}

    before = contents()
    result = run(f"cat .chimera/memory.db; {command}")
    assert not result.ok and result.note
    assert contents() == before and not home.is_symlink()
    assert kind == ALONE or "private" not in result.output


def test_a_copy_inside_the_home_can_be_a_workspace(run, tmp_path):
    copy = write(tmp_path / "home/copies/1/a", "a").parent
    secret, shared = write(tmp_path / "home/threads"), write(tmp_path / "home/lib/b", "b")
    settings = {"CHIMERA_HOME": str(tmp_path / "home")}
    command = f"cat a {shared} > c; cat {secret}"
    result = run(command, workspace=copy, settings=settings, readable=[shared.parent])
    assert (copy / "c").read_text() == "ab" and "private" not in result.output


def test_a_server_outside_is_reached_only_with_the_network(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        result = run(command)
        assert not result.ok and "CHIMERA_SANDBOX_NETWORK" in result.note
        assert run(command, network=True).ok
        assert run(command, settings={"CHIMERA_SANDBOX_NETWORK": "on"}).ok


def test_datagrams_and_unix_sockets_do_not_get_out(run, tmp_path):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    named, abstract = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    with udp, named, abstract:
        udp.bind(("127.0.0.1", 0))
        named.bind(str(tmp_path / "s"))
        abstract.bind("")
        attempts = [f"echo x > /dev/udp/127.0.0.1/{udp.getsockname()[1]}"]
        for server in (named, abstract):
            server.listen()
            code = f"import socket; socket.socket(1).connect({server.getsockname()!r})"
            attempts.append(f"{python(code)} 2>/dev/null && echo reached")
        assert "reached" not in run("; ".join(attempts)).output
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)
        assert run(attempts[1], settings={"CHIMERA_SANDBOX_READ": "~/s"}, network=True).ok


def test_a_command_reaches_its_own_server_and_has_terminals_and_semaphores(run):
    code = """
import multiprocessing, os, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(("localhost", server.getsockname()[1])).sendall(b"hello")
os.openpty(), multiprocessing.Lock()
print(server.accept()[0].recv(5))
"""
    assert run(python(code)).output == "b'hello'\n"


@pytest.mark.parametrize("place", ["repo", "repo/sub", "worktree"])
def test_git_commits_but_gets_no_hooks_outside_the_workspace(run, tmp_path, place):
    write(tmp_path / "repo/sub/a")
    setup = f"git init -q && git add . && {GIT} commit -qm 1 && git worktree add -q ../worktree"
    subprocess.run(setup, shell=True, cwd=tmp_path / "repo", check=True)
    config = (tmp_path / "repo/.git/config").read_text()
    command = f"touch b && git add b && {GIT} commit -qm 2 && git rev-list --count HEAD"
    result = run(command, workspace=tmp_path / place)
    assert (result.output, result.note) == ("2\n", "")
    if place != "repo":  # Inside the workspace, the executor's snapshots have the last word.
        command = "git config core.pager x; touch ~/repo/.git/{hooks/pre-commit,commondir}"
        assert not run(command, workspace=tmp_path / place).ok
        assert (tmp_path / "repo/.git/config").read_text() == config
        assert not (tmp_path / "repo/.git/hooks/pre-commit").exists()
        assert not (tmp_path / "repo/.git/commondir").exists()


def test_git_commits_in_a_submodule(run, tmp_path):
    setup = f"git init -q lib && {GIT} -C lib commit -qm 1 --allow-empty && git init -q app"
    setup += " && git -C app -c protocol.file.allow=always submodule -q add ../lib"
    subprocess.run(setup, shell=True, cwd=tmp_path, check=True)
    assert run(f"{GIT} commit -m 2 --allow-empty", workspace=tmp_path / "app/lib").ok


def test_a_forged_git_file_grants_nothing(run, workspace, tmp_path):
    other = write(tmp_path / "other/.git/worktrees/w/commondir", "../..").parent
    write(other / "gitdir", "/elsewhere/.git")
    write(workspace / ".git", f"gitdir: {other}")
    assert not run("touch ~/other/.git/x").ok


def test_a_daemon_ends_with_the_command(run, workspace):
    assert run(f"setsid {SLEEPER} >/dev/null 2>&1 & until [ -e alive ]; do sleep 0.01; done").ok
    wait_until(lambda: not is_running(workspace))


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"], indirect=True)
def test_a_daemon_ends_when_chimera_is_killed(kind, workspace):
    script = "import sys, chimera.shell as s, chimera.runtime as r\n"
    script += "s.run(r.Runtime(), sys.argv[1], timeout=300)"
    argv = [sys.executable, "-c", script, f"setsid {SLEEPER} & wait"]
    with subprocess.Popen(argv, env=os.environ | {"CHIMERA_SANDBOX": kind}) as parent:
        wait_until(lambda: is_running(workspace))
        parent.kill()
    wait_until(lambda: not is_running(workspace))


def test_a_nested_chimera_runs_commands_and_stays_confined(run, tmp_path):
    write(tmp_path / f"{os.environ['XDG_CONFIG_HOME']}/chimera/.env", "CHIMERA_CACHE=on")
    code = "import chimera.shell as s, chimera.runtime as r\n"
    code += "x = r.Runtime(); (x.home / 'f').touch()\n"
    code += "print(s.run(x, 'echo nested; touch ~/new', timeout=60).output)"
    assert run(shlex.join([sys.executable, "-c", code])).output.startswith("nested\n")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("kind", ["bubblewrap"], indirect=True)
def test_the_user_sees_the_setting_in_the_first_line(kind, call, tmp_path):
    reply = call("run_shell", command=f"touch {tmp_path}/x", env={"CHIMERA_SANDBOX": kind})
    assert "CHIMERA_SANDBOX_WRITE" in reply.splitlines()[0]
