"""The protocol's reference server, over each transport."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from chimera.conversation import Conversation
from chimera.events import ToolProgress
from chimera.executor import Executor
from chimera.governance import Approver

pytestmark = pytest.mark.install

PACKAGE = "@modelcontextprotocol/server-everything@2026.8.31"
# It would listen on every address.
ON_LOOPBACK = """
const {Server} = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port, done) {
  return listen.call(this, Number(port), "127.0.0.1", done);
};
"""


class Person(Approver):
    takes_inquiries = True

    async def inquire(self, question, choices=()):
        return None if "(optional)" in question else "Ada"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("everything")
    subprocess.run(["npm", "install", "--silent", "--prefix", folder, PACKAGE], check=True)
    (folder / "loopback.cjs").write_text(ON_LOOPBACK)
    script = folder / "node_modules/.bin/mcp-server-everything"
    return ["node", "--require", str(folder / "loopback.cjs"), str(script)]


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
def entry(request, program):
    if request.param == "stdio":
        yield {"command": program}
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ExitStack() as stack:
        env = os.environ | {"PORT": str(port)}
        process = stack.enter_context(subprocess.Popen([*program, request.param], env=env))
        stack.callback(process.terminate)
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield {"url": f"http://127.0.0.1:{port}/{'sse' if request.param == 'sse' else 'mcp'}"}


async def test_tools_content_resources_questions_and_prompts(make_runtime, model, events, entry):
    Path(".chimera").mkdir()
    Path(".chimera/mcp.json").write_text(json.dumps({"mcpServers": {"e": entry}}))
    env = {"CHIMERA_MCP_AUTOLOAD": "1", "CHIMERA_MCP_START_TIMEOUT": "60"}
    runtime = make_runtime(env=env, approver=Person())
    executor = await Executor.create(runtime)

    async def use(tool, **arguments):
        result = await executor.call(f"mcp_e__{tool}", arguments, by_owner=True)
        assert result.ok, result.output
        return result

    assert "5" in (await use("get-sum", a=2, b=3)).output
    assert (await use("get-tiny-image")).images[0].startswith("data:image/png")
    assert "humidity" in (await use("get-structured-content", location="Chicago")).data
    assert "demo://" in (await use("get-resource-links", count=2)).output
    assert (
        "Resource 2"
        in (await use("get-resource-reference", resourceType="Blob", resourceId=2)).output
    )
    first = (await use("read_resource")).data[0]
    assert "Everything" in (await use("read_resource", uri=first)).output
    await use("trigger-long-running-operation", duration=0.2, steps=2)
    assert "1 of 2\n" in [event.text for event in events if isinstance(event, ToolProgress)]
    assert "Name: Ada" in (await use("trigger-elicitation-request")).output

    model.add("Sunny.")
    await (await Conversation.open(runtime)).handle("/e:args-prompt Oslo")
    assert "Oslo" in model.requests[0].messages[-1].content
