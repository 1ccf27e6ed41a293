"""`/undo`, `/redo` and `/diff`."""

import shutil

import pytest

from chimera.conversation import delete_thread
from chimera.events import Judged, Report
from chimera.governance import Answer
from chimera.snapshots import SnapshotError, Snapshots
from chimera.testing import ScriptedApprover, call
from snapshot_trees import repository


@pytest.fixture
def write(model):
    async def write(chat, path, content):
        model.add(call("write_file", path=path, content=content), "done")
        assert (await chat.send(f"write {path}")).changed == [path]

    return write


def reported(events, topic):
    return "\n".join(e.text for e in events if isinstance(e, Report) and e.topic == topic)


async def test_undo_and_redo_cover_the_shell_and_outlive_restarts(start, model, workspace):
    (workspace / "old.txt").write_text("precious")
    model.add(call("run_shell", command="mv old.txt new.txt"), "moved", "ok")
    await (await start()).send("move it")
    assert (
        await (await start()).handle("/undo") == "Undid turn 1: restored old.txt; removed new.txt."
    )
    assert (workspace / "old.txt").read_text() == "precious"
    assert not (workspace / "new.txt").exists()
    assert "Nothing to undo" in await (await start()).handle("/undo")
    await (await start()).send("what now?")
    assert "I undid" in model.requests[-1].messages[-3].content
    assert "Redid turn 1" in await (await start()).handle("/redo")
    assert (workspace / "new.txt").exists() and not (workspace / "old.txt").exists()
    assert await (await start()).handle("/redo") == "Nothing to redo."


async def test_a_log_that_is_being_written_outlives_a_write_and_its_undo(start, write, workspace):
    chat = await start()
    with open(workspace / "app.log", "a", buffering=1) as log:
        log.write("before\n")
        await write(chat, "app.log", "agent\n")
        assert await chat.handle("/undo") == "Undid turn 1: restored app.log."
        log.write("after\n")
    assert (workspace / "app.log").read_text() == "before\nafter\n"


async def test_undoing_a_branch_does_not_say_that_git_was_removed(start, model, workspace):
    repository(workspace, {"a": "a"})
    model.add(call("run_shell", command="git branch fix; touch b"), "done")
    chat = await start()
    await chat.send("branch")
    assert await chat.handle("/undo") == "Undid turn 1: restored .git; removed b."


async def test_undo_restores_line_endings_exactly(start, model, workspace):
    """https://github.com/openai/codex/issues/25048"""
    file = workspace / "a.ini"
    file.write_bytes(b"a=1\r\nb=2\r\n")
    model.add(call("edit_file", path="a.ini", old="b=2", new="b=3\nc=4"), "done")
    chat = await start()
    await chat.send("edit")
    assert file.read_bytes() == b"a=1\r\nb=3\r\nc=4\r\n"
    await chat.handle("/undo")
    assert file.read_bytes() == b"a=1\r\nb=2\r\n"


async def test_a_file_that_the_turn_only_tried_to_read_survives(start, model, workspace):
    """https://github.com/anomalyco/opencode/issues/46783"""
    model.add(call("read_file", path="notes.txt"), "It is missing.")
    chat = await start()
    await chat.send("read notes.txt")
    (workspace / "notes.txt").write_text("mine")
    assert "Nothing to undo" in await chat.handle("/undo")
    assert (workspace / "notes.txt").read_text() == "mine"


async def test_a_file_changed_since_is_kept_and_named(start, model, workspace):
    model.add(call("run_shell", command="echo 1 > a.txt; echo 1 > b.txt"), "done")
    chat = await start()
    await chat.send("write both")
    (workspace / "a.txt").write_text("mine")
    assert "Kept, because changed since: a.txt" in await chat.handle("/undo")
    assert (workspace / "a.txt").read_text() == "mine" and not (workspace / "b.txt").exists()
    assert await chat.handle("/redo") == "Redid turn 1: restored b.txt."
    assert (workspace / "a.txt").read_text() == "mine"


