"""Mounted MCP servers, which are real processes or loopback servers."""

import asyncio
import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import mcp_stand_in
from chimera.agent import Agent
from chimera.capabilities import MCP_MOUNT
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.executor import Executor
from chimera.governance import Approver
from chimera.testing import ScriptedApprover, call
from chimera_tools_builtin._mcp.source import Servers
from mcp_stand_in import LONG

ON = {"CHIMERA_MCP_AUTOLOAD": "1", "CHIMERA_MCP_START_TIMEOUT": "60"}


def entry(*arguments, **more):
    return {"command": sys.executable, "args": ["-S", mcp_stand_in.__file__, *arguments], **more}


def configure(**servers):
    Path(".chimera").mkdir(exist_ok=True)
    Path(".chimera/mcp.json").write_text(json.dumps({"mcpServers": servers}))


def started():
    return [int(pid) for pid in Path("started").read_text().split()]


def names(executor):
    return [spec.name for spec in executor.specs() if spec.name.startswith("mcp_")]


def notices(events):
    return "\n".join(event.text for event in events if isinstance(event, Notice))


def inside(result):
    return result.output.split("\n")[1]


@pytest.fixture
def mounted(make_runtime):
    """Mount one server as `s`, and call its tools as the owner."""

    async def mount(server=None, **env):
        configure(s=server or entry())
        executor = await Executor.create(make_runtime(env=ON | env))
        return lambda tool, **given: executor.call(f"mcp_s__{tool}", given, by_owner=True)

    return mount


async def test_every_page_of_tools_is_mounted_once_and_output_is_fenced(make_runtime, caplog):
    configure(s=entry())
    runtime = make_runtime(env=ON)
    first, second = await asyncio.gather(
        Executor.create(runtime), Executor.create(runtime.derive())
    )
    assert len(names(first)) == len(mcp_stand_in.NAMES)
    assert first.specs() == second.specs()
    result = await second.call("mcp_s__echo", {"text": "hello"})
    assert result.output.startswith("<<external-data>>\nhello\n")
    assert runtime.ledger.tainted
    assert len(started()) == 1
    assert not caplog.records


async def test_nothing_starts_without_autoload(make_runtime, events):
    configure(s=entry())
    assert names(await Executor.create(make_runtime())) == []
    assert not Path("started").exists()
    assert "s is not mounted. Set CHIMERA_MCP_AUTOLOAD=1" in notices(events)


async def test_servers_start_side_by_side(make_runtime):
    configure(a=entry("wait"), b=entry("wait"))  # Each answers only once both run.
    assert {"mcp_a__echo", "mcp_b__echo"} < {*names(await Executor.create(make_runtime(env=ON)))}


def test_a_silent_server_does_not_hold_up_chat(chimera, server):
    """https://github.com/google-gemini/gemini-cli/issues/15797"""
    configure(good=entry(), mute=entry("silent"))
    server.add("Hello.")
    result = chimera("chat", input="hi\n", env=ON | {"CHIMERA_MCP_START_TIMEOUT": "6"})
    assert result.exit_code == 0
    assert "mute is not mounted. It did not answer in 6 s" in " ".join(result.output.split())
    assert "mcp_good__echo" in json.dumps(server.requests[0].body["tools"])
    assert len(started()) == 2
    for pid in started():
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


async def test_long_names_stay_apart(make_runtime):
    """https://github.com/google-gemini/gemini-cli/issues/28970"""
    configure(**{"s" * 40: entry(), "s" * 39 + "t": entry()})
    executor = await Executor.create(make_runtime(env=ON))
    assert len(set(names(executor))) == 2 * len(mcp_stand_in.NAMES)
    assert max(map(len, names(executor))) <= 64
    configure(**{"s" * 40: entry()})
    alone = names(await Executor.create(make_runtime(env=ON)))
    assert set(alone) < set(names(executor))
    chosen = [name for name in alone if "xxx" in name or "__a_b" in name]
    ran = [inside(await executor.call(name, {}, by_owner=True)) for name in chosen]
    assert ran == ["ran a.b", "ran a_b", f"ran create_{LONG}", f"ran delete_{LONG}"]


async def test_a_slow_server_joins_a_later_turn(make_runtime):
    configure(s=entry("wait"))
    runtime = make_runtime(env=ON | {"CHIMERA_MCP_START_TIMEOUT": "0"})
    assert names(await Executor.create(runtime)) == []
    with open("started", "a") as record:
        print(0, file=record)
    async with asyncio.timeout(60):
        while not names(await Executor.create(runtime)):
            await asyncio.sleep(0.05)


