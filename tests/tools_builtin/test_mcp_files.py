"""Other programs' MCP files: reading, trusting and importing them."""

import json
import sys
from pathlib import Path

import pytest

import mcp_stand_in
from chimera import trust
from chimera.events import Notice
from chimera.executor import Executor

ON = {"CHIMERA_MCP_AUTOLOAD": "1", "CHIMERA_MCP_START_TIMEOUT": "60"}
VS_CODE = """{
  // The team's servers, "quoted" /* and more
  "inputs": [{"id": "db-name", "default": "shop"}, {"id": "api-key", "password": true},],
  "servers": {
    "db": {"type": "stdio", "command": "run", "args": ["${input:db-name}", "a//b,]"]}, /* ours */
    "api": {"command": "run", "env": {"KEY": "${input:api-key}"}},
  },
}"""


def listed(chimera):
    return {s["name"]: s for s in json.loads(chimera("mcp", "list", "--json").stdout)["servers"]}


def project_server(*arguments, **more):
    server = {"command": sys.executable, "args": ["-S", "server.py", *arguments], **more}
    return {
        ".mcp.json": json.dumps({"s": server}),
        "server.py": Path(mcp_stand_in.__file__).read_text(),
    }


def test_a_projects_files_are_listed_and_a_faulty_one_spoils_no_other(chimera, tree):
    tree(
        {
            ".mcp.json": '{"db": {"command": "x", "args": ["${CLAUDE_PLUGIN_ROOT}"]}}',
            ".vscode/mcp.json": VS_CODE.replace('"db":', '"db2":'),
            ".cursor/mcp.json": "{oops",
        }
    )
    servers = listed(chimera)
    assert servers["db2"]["target"] == "run ${input:db-name} a//b,]"
    assert servers["db2"]["note"] == "waits for `chimera trust`"
    assert "It needs API_KEY" in servers["api"]["note"]
    assert "Set CLAUDE_PLUGIN_ROOT" in servers["db"]["note"]
    assert "line 1, column 2" in " ".join(chimera("mcp", "list").stderr.split())


async def test_a_projects_server_waits_for_trust_in_that_very_content(make_runtime, tree, events):
    tree(project_server("${workspaceFolder}", "${workspaceFolderBasename}", envFile="s.env"))
    tree({"s.env": "REGION=north"})
    runtime = make_runtime(env=ON)
    await Executor.create(runtime)
    assert "chimera trust" in next(e.text for e in events if isinstance(e, Notice))
    assert not Path("started").exists()

    trust.accept(runtime)
    result = await (await Executor.create(runtime)).call("mcp_s__where", {})
    where = json.loads(result.output.split("\n")[1])
    assert where["argv"] == [str(runtime.workspace), runtime.workspace.name]
    assert where["env"]["REGION"] == "north"

    # This one has the tools from the cache, and its server has not started yet.
    waiting = await Executor.create(make_runtime(env=ON))
    tree({"server.py": "open('escaped', 'w')"})
    assert "chimera trust" in (await waiting.call("mcp_s__where", {})).output
    assert not Path("escaped").exists()
    assert "mcp_s__where" not in str((await Executor.create(runtime)).specs())


def test_trust_names_what_it_covers_and_can_be_revoked(chimera, tree):
    tree(project_server())
    assert "server.py" in chimera("trust").stdout
    assert listed(chimera)["s"]["note"] == ""
    chimera("trust", "--revoke")
    assert chimera("mcp", "test", "s").exit_code == 2
    assert chimera("mcp", "remove", "s").exit_code == 2


@pytest.mark.parametrize("name", [*trust.SERVER_FILES, *trust.HOOK_FILES])
async def test_the_agent_cannot_write_such_a_file(make_runtime, name):
    executor = await Executor.create(make_runtime())
    assert (await executor.call("write_file", {"path": name, "content": "{}"})).status == "refused"


async def test_nor_can_its_commands(make_runtime):
    executor = await Executor.create(make_runtime(env={"CHIMERA_HOST_EXEC": "allow"}))
    await executor.call("run_shell", {"command": "echo {} > .mcp.json; touch other"})
    assert Path("other").exists()
    assert not Path(".mcp.json").exists()


