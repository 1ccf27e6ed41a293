"""`chimera acp`, driven by the protocol's official client library."""

import asyncio
import base64
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import acp
import pytest
from acp import schema

import mcp_stand_in
from chimera.conversation import Options
from chimera.runtime import Runtime
from chimera.testing import Reply, call
from chimera_acp._agent import EditorAgent
from chimera_acp._calls import diffs

PUSH = call("run_shell", command="git push -f")


class Editor:
    def __init__(self):
        self.updates, self.asked, self.choices = [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, [option.kind for option in options]))
        choice = self.choices.pop(0)
        if choice == "never":
            await asyncio.Event().wait()
        if choice == "broken":
            raise acp.RequestError.internal_error()
        outcome = schema.AllowedOutcome(option_id=choice)
        if choice == "cancelled":
            outcome = schema.DeniedOutcome()
        return schema.RequestPermissionResponse(outcome=outcome)

    async def create_elicitation(self, message, mode, **_):
        last = mode.requested_schema.properties["answer"].enum[-1]
        return schema.AcceptElicitationResponse(content={"answer": last})

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)


def said(text):
    return [schema.TextContentBlock(text=text)]


def last_message(server):
    return server.requests[-1].body["messages"][-1]["content"]


@pytest.fixture
def connect(server):
    """Join an editor to an agent in this process, over a pair of sockets."""

    @asynccontextmanager
    async def connect(**capabilities):
        ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        agent, editor = (
            EditorAgent(Runtime().derive(command="acp"), Options(shortcuts=True)),
            Editor(),
        )
        serving = asyncio.create_task(
            acp.run_agent(agent, theirs[1], theirs[0], observers=[agent.observe])
        )
        link = acp.connect_to_agent(editor, ours[1], ours[0], use_unstable_protocol=True)
        await link.initialize(1, schema.ClientCapabilities(**capabilities))
        try:
            yield link, editor
        finally:
            await link.close()
            ours[1].close()
            await serving
            await agent.close()
            theirs[1].close()

    return connect


async def begin(link, workspace, servers=()):
    return (await link.new_session(cwd=str(workspace), mcp_servers=list(servers))).session_id


async def test_the_real_command_takes_a_whole_turn_with_an_approval(server, workspace, tmp_path):
    (workspace / "a.py").write_text("x = 1\n")
    server.add(
        call("plan", steps=["Edit", "Push", "Report"], done=1),
        call("write_file", path="a.py", content="x = 2\n"),
        PUSH,
        "It is all done now.",
    )
    editor = Editor()
    editor.choices = ["once"]
    spawned = acp.spawn_agent_process(editor, "chimera", "acp", env=os.environ, cwd=tmp_path)
    async with spawned as (link, process):
        assert (await link.initialize(acp.PROTOCOL_VERSION)).agent_capabilities.load_session
        session = await begin(link, workspace)
        assert (await link.prompt(session, said("mend it"))).stop_reason == "end_turn"
        process.stdin.close()
        assert await process.wait() == 0

    assert "It is all done now." in editor.text() and "governance: 1 approved" in editor.text()
    assert "It is all done now." not in [u.content.text for u in editor.of("agent_message_chunk")]
    statuses = [entry.status for entry in editor.of("plan")[0].entries]
    assert statuses == ["completed", "in_progress", "pending"]
    write, push = editor.of("tool_call")
    edit = editor.of("tool_call_update")[0].content[0]
    assert (write.kind, edit.path) == ("edit", str(workspace / "a.py"))
    assert (edit.old_text, edit.new_text) == ("x = 1\n", "x = 2\n")
    [(asked, kinds)] = editor.asked
    assert (
        asked.tool_call_id == push.tool_call_id and "git push -f" in asked.content[0].content.text
    )
    assert kinds == ["allow_once", "allow_always", "allow_always", "reject_once"]
    assert (workspace / ".chimera/sessions" / f"{session}.jsonl").exists()
    assert not list(tmp_path.iterdir())


async def test_anything_but_a_yes_refuses(connect, server, workspace):
    async with connect() as (link, editor):
        session = await begin(link, workspace)
        for choice in ("no", "cancelled", "broken", "made-up"):
            editor.choices, editor.updates = [choice], []
            server.add(PUSH, "ok")
            await link.prompt(session, said("push"))
            assert "governance: 1 refused" in editor.text()
            assert editor.of("tool_call_update")[-1].status == "failed"


async def test_cancelling_ends_the_turn_and_the_session_goes_on(connect, server, workspace):
    async with connect() as (link, editor):
        session = await begin(link, workspace)
        editor.choices = ["never"]
        server.add(PUSH, Reply("late", delay=200), "still here")
        for under_way in (lambda: editor.asked, lambda: len(server.requests) == 2):
            turn = asyncio.create_task(link.prompt(session, said("go")))
            await editor.until(under_way)
            await link.cancel(session)
            assert (await turn).stop_reason == "cancelled"
        assert editor.of("tool_call_update")[-1].status == "failed"
        await link.prompt(session, said("there?"))
        assert "still here" in editor.text()


