"""Ordinary Python, as a program applies it to the first release's classes.

This file also passes on that release, so it uses no later name.
"""

import copy
import dataclasses
import inspect
from unittest import mock

import pytest

from chimera.conversation import Conversation, Options, Turn
from chimera.events import MessageAdded
from chimera.models import Message
from chimera.settings import Settings
from chimera.snapshots import Copy, Journal, Snapshots, Step
from chimera.threads import SlashCommand


@pytest.fixture
def snapshots(workspace, tmp_path):
    (workspace / "a.txt").write_text("one")
    return Snapshots(workspace, tmp_path / "kept")


@pytest.mark.parametrize("kind", [Conversation, Snapshots, Journal, Step, Copy])
def test_the_classes_are_plain_ones(kind):
    assert type(kind) is type and not inspect.isabstract(kind)


async def test_a_conversations_methods_are_called_through_its_class(make_runtime, model):
    model.add("hello")
    chat = Conversation(make_runtime(), "t", Options())
    assert (await Conversation.send(chat, "hi")).text == "hello"
    assert type(chat) is type(await Conversation.reopen(chat, make_runtime(), Options()))
    assert type(chat) is Conversation and Conversation.thread.fget(chat) == "t"


async def test_a_subclass_calls_conversation_by_name(make_runtime, model):
    class Polite(Conversation):
        def __init__(self, *arguments):
            Conversation.__init__(self, *arguments)
            self.word = "Please"

        async def send(self, text, **more):
            return await Conversation.send(self, f"{self.word} {text}", **more)

    model.add("one", "two")
    chat = await Polite.open(make_runtime(), "t")
    await chat.handle("look")
    again = await chat.reopen(make_runtime(), Options())
    await again.handle("stop")
    assert type(chat) is type(again) is Polite
    assert [turn.request for turn in again.turns] == ["Please look", "Please stop"]


async def test_a_patched_send_gets_what_is_handled(make_runtime):
    chat = await Conversation.open(make_runtime())
    with mock.patch.object(Conversation, "send", return_value="patched") as send:
        assert await chat.handle("hi") == "patched"
    assert send.await_args.args == ("hi",) and not chat.turns


async def test_a_slash_command_gets_the_programs_own_conversation(make_runtime):
    given = []

    class Who(SlashCommand):
        name = "who"

        async def run(self, conversation, argument):
            given.append(conversation)
            return ""

    chat = await Conversation.open(make_runtime())
    chat.options = Options(own_commands=[Who()])
    await chat.handle("/who")
    assert given == [chat]


async def test_a_threads_turns_are_plain_data(make_runtime, model):
    model.add("hello")
    chat = await Conversation.open(make_runtime(), "t")
    await chat.send("hi")
    [turn] = chat.turns
    assert type(turn) is Turn
    assert turn == Turn(**vars(turn)) == dataclasses.replace(turn) == copy.deepcopy(turn)
    assert dataclasses.asdict(turn).keys() == vars(Turn(request="")).keys()
    other = Message("assistant", "goodbye")
    assert MessageAdded(other) in dataclasses.replace(turn, messages=[other]).replay()


def test_snapshots_methods_are_called_through_their_classes(snapshots, workspace):
    journal = Snapshots.begin(snapshots, "turn")
    with Journal.step(journal, None) as step:
        (workspace / "a.txt").write_text("two")
    assert "+two" in Step.diff(step)
    assert Journal.revert(journal).paths == ["a.txt"]
    with Snapshots.isolate(snapshots) as isolated:
        (isolated.path / "a.txt").write_text("three")
        merged = Copy.merge(isolated, "merge").journal
    assert (workspace / "a.txt").read_text() == "three"
    assert (type(snapshots), type(step), type(isolated)) == (Snapshots, Step, Copy)
    journals = [journal, merged, snapshots.open(journal.id), *snapshots.journals()]
    assert {type(each) for each in journals} == {Journal}


def test_a_subclass_calls_snapshots_by_name(workspace, tmp_path):
    class Labelled(Snapshots):
        def __init__(self, prefix):
            Snapshots.__init__(self, workspace, tmp_path / "kept")
            self.prefix = prefix

        def begin(self, label):
            return Snapshots.begin(self, self.prefix + label)

    mine = Labelled("mine: ")
    assert type(mine) is Labelled
    assert mine.open(mine.attempt("one").id).label == "mine: one"
    with mine.isolate() as isolated:
        assert isolated.merge("two").journal.label == "mine: two"


def test_a_patched_revert_sees_the_recovery_of_a_killed_attempt(snapshots, workspace):
    with snapshots.attempt("killed").step(None):
        (workspace / "a.txt").write_text("two")
    with mock.patch.object(Journal, "revert", autospec=True, side_effect=Journal.revert) as revert:
        [recovery] = snapshots.recover()
    assert revert.call_count == 1 and type(recovery.journal) is Journal
    assert (workspace / "a.txt").read_text() == "one"


def test_a_subclass_calls_settings_by_name():
    class Careful(Settings):
        def is_secret(self, name, value=""):
            return name == "PIN" or Settings.is_secret(self, name, value)

    assert list(filter(Careful().is_secret, ["PIN", "MY_TOKEN", "LANG"])) == ["PIN", "MY_TOKEN"]