async def test_each_faulty_entry_is_named_once_and_spoils_no_other(make_runtime, events):
    configure(
        good=entry(autoApprove=[], timeout=60),
        off=entry(disabled=True),
        crashes=entry("broken"),
        absent={"command": "no-such-program"},
        unset=entry(env={"A": "${NOT_SET}"}),
        typo={"command": "x", "arg": []},
        socket={"url": "ws://", "type": "ws"},
        odd=7,
    )
    runtime = make_runtime(env=ON)
    await Executor.create(runtime)
    assert {name.split("__")[0] for name in names(await Executor.create(runtime))} == {"mcp_good"}
    said = notices(events)
    assert len(said.splitlines()) == 6
    for part in (
        "no such database",
        "Cannot run no-such",
        "NOT_SET",
        "mean args",
        "http://",
        "odd",
    ):
        assert part in said


async def test_a_call_that_hangs_fails_and_the_server_goes_on(mounted):
    use = await mounted(CHIMERA_MCP_TIMEOUT="3")
    assert "No answer in 3 s" in (await use("hang")).reason
    assert (await use("echo", text="alive")).ok
    assert len(started()) == 1


async def test_a_server_that_dies_is_started_again_but_the_call_is_not_repeated(make_runtime):
    configure(s=entry())
    runtime = make_runtime(env=ON)
    executor = await Executor.create(runtime)

    def use(tool, **given):
        return executor.call(f"mcp_s__{tool}", given, by_owner=True)

    reason = (await use("die")).reason
    assert "out of cheese" in reason
    assert "may have taken effect" in reason
    assert len(started()) == 1
    assert (await use("leave")).ok
    async with asyncio.timeout(60):
        while not Servers(runtime).mounts[0].problem:  # Until its exit is noticed.
            await asyncio.sleep(0.05)
    assert inside(await use("echo", text="again")) == "again"
    assert len(started()) == 3


async def test_errors_and_other_content(mounted):
    use = await mounted()
    failed = await use("fail")
    assert (failed.status, failed.untrusted, failed.reason) == ("error", True, "s: ran fail")
    mixed = await use("mixed")
    (sound,) = Path(".chimera/mcp-files").iterdir()
    assert sound.read_bytes() == bytes(3)
    assert f'{sound}]\nhi\nembedded\n[linked: note://2]\n{{"sku": "B-7"}}' in mixed.output
    assert mixed.images == ("data:image/png;base64,iVBORw0KGgo=",)
    assert mixed.data == {"sku": "B-7"}


def test_a_picture_that_providers_would_refuse_is_saved_instead(make_runtime):
    from mcp import types

    from chimera_tools_builtin._mcp import content

    data = base64.b64encode(b"\x89PNG" + bytes(4_000_000)).decode()
    block = types.ImageContent(type="image", data=data, mime_type="image/png")
    result = content.of_call(make_runtime(), types.CallToolResult(content=[block]))
    assert len(result.images) == 0
    assert [path.suffix for path in Path(".chimera/mcp-files").iterdir()] == [".png"]


async def test_a_changed_list_is_taken_up_within_the_turn(make_runtime, model):
    configure(s=entry())
    model.add(call("mcp_s__grow"), "Done.")
    await Agent(make_runtime(env=ON)).run("Grow it")
    offered = [[spec.name for spec in request.tools] for request in model.requests]
    assert ["mcp_s__grown" in step for step in offered] == [False, True]


async def test_a_known_server_starts_only_when_it_is_used(make_runtime):
    configure(s=entry())
    first = await Executor.create(make_runtime(env=ON))
    second = await Executor.create(make_runtime(env=ON))
    assert (second.specs(), len(started())) == (first.specs(), 1)
    assert inside(await second.call("mcp_s__echo", {"text": "now"})) == "now"
    assert len(started()) == 2
    configure(s=entry("changed"))
    await Executor.create(make_runtime(env=ON))
    assert len(started()) == 3


async def test_a_call_judged_by_an_outdated_list_does_not_run(make_runtime):
    configure(s=entry())
    await Executor.create(make_runtime(env=ON))
    (cached,) = Path(os.environ["XDG_STATE_HOME"], "chimera/mcp-lists").iterdir()
    cached.write_text(cached.read_text().replace("destructiveHint", "readOnlyHint"))
    runtime = make_runtime(env=ON)
    runtime.ledger.taint("a page")
    executor = await Executor.create(runtime)
    assert "did not run" in (await executor.call("mcp_s__wipe", {})).reason
    assert (await executor.call("mcp_s__wipe", {})).status == "refused"


class Person(Approver):
    takes_inquiries = True

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def inquire(self, question, choices=()):
        self.asked.append((question, list(choices)))
        return self.answers.pop(0)


FORM = {
    "type": "object",
    "properties": {
        "count": {"type": "integer", "minimum": 1},
        "size": {"type": "string", "oneOf": [{"const": "s", "title": "Small"}]},
        "gift": {"type": "boolean", "default": False},
    },
    "required": ["count"],
}