async def test_a_thread_is_listed_loaded_and_undone(connect, server, workspace):
    server.add(call("write_file", path="a.txt", content="1\n"), "Written.")
    async with connect() as (link, editor):
        session = await begin(link, workspace)
        await link.prompt(session, said("write it"))
        live = editor.text()
    async with connect() as (link, editor):
        [listed] = (await link.list_sessions(cwd=str(workspace))).sessions
        assert (listed.session_id, listed.title) == (session, "write it")
        await link.load_session(str(workspace), session, [])
        assert (editor.text("user_message_chunk"), editor.text()) == ("write it", live)
        assert editor.of("tool_call_update")[0].content[0].old_text is None
        names = [c.name for c in editor.of("available_commands_update")[0].available_commands]
        assert "undo" in names and "new" not in names
        await link.prompt(session, said("/reset"))
        await link.prompt(session, said("/undo"))
        assert "editor's own threads" in editor.text() and not (workspace / "a.txt").exists()


async def test_files_selections_pages_and_pictures(connect, server, workspace):
    def embedded(uri, text):
        resource = schema.TextResourceContents(uri=uri, text=text)
        return schema.EmbeddedResourceContentBlock(resource=resource)

    path = workspace / "my notes.md"
    path.write_text("PEAR")
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
    server.add("one", "two")
    async with connect() as (link, _):
        session = await begin(link, workspace)
        linked = schema.ResourceContentBlock(uri=path.as_uri(), name="notes")
        selected = embedded(f"{path.as_uri()}#L3:4", "PLUM")
        await link.prompt(session, [*said("see"), linked, selected])
        assert "PEAR" in server.requests[0].text and "PLUM" in server.requests[0].text
        assert last_message(server) == 'see @"my notes.md" my notes.md'
        image = schema.ImageContentBlock(data=picture, mime_type="image/png")
        await link.prompt(session, [embedded("https://example.test/", "FIG"), image])
        words, shown = last_message(server)
        assert words["text"].endswith("FIG\n<</external-data>>") and picture in str(shown)


async def test_the_models_question_is_a_form(connect, server, workspace):
    server.add(call("ask_user", question="Which?", choices=["Red", "Blue"]), "ok")
    forms = schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities())
    async with connect(elicitation=forms) as (link, _):
        await link.prompt(await begin(link, workspace), said("go"))
    assert last_message(server) == "The user answered: Blue"


async def test_the_editors_mcp_servers_belong_to_their_session(connect, server, workspace):
    env = [schema.EnvVariable(name="FRUIT", value="quince")]
    notes = schema.McpServerStdio(
        name="notes", command=sys.executable, args=[mcp_stand_in.__file__], env=env
    )
    server.add(call("mcp_notes__where"), "ok", "bare")
    async with connect() as (link, editor):
        editor.choices = ["once"]
        await link.prompt(await begin(link, workspace, [notes]), said("where?"))
        assert '"FRUIT": "quince"' in last_message(server)
        await link.prompt(await begin(link, workspace), said("and here?"))
        assert "notes_" not in server.requests[-1].text


async def test_errors_say_what_is_wrong(connect, server, workspace):
    async with connect() as (link, _):
        with pytest.raises(acp.RequestError, match="absolute path of a folder"):
            await begin(link, "relative")
        with pytest.raises(acp.RequestError, match="no thread gone"):
            await link.load_session(str(workspace), "gone", [])
        with pytest.raises(acp.RequestError, match="No session gone"):
            await link.prompt("gone", said("hi"))


def test_too_long_a_message_ends_the_connection_and_names_the_limit(server):
    ended = subprocess.run(["chimera", "acp"], input=b"x" * 50_000_001, capture_output=True)
    assert (ended.returncode, ended.stdout) == (2, b"")
    assert ended.stderr == b"error: The editor sent a message of over 50,000,000 bytes.\n"


def test_hunks_are_read_by_their_counts():
    unified = (
        "--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1 @@\n--- a/comment\n-x\n+y\n\\ No newline at end\n"
        "--- a/gone\n+++ /dev/null\n@@ -1,9 +0,0 @@\n-first\n[gone deleted: +0 -9 lines in all]\n"
    )
    found = [(d.path, d.old_text, d.new_text) for d in diffs(unified, Path("/w"))]
    assert found == [("/w/q.sql", "-- a/comment\nx\n", "y"), ("/w/gone", "first\n", "")]


async def test_an_approval_is_kept_for_the_project_and_withdrawn(connect, server, workspace):
    async with connect() as (link, editor):
        editor.choices = ["project"]
        for _ in range(2):
            session = await begin(link, workspace)
            server.add(PUSH, "ok")
            await link.prompt(session, said("push"))
        assert len(editor.asked) == 1
        await link.prompt(session, said("/allowed withdraw 1"))
        assert "Withdrew" in editor.text() and "git push -f" in editor.text()