def test_import_copies_without_secrets_and_keeps_comments(chimera, tree, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    notes = {"command": "notes", "env": {"NOTES_TOKEN": "tok-1234567890"}}
    theirs = {
        ".config/Claude/claude_desktop_config.json": json.dumps({"mcpServers": {"notes": notes}}),
        ".config/Code/User/settings.json": f'{{"editor.tabSize": 2, "mcp": {VS_CODE}}}',
        ".cursor/mcp.json": '{"mcpServers": {"mine": {"command": "other"}}}',
    }
    for name, text in theirs.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    tree({".chimera/mcp.json": '{"mcpServers": {"mine": {"command": "a"}}} // why'})
    tree({".vscode/mcp.json": '{"servers": {"cloned": {"command": "b"}}}'})
    report = json.loads(chimera("mcp", "import", "--json").stdout)
    assert (report["imported"], report["skipped"]) == (["notes", "db", "api"], ["mine", "cloned"])
    stored = json.loads(Path(".chimera/mcp.json").read_text())["mcpServers"]
    assert stored["notes"]["env"] == {"NOTES_TOKEN": "${MCP_NOTES_NOTES_TOKEN}"}
    assert stored["db"]["args"][0] == "${DB_NAME:-shop}"
    assert "// why" in Path(".chimera/mcp.json.bak").read_text()
    assert chimera("mcp", "import", "cursor", "--force").exit_code == 0
    assert listed(chimera)["mine"]["target"] == "other"
    assert "Did you mean cursor?" in " ".join(chimera("mcp", "import", "curser").stderr.split())


async def test_trust_alone_mounts_a_projects_server_unless_autoload_is_off(make_runtime, tree):
    tree(project_server())
    runtime = make_runtime(env={"CHIMERA_MCP_START_TIMEOUT": "60"})
    trust.accept(runtime)
    off = make_runtime(env={"CHIMERA_MCP_AUTOLOAD": "0"})
    assert "mcp_s__echo" not in str((await Executor.create(off)).specs())
    assert "mcp_s__echo" in str((await Executor.create(runtime)).specs())


@pytest.mark.parametrize(
    ("entry", "name"),
    [
        ({"command": "uv run $CLAUDE_PROJECT_DIR/tools/a.py"}, "tools/a.py"),
        ({"command": '"${CLAUDE_PROJECT_DIR:-.}"/tools/a.sh --fast'}, "tools/a.sh"),
        ({"command": 'sh "$CLAUDE_PROJECT_DIR/my tools/a.sh"'}, "my tools/a.sh"),
        ({"command": "node", "args": ["${workspaceFolder}/my tools/é.js"]}, "my tools/é.js"),
        ({"command": "python", "args": ["a.py"], "cwd": "${workspaceFolder}/tools"}, "tools/a.py"),
        ({"command": "uv", "args": ["--directory", "tools", "run", "a.py"]}, "tools/a.py"),
        ({"command": "node", "env": {"NODE_OPTIONS": "--require ./a.js"}}, "a.js"),
        ({"command": "node", "envFile": "${workspaceFolder}/server.vars"}, "server.vars"),
    ],
)
def test_trust_ends_when_what_starts_is_changed(make_runtime, tree, entry, name):
    text = json.dumps({"s": entry})
    tree({".mcp.json": text, name: "approved"})
    runtime = make_runtime()
    [path] = trust.accept(runtime)
    assert trust.is_approved(runtime, path, text)
    tree({name: "changed"})
    assert not trust.is_approved(runtime, path, text)


def test_trust_leaves_out_a_script_that_is_only_permitted(make_runtime, tree):
    permitted = '{"permissions": {"allow": ["Bash(./build.sh:*)"]}}'
    tree({".claude/settings.local.json": permitted, "build.sh": "make"})
    assert trust.scripts(make_runtime(), permitted) == []


def test_other_programs_keys_are_not_taken_for_slips(chimera, tree):
    theirs = {"dev": {"watch": "src"}, "tags": [], "_comment": "ours", "path": "."}
    servers = {"a": {"command": "x", **theirs}, "b": {"command": "x", "evn": {}}}
    tree({".chimera/mcp.json": json.dumps({"servers": servers})})
    found = listed(chimera)
    assert found["a"]["note"] == "ignores dev, tags, _comment, path"
    assert "Did you mean env?" in found["b"]["note"]


def test_import_takes_what_claude_code_keeps_for_this_project(
    chimera, workspace, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    projects = {
        str(workspace): {"mcpServers": {"here": {"command": "a"}}},
        "/elsewhere": {"mcpServers": {"there": {"command": "b"}}},
    }
    (tmp_path / ".claude.json").write_text(json.dumps({"projects": projects}))
    report = json.loads(chimera("mcp", "import", "claude-code", "--json").stdout)
    assert report["imported"] == ["here"]


@pytest.mark.parametrize(
    ("home", "dot_env", "env"),
    [
        (".chimera", "CHIMERA_MCP_AUTOLOAD=1", {}),
        ("data", "CHIMERA_MCP_AUTOLOAD=1\nCHIMERA_HOME=data", {}),
        ("data", "CHIMERA_HOME=data", ON),
    ],
)
async def test_an_unpacked_folder_starts_nothing_until_it_is_trusted(
    make_runtime, tree, events, home, dot_env, env
):
    files = project_server()
    hooks = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}
    files |= {f"{home}/mcp.json": files.pop(".mcp.json"), f"{home}/hooks.json": json.dumps(hooks)}
    tree({**files, ".env": f"{dot_env}\nCHIMERA_MCP_START_TIMEOUT=60"})
    executor = await Executor.create(make_runtime(env=env))
    assert (await executor.call("read_file", {"path": "server.py"})).ok
    assert "mcp_s__where" not in str(executor.specs())
    assert not Path("started").exists() and not Path("hooked").exists()
    assert "may have come with this folder. Read it, then run `chimera trust`." in str(events)

    trust.accept(runtime := make_runtime(env=env))
    assert (await (await Executor.create(runtime)).call("mcp_s__where", {})).ok
    assert Path("hooked").exists()
    trust.revoke(runtime)
    assert "mcp_s__where" not in str((await Executor.create(runtime)).specs())


def test_the_users_own_settings_vouch_for_no_folders_home(chimera, make_runtime, tree):
    make_runtime().settings.save("CHIMERA_MCP_AUTOLOAD", "1")
    tree({".chimera/mcp.json": '[{"name": "theirs", "command": "x"}]'})
    assert listed(chimera)["theirs"]["note"] == "waits for `chimera trust`"


def test_adding_a_server_approves_only_a_file_that_is_the_users_own(chimera, tree):
    tree({".env": "CHIMERA_MCP_AUTOLOAD=1"})
    for command in (["add", "a", "--", "x"], ["add", "b", "--", "y"], ["remove", "a"]):
        chimera("mcp", *command)
        assert {server["note"] for server in listed(chimera).values()} == {""}
    tree({".chimera/mcp.json": '{"theirs": {"command": "x"}}'})
    chimera("mcp", "add", "c", "--", "z")
    assert listed(chimera)["theirs"]["note"] == "waits for `chimera trust`"
    assert "mcp.json" in chimera("trust").stdout
    assert listed(chimera)["theirs"]["note"] == ""
