"""Seatbelt's trial and profile, without a Mac, and what is said of Landlock alone."""

import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from chimera import shell
from chimera.executor import Executor
from chimera.testing import ScriptedApprover
from chimera_tools_builtin._sandboxes import breakages, proof, seatbelt
from chimera_tools_builtin._sandboxes.bubblewrap import Bubblewrap
from chimera_tools_builtin._sandboxes.landlock import Landlock

NETSTAT = """cat <<END
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp46      0      0  *.3000                 *.*                    LISTEN
tcp6       0      0  ::1.631                *.*                    LISTEN
tcp4       0      0  10.0.0.2.50000         10.0.0.9.443           ESTABLISHED
END"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    def put(constant, script):
        (tmp_path / constant).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / constant).chmod(0o755)
        monkeypatch.setattr(seatbelt, constant, str(tmp_path / constant))

    put("_NETSTAT", NETSTAT)
    return put


@pytest.mark.parametrize(
    ("loosened", "complaint"),
    [
        ({}, None),
        ({"hidden": []}, "could read a hidden file"),
        ({"read_only": []}, "could change a protected file"),
        ({"network": True}, "could reach a server"),
        ({"network": False}, "could not use the network"),
    ],
)
async def test_the_trial_passes_a_real_sandbox_and_finds_each_hole(
    make_runtime, loosened, complaint
):
    class Loosened(Bubblewrap):
        def wrap(self, argv, rules):
            whole = replace(rules, read_only=[*rules.read_only, rules.cwd.parent])
            return super().wrap(argv, replace(whole, **loosened))

    sandbox = Loosened(make_runtime())
    if problem := sandbox.problem():
        pytest.skip(problem)
    found = proof.failure(sandbox)
    assert found == complaint or complaint in found


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "could write outside"),
        ("echo 'sandbox-exec: unbound variable' >&2; exit 65", "unbound variable"),
    ],
)
async def test_a_seatbelt_that_fails_its_trial_falls_back_to_asking(
    make_runtime, program, monkeypatch, workspace, script, why
):
    program("_PROGRAM", script)
    runtime = make_runtime(env={"CHIMERA_SANDBOX": "auto"}, approver=ScriptedApprover())
    executor = await Executor.create(runtime, only=["run_shell"])
    monkeypatch.setattr(shell, "_AUTOMATIC", ("seatbelt",))
    monkeypatch.setattr(seatbelt, "sys", type("sys", (), {"platform": "darwin"}))
    assert why in shell.status(runtime)[1]["seatbelt"]
    assert (await executor.call("run_shell", {"command": "touch made"})).status == "refused"
    assert "no sandbox" in runtime.approver.questions[0].reason


async def test_the_profile_grants_what_the_rules_do(make_runtime, program, tmp_path):
    work = tmp_path / 'a") (allow default) ("'
    for name in (".chimera/copy", ".git/config"):
        (work / name).mkdir(parents=True)
    rules = shell.Confinement(
        cwd=work,
        temp=Path("/t"),
        writable=[work, work / ".chimera/copy"],
        read_only=[work / ".git/config", Path("/keys/open")],
        hidden=[work / ".chimera", Path("/keys")],
        network=False,
        ports=[3000],
    )
    _, _, profile, *rest = seatbelt.Seatbelt(make_runtime()).wrap(["true"], rules)
    paths = dict(word.removeprefix("-D").split("=", 1) for word in rest[:-2])
    assert "allow default" not in profile and profile.count("(") == profile.count(")")

    def allows(operation, path):
        for line in profile.splitlines():
            if line.startswith(f"(allow {operation} "):
                top, *less = (paths[name] for name in re.findall(r'"(P\d+)"', line))
                if path.is_relative_to(top) and not any(map(path.is_relative_to, less)):
                    return True
        return False

    for place in (Path("/etc"), *rules.writable, *rules.read_only, *rules.hidden):
        assert allows("file-write*", place / "x") == (rules.access(place / "x") == "write")
        assert allows("file-read*", place / "x") == (rules.access(place / "x") != "none")
    assert re.findall(r'deny network-outbound .*:(\d+)"', profile) == ["631", "5432"]
    assert "*:*" not in profile


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (
            "open('/tmp/chimeras-test-' + __import__('uuid').uuid4().hex, 'w')",
            "keeps /tmp read-only",
        ),
        ("import socket; socket.socket(socket.AF_INET, socket.SOCK_DGRAM)", "no UDP"),
    ],
)
async def test_what_landlock_alone_breaks_is_named(make_runtime, monkeypatch, code, said):
    monkeypatch.setattr(Landlock, "has_namespaces", lambda self: False)
    runtime = make_runtime(env={"CHIMERA_SANDBOX": "landlock"})
    if shell.status(runtime)[0] is None:
        pytest.skip("there is no Landlock here")
    result = shell.run(runtime, shlex.join([sys.executable, "-S", "-c", code]), timeout=120)
    assert said in result.note and "AppArmor" in result.note


def test_an_old_landlock_is_blamed_for_a_forkserver_and_a_new_one_is_not():
    output = (
        "    with socket.socket(socket.AF_UNIX) as listener:\n"
        "PermissionError: [Errno 13] Permission denied\n"
    )
    rules = shell.Confinement(
        cwd=Path("/w"), temp=Path("/t"), writable=[], read_only=[], hidden=[], network=False
    )
    assert "spawn start method" in breakages.explain("pytest", output, 4, rules)
    assert not breakages.explain("pytest", output, 9, rules)
    assert not breakages.explain("pytest", "AssertionError: socket", 4, rules)
