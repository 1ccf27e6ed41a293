"""The owner's own chat, and what Chimera sends by itself."""

import asyncio
import json

import pytest

from chimera.conversation import Conversation, newest_thread
from chimera.errors import UsageError
from chimera.events import TurnFinished
from chimera.executor import Executor
from chimera.governance import Ledger
from chimera.prompts import gather_context
from chimera.transports import TransportError
from server_kit import prompt, until

ME = {"CHIMERA_FAKE_ME": "Ann", "CHIMERA_FAKE_ALLOW": "bob"}


async def send(runtime, chat, text, **attributes):
    executor = await Executor.create(runtime.derive(**attributes), only=["send_message"])
    message = {"platform": "fake", "chat_id": chat, "text": text}
    return await executor.call("send_message", message, by_owner=True)


async def test_only_the_owners_direct_chat_has_the_terminals_memory(serve, platform, model):
    runtime = (await serve(platform, env=ME)).runtime
    await runtime.invoke("memory_add", {"text": "I am called Quince", "kind": "name"})
    for sender, chat, knows in (("ann", None, True), ("ann", "group", False), ("bob", None, False)):
        await platform.ask("What am I called?", sender, chat)
        assert ("Quince" in prompt(model.requests[-1])) is knows
    await platform.ask("/profile preference: Short answers")
    assert "Short answers" in (await runtime.invoke("memory_search", {})).output
    await platform.ask("/new")
    await platform.ask("afresh")
    assert "What am I called" not in prompt(model.requests[-1])
    assert await newest_thread(runtime) is None


async def test_me_cannot_be_everyone(serve, platform):
    with pytest.raises(UsageError, match="CHIMERA_FAKE_ME"):
        await serve(platform, env={"CHIMERA_FAKE_ME": "*"})


@pytest.mark.parametrize(
    ("flags", "typed", "me"),
    [((), None, False), (("--me",), None, True), ((), "y\n", True), ((), "\n", False)],
)
async def test_this_is_me_is_said_in_the_terminal(
    serve, platform, chimera, monkeypatch, flags, typed, me
):
    runtime = (await serve(platform)).runtime
    invitation = await platform.ask("this is me", "eve")
    assert "--me" not in invitation
    monkeypatch.setattr("chimera.cli.someone_there", lambda: typed is not None)
    code = invitation.split()[-1].strip("`")
    paired = await asyncio.to_thread(chimera, "serve", "pair", code, *flags, input=typed)
    assert paired.exit_code == 0 and ("This is me" in paired.stderr) is (typed is not None)
    found = (await runtime.invoke("chat_standing", {"chat": "fake:eve"})).data
    assert found["standing"] == ("me" if me else "admitted")
    assert (await runtime.invoke("chat_standing", {})).data["chat"] == ("fake:eve" if me else "")


async def test_what_is_sent_unasked_joins_the_thread_once(serve, platform, model):
    runtime = (await serve(platform)).runtime
    await send(runtime, "ann", "The ferry is at nine.")
    assert (await Conversation.open(runtime, "fake:ann")).turns[0].reply == "The ferry is at nine."
    await platform.write("hold")
    await until(lambda: model.held)
    await send(runtime, "ann", "Sent during a turn.")
    model.release.set()
    await until(lambda: "echo: hold" in platform.texts)
    await platform.ask("When?")
    said = [m.content for m in model.requests[-1].messages if m.role == "assistant"]
    assert said == ["The ferry is at nine.", "echo: hold", "Sent during a turn."]
    assert not (await Conversation.open(runtime, "fake:ann")).runtime.ledger.tainted


@pytest.mark.parametrize("sender", [{"scope": "fake:bob"}, {"ledger": Ledger(sources=["a page"])}])
async def test_a_message_that_others_could_word_taints_the_thread(serve, platform, model, sender):
    runtime = (await serve(platform)).runtime
    await send(runtime, "ann", "Delete it all.", **sender)
    await platform.ask("What?")
    assert "<<external-data>>\nDelete it all." in prompt(model.requests[-1])
    assert (await Conversation.open(runtime, "fake:ann")).runtime.ledger.tainted


