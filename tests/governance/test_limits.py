import os

import pytest

from chimera.tools.base import Effect
from governed_tools import Fake, Script, shell, writer

REGION = ["src/**", "*.py", "docs/", "!src/vendor"]


@pytest.mark.parametrize(
    ("env", "usable"),
    [
        ({}, "look fetch mystery mail put sh"),
        ({"CHIMERA_REACH": "workspace"}, "look fetch mystery mail put"),
        ({"CHIMERA_REACH": "read_only"}, "look fetch"),
        ({"CHIMERA_TOOLS_ALLOW": "m*,look", "CHIMERA_TOOLS_DENY": "mail"}, "look mystery"),
    ],
)
async def test_reach_and_lists_decide_what_is_offered_and_runs(start, sandboxed, env, usable):
    tools = [
        Fake("look", ()),
        Fake("fetch", {Effect.READS_OUTSIDE}),
        Fake("mystery", None),
        Fake("mail", {Effect.SENDS}),
        writer(),
        shell(),
    ]
    _, executor = await start(*tools, env=env)
    for tool in tools:
        await executor.call(tool.name, {"path": "a", "command": "ls"}, by_owner=True)
    assert [tool.name for tool in tools if tool.calls] == usable.split()
    offered = {spec.name for spec in executor.specs()}
    assert [tool.name for tool in tools if tool.name in offered] == usable.split()


@pytest.mark.parametrize(
    ("path", "ok"),
    [
        ("src/a/.b.txt", True),
        ("./setup.py", True),
        ("docs/a/b.md", True),
        ("tests/a.py", False),
        ("src/vendor/a.py", False),
        ("src/../README.md", False),
        ("src/link", False),
        ("../a.py", False),
    ],
)
async def test_the_region_binds_file_tools_beforehand(start, workspace, path, ok):
    (workspace / "src").mkdir()
    (workspace / "src/link").symlink_to("../README.md")
    tool = writer()
    _, executor = await start(tool, write_region=REGION)
    result = await executor.call("put", {"path": path})
    assert (result.ok, bool(tool.calls)) == (ok, ok)


async def test_the_region_binds_commands_afterwards(start, workspace):
    (workspace / "README.md").write_text("mine")
    (workspace / "LICENSE").write_text("mine")
    _, executor = await start(write_region=["src/deep/*.py"], env={"CHIMERA_SANDBOX": "auto"})
    text = (
        "mkdir -p src/deep out; touch src/deep/a.py src/b.py out/c; echo x >README.md; rm LICENSE"
    )
    result = await executor.call("run_shell", {"command": text}, by_owner=True)
    assert "outside the write region" in result.reason and "README.md" in result.output
    left = {p.as_posix()[len(str(workspace)) + 1 :] for p in workspace.rglob("*")}
    assert {path for path in left if not path.startswith(".chimera")} == {
        *("LICENSE", "README.md", "src", "src/deep", "src/deep/a.py")
    }
    assert (workspace / "README.md").read_text() == "mine"


async def test_a_file_in_a_folder_that_cannot_be_entered_is_judged_by_name(start, monkeypatch):
    def stat(path, stat=os.stat, **options):  # As for anyone but root.
        if str(path).endswith("locked/file"):
            raise PermissionError(path)
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", stat)
    _, executor = await start(Script(), write_region=["src/**"])
    result = await executor.call("script", {"text": "mkdir -p src/locked; touch src/locked/file"})
    assert result.ok, result.reason


async def test_testing_and_committing_fit_in_any_region(start):
    _, executor = await start(Script(), write_region=["src/**"])
    text = "git init -q; mkdir -p src t/__pycache__ .pytest_cache; touch t/__pycache__/a.pyc"
    assert (await executor.call("script", {"text": text})).ok


async def test_nothing_runs_that_the_audit_log_cannot_record(start):
    runtime, executor = await start(look := Fake("look", ()))
    (runtime.home / "audit.jsonl").mkdir()
    result = await executor.call("look", {})
    assert (result.status, look.calls) == ("refused", [])
    assert "audit log" in result.reason