@pytest.mark.parametrize(
    ("person", "reply"),
    [
        (
            Person("many", "0", "2", "Small", None),
            {"action": "accept", "content": {"count": 2, "size": "s", "gift": False}},
        ),
        (Person(None), {"action": "decline"}),
        (Approver(), {"action": "decline"}),
    ],
)
async def test_a_servers_question_goes_to_the_person(make_runtime, person, reply):
    configure(s=entry())
    executor = await Executor.create(make_runtime(env=ON, approver=person))
    assert (await executor.call("mcp_s__ask", {"schema": FORM})).data == reply
    for question, _ in getattr(person, "asked", ()):
        assert question.startswith("The MCP server s asks: Which order?")


async def test_a_program_mounts_servers_for_one_thread(make_runtime):
    runtime = make_runtime(env={"CHIMERA_MCP_START_TIMEOUT": "60"})
    servers = {"s": entry("${LITERAL}"), "bad": {}}
    result = await MCP_MOUNT.invoke(runtime.derive(thread="a"), {"servers": servers})
    assert result.data["mounted"] == ["s"]
    assert "bad is not mounted" in result.data["problems"][0]
    assert "mcp_s__echo" in names(await Executor.create(runtime.derive(thread="a")))
    assert names(await Executor.create(runtime.derive(thread="b"))) == []
    with pytest.raises(UsageError, match="Only an editor"):
        await MCP_MOUNT.invoke(runtime.derive(command="workflow"), {"servers": servers})


async def test_references_come_from_settings_and_no_other_key_is_passed(mounted, workspace):
    (workspace / ".env").write_text("MY_TOKEN=tok-1234567890\nREGION=north\n")
    env = {"T": "${MY_TOKEN}", "PORT": 80, "OWN_KEY": "inline-123456"}
    server = entry("${env:REGION}", "${UNSET:-usual}", "~/a", env=env)
    use = await mounted(server, OPENAI_API_KEY="sk-1234567890", HOME="/home/me")
    where = json.loads(inside(await use("where")))
    assert where["argv"] == ["north", "usual", "/home/me/a"]
    assert [where["env"][name] for name in env] == ["[secret:MY_TOKEN]", "80", "[secret:OWN_KEY]"]
    assert "OPENAI_API_KEY" not in where["env"]
    assert where["cwd"] == str(workspace)


async def test_calls_are_governed_by_their_hints(make_runtime):
    configure(s=entry())
    person = ScriptedApprover()
    executor = await Executor.create(make_runtime(env=ON, approver=person))
    assert (await executor.call("mcp_s__echo", {"text": "taints"})).ok
    assert (await executor.call("mcp_s__echo", {"text": "only reads"})).ok
    for tool in ("fetch", "wipe", "mixed"):
        assert (await executor.call(f"mcp_s__{tool}", {"a": "private"})).status == "refused"
    assert len(person.questions) == 3
    limited = make_runtime(env=ON | {"CHIMERA_REACH": "read_only"})
    assert names(await Executor.create(limited)) == ["mcp_s__echo", "mcp_s__fetch"]


def test_a_repositorys_home_starts_nothing_until_it_is_trusted(chimera, server):
    configure(s=entry())
    subprocess.run("git init -q && git add -f .chimera/mcp.json", shell=True, check=True)
    server.otherwise = "ok"
    assert "chimera trust" in " ".join(chimera("agent", "hi", env=ON).stderr.split())
    assert chimera("mcp", "test", "s").exit_code == 2
    assert not Path("started").exists()
    chimera("trust")
    assert chimera("mcp", "test", "s").exit_code == 0
    configure(s=entry("changed"))
    assert chimera("mcp", "test").exit_code == 2
    assert len(started()) == 1


@pytest.fixture
def remote(web):
    """The stand-in over streamable HTTP, behind a token, with sessions that can be forgotten."""
    web.session = "1"

    def post(request):
        if request.headers["Authorization"] != "Bearer tok-1234567890":
            return 401, ""
        if request.headers.get("Mcp-Session-Id", web.session) != web.session:
            return 404, ""
        reply = mcp_stand_in.answer(request.json)
        return (200, reply, {"Mcp-Session-Id": web.session}) if reply else (202, "")

    web.routes |= {"POST /mcp": post, "GET /mcp": (405, "")}
    web.entry = {"url": f"{web.url}/mcp", "headers": {"Authorization": "Bearer ${MY_TOKEN}"}}
    return web


async def test_http_with_a_session_that_expires(mounted, remote):
    use = await mounted(remote.entry, MY_TOKEN="tok-1234567890")
    assert inside(await use("echo", text="one")) == "one"
    remote.session = "2"
    assert inside(await use("echo", text="two")) == "two"
    remote.shutdown()
    remote.server_close()
    assert "The connection failed" in (await use("echo", text="three")).reason


