"""Typing during a turn, `!command`, `@path` and forks."""

import asyncio

import pytest

from chimera.display import Display
from chimera.errors import UsageError
from chimera.events import ToolStarted
from chimera.testing import Reply, call

OWNER = {"shortcuts": True}


def items_of(conversation):
    items = {}
    Display(lambda item, _: items.update({item.id: item})).replay(conversation.turns)
    return list(items.values())


async def test_steering_reaches_the_next_step_and_is_replayed(start, model):
    model.add(call("list_dir", path="."), "d'accord")
    chat, other = await start(), await start("other")
    taken = []

    def sink(event):
        if isinstance(event, ToolStarted):
            taken.extend([chat.steer("In French."), chat.steer("/cost"), other.steer("Not here.")])

    chat._workings.runtime = chat._workings.runtime.derive(sink=sink)
    assert not chat.steer("too early")
    await chat.send("look")
    assert taken == [True, False, False] and chat.take_unheard() == []
    assert model.requests[-1].messages[-1].content == "In French."
    assert [item.text for item in items_of(await start()) if item.type == "steering"] == [
        "In French."
    ]


async def test_a_stopped_turn_gives_back_what_no_model_read(start, model):
    model.add(Reply("never", delay=200))
    chat = await start()
    turn = asyncio.create_task(chat.send("slow"))
    while not model.requests:
        await asyncio.sleep(0.01)
    assert chat.steer("one more thing")
    turn.cancel()
    await asyncio.wait([turn])
    assert chat.take_unheard() == ["one more thing"]


async def test_a_typed_command_runs_is_seen_and_can_be_undone(start, model, workspace):
    chat = await start(options=OWNER)
    await chat.handle("!echo made > a.txt; echo $((6 * 7))")
    assert not model.requests and (workspace / "a.txt").exists()
    await chat.handle("/undo")
    assert not (workspace / "a.txt").exists()
    await chat.handle("!seq 100; exit 3")
    failed = [item for item in items_of(chat) if item.type == "tool"][-1]
    assert failed.data["tail"].split()[-12:] == [str(n) for n in range(89, 101)]
    model.add("yes")
    await chat.handle("see it?")
    assert "42" in model.requests[0].messages[1].content


async def test_other_peoples_chats_have_no_shortcuts(start, model, workspace):
    (workspace / "b.txt").write_text("PEAR")
    model.add("just words")
    await (await start()).handle("!touch a.txt @b.txt")
    assert not (workspace / "a.txt").exists()
    assert not any("PEAR" in message.content for message in model.requests[0].messages)


async def test_a_mention_brings_the_file_but_vouches_for_nothing(start, model, workspace):
    (workspace / "my notes.md").write_text("PEAR")
    (workspace / "src").mkdir()
    (workspace / "src/a.py").write_text("PLUM")
    model.add("seen")
    chat = await start(options=OWNER)
    typed = 'Use @property in @src/a.py, as @"my notes.md" says (@src). Mail me@src'
    await chat.handle(typed)
    brought, request = model.requests[0].messages[-2:]
    assert all(word in brought.content for word in ("PEAR", "PLUM", "list_dir src"))
    assert request.content == typed
    assert chat.runtime.ledger.requests == [typed] and not chat.runtime.ledger.tainted


async def test_a_fork_keeps_words_and_taint_but_no_cost_or_undo(start, model, workspace):
    model.add(call("write_file", path="a.txt", content="1\n"), "written", "read", "forked")
    chat = await start()
    with pytest.raises(UsageError, match="nothing to fork"):
        await chat.fork()
    await chat.send("write it")
    await chat.send("read this", data="from outside")
    await chat.fork()
    assert chat.thread != "t" and chat.runtime.ledger.tainted and not chat.cost.calls
    await chat.undo(2)
    assert (workspace / "a.txt").exists()
    await chat.send("go on")
    assert "write it" in [message.content for message in model.requests[-1].messages]
    assert len((await start()).turns) == 2