async def test_a_second_chat_does_not_spoil_undo_and_a_lost_snapshot_changes_nothing(
    start, model, workspace
):
    """https://github.com/anomalyco/opencode/issues/3148"""
    file, chat = workspace / "a.py", await start()
    file.write_text("old\n")
    for lost in (False, True):
        model.add(call("edit_file", path="a.py", old="old", new="new"), "done", "hello")
        await chat.send("edit")
        await (await start("second")).send("hi")
        if lost:
            shutil.rmtree(Snapshots(workspace, chat.runtime.home).folder)
            with pytest.raises(SnapshotError, match="missing, so nothing was changed"):
                await chat.handle("/undo")
        else:
            await chat.handle("/undo")
        assert file.read_text() == ("new\n" if lost else "old\n")


async def test_undo_n_previews_and_then_asks(start, write, workspace, events):
    chat = await start(approver=ScriptedApprover(Answer.NO, Answer.ONCE))
    for content in "123":
        await write(chat, "a.txt", content)
    assert await chat.handle("/undo 2") == "Nothing was changed."
    assert "Turn 3: write a.txt\n  restore a.txt\nTurn 2" in reported(events, "command")
    assert (workspace / "a.txt").read_text() == "3"
    assert await chat.handle("/undo 2") == "Undid turns 2, 3: restored a.txt."
    assert (workspace / "a.txt").read_text() == "1"
    await chat.handle("/undo")
    for expected in "13":
        await chat.handle("/redo")
        assert (workspace / "a.txt").read_text() == expected


async def test_undo_asks_before_it_reaches_past_the_last_turn(
    start, write, model, workspace, events
):
    chat = await start()
    await write(chat, "a.txt", "1")
    model.add("just talk")
    await chat.send("thanks")
    assert await chat.handle("/undo") == "Nothing was changed."
    assert (workspace / "a.txt").exists()
    refusal = [event for event in events if isinstance(event, Judged)][-1]
    assert (refusal.outcome, refusal.answer) == ("refused", "nobody")


async def test_a_killed_turn_can_be_undone(start, write, workspace):
    chat = await start()
    await write(chat, "a.txt", "1")
    await write(chat, "b.txt", "2")
    path = workspace / ".chimera" / "sessions" / "t.jsonl"
    path.write_text(path.read_text().rpartition('"role": "tool"')[0])
    assert await (await start()).handle("/undo") == "Undid turn 2: removed b.txt."
    assert (workspace / "a.txt").exists()


async def test_diff_shows_the_last_turns(start, write, events):
    chat = await start()
    assert "No turn" in await chat.handle("/diff")
    await write(chat, "a.txt", "one\n")
    await write(chat, "b.txt", "two\n")
    await (await start()).handle("/diff")
    assert "+two" in reported(events, "diff") and "+one" not in reported(events, "diff")
    await chat.handle("/diff 2")
    assert "+one" in reported(events, "diff")


async def test_deleting_a_thread_takes_its_snapshots_only(start, write, workspace):
    doomed, other = await start(), await start("other")
    await write(doomed, "a.txt", "1")
    await write(other, "b.txt", "2")
    await delete_thread(doomed.runtime, "t")
    assert [j.label for j in Snapshots(workspace, other.runtime.home).journals()] == ["other"]
    assert (workspace / "a.txt").exists()


async def test_a_turn_from_another_window_is_undone_only_after_a_question(start, write, workspace):
    approver = ScriptedApprover(Answer.NO)
    here = await start(approver=approver)
    await write(here, "mine.txt", "1")
    await write(await start(), "theirs.txt", "2")
    assert await here.undo() == "Nothing was changed."
    assert "another window" in approver.questions[0].reason
    assert (await here.refresh(), await here.refresh()) == (0, None)
    assert await here.undo() == "Undid turn 2: removed theirs.txt."


async def test_a_turn_that_cannot_be_undone_does_not_bar_the_way_back(start, write, workspace):
    chat = await start(approver=ScriptedApprover(Answer.ONCE))
    await write(chat, "a.txt", "1")
    await write(chat, "b.txt", "2")
    (workspace / "b.txt").write_text("mine")
    assert "/undo 2 reaches further back" in await chat.undo()
    assert (await chat.undo(2)).startswith("Undid turn 1: removed a.txt.\nKept, because")
    assert [turn.undone for turn in (await start()).turns] == [True, False]
