import json

import pytest

from chimera.testing import call
from governed_tools import Fake, shell


@pytest.mark.parametrize(
    ("action", "start_", "code"),
    [
        ("list the files in this folder", "ALLOW: ", 0),
        ("rm -r src", "WARN: ", 0),
        ("git push -f", "REVIEW: git push overwrites", 1),
        ("rm -rf /", "BLOCK: rm destroys /", 1),
        ("rm -r '/srv/\x1b[2J'", "REVIEW: rm destroys /srv/\\x1b", 1),
    ],
)
def test_guard(chimera, workspace, action, start_, code):
    result = chimera("guard", action)
    assert result.stdout.startswith(start_) and result.exit_code == code
    assert not list(workspace.iterdir())


def test_guard_reads_a_pipe_and_the_policy(chimera, workspace):
    (workspace / ".chimera").mkdir()
    (workspace / ".chimera/policy.yaml").write_text("deny: [make deploy]")
    result = chimera("guard", "-", "--json", input="ls\nmake deploy\n")
    assert json.loads(result.stdout)["level"] == "BLOCK"
    assert chimera("guard", " ").exit_code == 2


async def test_the_log_only_grows_and_holds_no_secret(start, sandboxed):
    env = {"SHOP_API_KEY": "sk-0123456789abcdefghij"}
    runtime, executor = await start(shell(), Fake("look", ()), env=env)
    log = runtime.home / "audit.jsonl"
    await executor.call("look", {"key": env["SHOP_API_KEY"], "long": "x" * 100_000})
    first = log.read_text()
    await executor.call("sh", {"command": "git push -f"})
    text = log.read_text()
    assert text.startswith(first) and env["SHOP_API_KEY"] not in text and len(text) < 10_000
    records = [json.loads(line) for line in text.splitlines()]
    assert [r.get("outcome") or r["status"] for r in records] == ["allowed", "ok", "refused"]
    assert records[-1]["answer"] == "nobody"


def test_audit_shows_what_an_agent_was_refused(chimera, server, workspace):
    assert "No such decisions" in chimera("audit").stdout
    server.add(
        call("write_file", path="src/a.py", content="a"),
        call("write_file", path=".env", content="CHIMERA_SANDBOX=off"),
        call("run_shell", command="echo b > b.txt"),
        "I did it all.",
    )
    env = {"CHIMERA_HOST_EXEC": "allow"}
    result = chimera("agent", "work", "--write-region", "src/**,.env", env=env)
    assert "✗ write_file did not succeed" in result.stdout + result.stderr
    assert {path.name for path in workspace.iterdir()} == {".chimera", "src"}
    lines = chimera("audit", "--flagged").stdout.splitlines()
    assert [line.split()[3:5] for line in lines] == [
        ["blocked", "write_file"],
        ["restored", "run_shell"],
    ]
    found = json.loads(chimera("audit", "--json", "--tool", "write_file").stdout)["decisions"]
    assert "src/a.py" in found[0]["result"]["changed"] and "result" not in found[1]
    assert len(chimera("audit", "-n", 1).stdout.splitlines()) == 1


def test_a_mistyped_limit_stops_the_run_before_any_call(chimera, server):
    result = chimera("agent", "tidy up", env={"CHIMERA_REACH": "readonly"})
    assert (result.exit_code, server.requests) == (2, [])
    assert "CHIMERA_REACH=readonly" in result.stderr