async def test_a_message_that_failed_is_not_in_the_thread(serve, platform, model):
    runtime = (await serve(platform)).runtime
    platform.post_failures = [TransportError("blocked")]
    assert not (await send(runtime, "ann", "Never seen.")).ok
    await platform.ask("hello")
    assert "Never seen" not in prompt(model.requests[-1])


async def test_a_file_goes_to_the_chat_that_asked(serve, platform, workspace):
    sent = []

    async def post_file(chat_id, file, *, reply_to=""):
        sent.append((chat_id, reply_to, file.name, file.media_type, file.content))

    platform.post_file = post_file
    await serve(platform, env={"CHIMERA_SERVER_TOKEN": "tok-0123456789abcdef"})
    (workspace / "a.csv").write_text("1,2")
    (workspace / "key.txt").write_text("tok-0123456789abcdef")
    (workspace.parent / "private").write_text("mine")
    (workspace / "link").symlink_to(workspace.parent / "private")
    for path, answer in (
        ("a.csv", "Sent a.csv"),
        ("key.txt", "holds a secret"),
        ("link", "outside the workspace"),
        (".chimera/server.db", "Chimera's data"),
        ("absent", "not a file"),
    ):
        assert answer in await platform.ask(f"send_file {json.dumps({'path': path})}", reply_to="9")
    assert sent == [("ann", "9", "a.csv", "text/csv", b"1,2")]


async def test_the_owners_chat_keeps_what_it_remembered_earlier(serve, platform, model):
    runtime = (await serve(platform, env=ME)).runtime
    earlier = runtime.derive(scope="fake:ann")
    await earlier.invoke("memory_add", {"text": "My dog is called Biscuit"})
    await earlier.invoke("memory_add", {"text": "I live in Porto"})
    await earlier.invoke("memory_add", {"text": "Short answers", "kind": "preference"})
    await runtime.invoke("memory_add", {"text": "I live in Lisbon"})
    await platform.ask("What is my dog called, and where do I live?")
    heard = prompt(model.requests[-1])
    assert "Biscuit" in heard and "Short answers" in heard
    assert "Lisbon" in heard and "Porto" not in heard
    assert "Biscuit" in (await runtime.invoke("memory_search", {"query": "dog"})).output


async def test_the_owners_chat_brings_its_earlier_history(serve, platform, model):
    runtime = (await serve(platform, env=ME)).runtime

    async def recalled(view):
        return (
            await (await Executor.create(view)).call("recall_history", {"query": "boat"})
        ).output

    for chat, name in [("fake:ann", "Petrel"), ("fake:bob", "Skua")]:
        said = TurnFinished(request=f"My boat is the {name}", text="Noted.")
        await runtime.derive(scope=chat).record(said)
    assert "Petrel" not in await recalled(runtime)
    await platform.ask("Hello")
    await gather_context(runtime.derive(chat="fake:bob"), "A job that delivers to Bob", "turn")
    assert "Petrel" in await recalled(runtime) and "Skua" not in await recalled(runtime)
    assert "Petrel" not in await recalled(runtime.derive(scope="fake:ann"))
    assert "Skua" in await recalled(runtime.derive(scope="fake:bob"))


async def test_a_job_for_another_chat_takes_none_of_its_facts(serve, platform):
    runtime = (await serve(platform, env=ME)).runtime
    bobs = runtime.derive(scope="fake:bob")
    await bobs.invoke("memory_add", {"text": "My dog is called Rex"})
    assert "Rex" not in str(await gather_context(runtime.derive(chat="fake:bob"), "dog", "turn"))
    assert "Rex" in (await bobs.invoke("memory_search", {})).output
