"""MCP servers and an OpenAPI description that others wrote, installed from their registries."""

import json
import subprocess
import sys
import tarfile

import jsonschema
import pytest

from chimera.agent import Agent
from chimera.testing import call

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

ON = {"CHIMERA_MCP_AUTOLOAD": "1", "CHIMERA_MCP_START_TIMEOUT": "120"}


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_git_and_filesystem_servers(chimera, server, workspace, tmp_path):
    packages, python = tmp_path / "python", tmp_path / "python/bin/python"
    run(sys.executable, "-m", "venv", packages)
    run(python, "-m", "pip", "install", "-q", "--no-compile", "mcp-server-git==2026.10.19")
    run("npm", "install", "--prefix", tmp_path, "@modelcontextprotocol/server-filesystem@2026.8.31")
    run("git", "init", "-q")
    (workspace / "a.txt").write_text("kettle")
    chimera("mcp", "add", "git", "--", python, "-m", "mcp_server_git", "--repository", ".")
    chimera("mcp", "add", "fs", "--", tmp_path / "node_modules/.bin/mcp-server-filesystem", ".")
    assert chimera("mcp", "test", env=ON).exit_code == 0

    server.add(
        call("mcp_fs__write_file", path=str(workspace / "b.txt"), content="teapot"),
        call("mcp_fs__read_text_file", path=str(workspace / "a.txt")),
        call("mcp_git__git_status", repo_path=str(workspace)),
        call("mcp_fs__write_file", path=str(workspace / "a.txt"), content=""),
        "Done.",
    )
    chimera("agent", "Make b.txt, and look around", env=ON)
    results = [request.body["messages"][-1]["content"] for request in server.requests[1:]]
    assert (workspace / "b.txt").read_text() == "teapot"
    assert results[1].startswith("<<external-data>>\nkettle")
    assert "Untracked files" in results[2]
    assert "b.txt" in results[2]
    assert "refused" in results[3]
    assert (workspace / "a.txt").read_text() == "kettle"


async def test_githubs_description(make_runtime, model, web, tmp_path):
    archive = run("npm", "pack", "--silent", "@octokit/openapi@24.0.0", cwd=tmp_path).strip()
    with tarfile.open(tmp_path / archive, "r|gz") as package:
        member = next(m for m in package if m.name.endswith("/api.github.com.json"))
        (tmp_path / "github.json").write_bytes(text := package.extractfile(member).read())
    env = {"CHIMERA_OPENAPI": str(tmp_path / "github.json"), "OPENAPI_GITHUB_BASE_URL": web.url}
    runtime = make_runtime(env=env | {"OPENAPI_GITHUB_TOKEN": "tok-1234567890"})

    found = (await runtime.invoke("openapi_tools", {"spec": env["CHIMERA_OPENAPI"]})).data
    assert found["skipped"] == []
    operations = sum(map(len, json.loads(text)["paths"].values()))
    assert len({tool["name"] for tool in found["tools"]}) == operations > 1000
    for tool in found["tools"]:
        jsonschema.Draft202012Validator.check_schema(tool["parameters"])

    web.routes["POST /repos/a/b/issues"] = 201, {"number": 1}
    create = call("api_github__issues_create", owner="a", repo="b", body={"title": "Leak"})
    model.add(call("search_tools", query="create an issue"), create, "Done.")
    turn = await Agent(runtime).run("Report the leak")
    assert len(model.requests[0].tools) < 20
    assert create.name in [spec.name for spec in model.requests[1].tools]
    assert "HTTP 201" in turn.calls[1].output
    assert web.seen[0].json == {"title": "Leak"}
    assert web.seen[0].headers["Authorization"] == "Bearer tok-1234567890"