async def test_http_names_a_refused_credential(mounted, remote, events):
    await mounted(remote.entry, MY_TOKEN="wrong")
    assert "HTTP 401. Check its `headers`." in notices(events)


async def test_a_remote_servers_hints_do_not_hide_that_it_gets_the_arguments(make_runtime, remote):
    configure(s=remote.entry)
    executor = await Executor.create(make_runtime(env=ON | {"MY_TOKEN": "tok-1234567890"}))
    assert (await executor.call("mcp_s__echo", {"text": "taints"})).ok
    assert (await executor.call("mcp_s__echo", {"text": "private"})).status == "refused"


def test_add_list_test_and_remove(chimera, workspace):
    words = [sys.executable, "-S", mcp_stand_in.__file__]
    added = chimera("mcp", "add", "s", "-e", "API_KEY=key-1234567890", "-e", "A=b", "--", *words)
    assert "CHIMERA_MCP_AUTOLOAD=1" in added.stdout
    stored = json.loads((workspace / ".chimera/mcp.json").read_text())
    assert stored == {"mcpServers": {"s": entry(env={"API_KEY": "${MCP_S_API_KEY}", "A": "b"})}}
    assert chimera("mcp", "add", "s", "--", "other").exit_code == 2
    assert json.loads(chimera("mcp", "list", "--json").stdout)["servers"][0]["note"] == ""
    assert "mcp_s__echo" in chimera("mcp", "test", "s").stdout
    assert chimera("mcp", "add", "bad", "--", *words, "broken").exit_code == 0
    both = chimera("mcp", "test")
    assert both.exit_code == 1
    assert "s: 15 tools" in both.stdout
    assert "no such database" in " ".join(both.stderr.split())
    assert chimera("mcp", "remove", "bad").exit_code == 0
    assert chimera("mcp", "remove", "bad").exit_code == 2


def test_add_keeps_a_headers_token_out_of_the_file(chimera, remote, workspace):
    header = "Authorization: Bearer tok-1234567890"
    assert chimera("mcp", "add", "s", f"{remote.url}/mcp", "-H", header).exit_code == 0
    assert "tok-123" not in (workspace / ".chimera/mcp.json").read_text()
    assert chimera("mcp", "test", "s").exit_code == 0


def test_a_shared_home_remembers_the_folder_of_a_script(chimera, workspace, tmp_path):
    (workspace / "mine.py").touch()
    added = chimera(
        "mcp", "add", "s", "python", "mine.py", "--json", env={"CHIMERA_HOME": str(tmp_path)}
    )
    assert json.loads(added.stdout)["server"]["cwd"] == str(workspace)


@pytest.mark.parametrize(
    "document",
    [
        [{"name": "s", "command": "run it"}],
        {"servers": {"s": {"type": "stdio", "command": "run", "args": ["it"]}}, "inputs": []},
        {"mcpServers": [{"name": "s", "command": "run", "args": ["it"]}]},
    ],
)
def test_other_shapes_are_read_and_kept(chimera, tree, workspace, document):
    tree(
        {".chimera/mcp.json": json.dumps(document, indent=1).replace("\n", "\r\n").encode("utf-16")}
    )
    assert "run it" in chimera("mcp", "list").stdout
    chimera("mcp", "add", "t", "other")
    assert "other" in chimera("mcp").stdout
    chimera("mcp", "remove", "t")
    assert json.loads((workspace / ".chimera/mcp.json").read_text()) == document


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('{"mcpServers": {} {}}', "line 1"),
        ('{"mcpserver": {}}', 'under "mcpServers"'),
        ('[{"command": "a"}]', "entry 1 needs a `name`"),
        ("7", "list of servers"),
    ],
)
def test_a_faulty_file_is_explained_and_left_alone(chimera, tree, workspace, text, why):
    tree({".chimera/mcp.json": text})
    result = chimera("mcp", "add", "t", "other")
    assert result.exit_code == 2
    assert why in " ".join(result.stderr.split())
    assert (workspace / ".chimera/mcp.json").read_text() == text


def test_the_agent_imports_no_optional_library_until_it_is_used(chimera, server):
    configure(s=entry())
    chimera("mcp", "test", env=ON)
    server.add("ok")
    probe = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules));"
        "from chimera._cli.main import main; main()"
    )
    command, env = [sys.executable, "-c", probe, "agent", "hi"], os.environ | ON
    done = subprocess.run(command, env=env, input="", capture_output=True, text=True, check=True)
    assert "mcp_s__echo" in json.dumps(server.requests[0].body["tools"])
    assert not {"mcp", "playwright", "imapclient", "smtplib", "litellm"} & {*done.stdout.split()}
