"""A file that changed since the model saw it is not written over."""

import pytest

from chimera.tools.base import Tool


@pytest.fixture
def turn(make_runtime, tree):
    """Begin a turn of a thread, and give a function that calls its tools."""
    tree({"todo": "milk\ntea\n"})

    def turn(runtime=None, thread="one"):
        view = (runtime or make_runtime()).derive(thread=thread)
        return lambda name, **arguments: view.one(Tool, name).run(path="todo", **arguments)

    return turn


def test_a_stale_write_is_refused_and_shows_the_change(turn, tree, workspace):
    call = turn(thread=None)
    call("read_file")
    tree({"todo": "milk\nmine\n"})
    reply = call("write_file", content="milk\ntea\neggs\n")
    assert reply.startswith("error: todo has changed") and reply.endswith("-tea\n+mine")
    assert "still drop" in call("write_file", content="milk\ntea\neggs\n")
    assert (workspace / "todo").read_text() == "milk\nmine\n"
    assert call("write_file", content="milk\nmine\neggs\n") == "Wrote todo."


def test_an_edit_is_refused_once_and_the_models_own_writes_never(turn, tree):
    call = turn()
    call("write_file", content="a\nb\n")
    assert call("edit_file", old="a", new="c").startswith("Edited")
    tree({"todo": "c\nb\nmine\n"})
    assert "+mine" in call("edit_file", old="b", new="d")
    assert call("edit_file", old="b", new="d").startswith("Edited")


@pytest.mark.parametrize("restarted", [False, True])
def test_it_holds_across_turns_of_one_thread_only(turn, tree, make_runtime, restarted):
    runtime = make_runtime()
    turn(runtime)("read_file")
    tree({"todo": "milk\nmine\n"})
    assert "mine" in turn(None if restarted else runtime)("write_file", content="eggs\n")
    tree({"todo": "again\n"})
    assert turn(runtime, thread="two")("write_file", content="eggs\n") == "Wrote todo."
    assert not any(b"milk" in file.read_bytes() for file in runtime.home.glob("seen/*"))


def test_reading_a_part_does_not_pass_for_seeing_a_change_elsewhere(turn, tree):
    call = turn()
    call("read_file")
    tree({"todo": "milk\ntea\nmine\n"})
    call("read_file", max_lines=1)
    assert "+mine" in call("write_file", content="eggs\n")


def test_an_undone_write_can_be_made_again(turn, tree):
    call = turn()
    call("write_file", content="eggs\n")
    tree({"todo": "milk\ntea\n"})
    assert call("write_file", content="eggs\n") == "Wrote todo."
