"""The TUI, through Textual's pilot."""

import asyncio
import time
from contextlib import asynccontextmanager

import pexpect
import pytest
from textual.events import Paste
from textual.widgets import Markdown, Static, TextArea

from chimera._cli import drivers
from chimera.conversation import Conversation, Options
from chimera.events import TextDelta
from chimera.testing import Reply, call
from chimera_tui._app import ChatApp
from chimera_tui._approval import Approval
from chimera_tui._inquiry import Inquiry
from chimera_tui._transcript import Transcript


class Driver:
    def __init__(self, app, pilot):
        self.app, self.press = app, pilot.press
        self.log, self.editor = app.query_one(Transcript), app.query_one(TextArea)

    @property
    def text(self):
        parts = self.log.children
        return "\n".join(p.source if isinstance(p, Markdown) else str(p.content) for p in parts)

    def part(self, selector):
        return str(self.app.screen.query_one(selector, Static).content)

    async def until(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.01)

    async def send(self, text):
        self.editor.text = text
        await self.press("enter")

    async def say(self, text, then):
        await self.send(text)
        await self.done(then)

    async def done(self, text):
        await self.until(lambda: text in self.text and not self.app.busy)
        await self.app.pending.join()

    async def asked(self):
        await self.until(lambda: isinstance(self.app.screen, Approval) and self.app.focused)


@pytest.fixture
def tui(make_runtime):
    @asynccontextmanager
    async def run(size=(80, 24), options=None, **given):
        app, options = ChatApp(), Options(**options or {})
        await app.connect(make_runtime(**given), lambda view: Conversation.open(view, "t", options))
        async with app.run_test(size=size) as pilot:
            yield Driver(app, pilot)
            await app.stop_turn()

    return run


async def test_a_turn_is_drawn_and_drawn_again_on_resume(tui, model, workspace):
    reply = "Wrote **it**: List<T> [red]x\n\n```python\nx = 1\n```"
    model.add(call("write_file", path="a.py", content="x = 1\n"), reply)
    async with tui((120, 32), {"max_usd": 1.0}) as ui:
        await ui.say("/remember The parser is in a.py", "ADD")
        await ui.say("write the [b]parser", "cost:")
        drawn = ["write the [b]parser", "→ write_file a.py", "+x = 1", reply]
        assert all(ui.text.count(part) == 1 for part in drawn)
        assert ui.log.query("MarkdownFence")
        await ui.until(lambda: "List&lt;T&gt;" in ui.app.export_screenshot())
        panel = ui.part("Activity")
        for part in ("✓ write_file", "200 in, 20 out", "$0.00024", "$0.9998 left", "parser is in"):
            assert part in panel
        assert ui.app.query_one("Activity").display and not ui.app.query_one("#strip").display
    async with tui() as ui:
        await ui.done("replaying 1 turn")
        assert all(ui.text.count(part) == 1 for part in drawn)
        assert "220 tokens" in ui.part("#strip") and not ui.app.query_one("Activity").display
        await ui.say("/undo", "Undid turn 1")
        await ui.until(lambda: "Undid" in ui.app.export_screenshot())
        assert not (workspace / "a.py").exists()


async def test_tokens_show_while_the_turn_runs_and_ctrl_c_stops_before_it_quits(tui, model):
    async def endless(request, endpoint):
        yield TextDelta("The first words")
        await asyncio.Event().wait()

    model.stream = endless
    async with tui() as ui:
        await ui.send("go")
        await ui.until(lambda: "The first words" in ui.text)
        await ui.send("not yet")
        await ui.until(lambda: "not yet" in ui.part("#waiting"))
        await ui.press("ctrl+c")
        await ui.done("Stopped.")
        assert ui.editor.text == "not yet"
        assert ui.app.return_code is None
        assert [turn.stop for turn in ui.app.conversation.turns] == ["interrupted"]
        await ui.press("ctrl+c")
        assert ui.app.return_code == 0


async def test_every_way_out_of_an_approval_but_yes_refuses(tui, model):
    async with tui() as ui:
        for key in ("enter", "escape", "n", "ctrl+c", "y"):
            model.replies.clear()
            model.add(call("run_shell", command="git push -f"), f"after {key}")
            await ui.send("push")
            await ui.asked()
            assert ui.app.focused.id == "no" and "git push -f" in ui.part("#action")
            assert "Refusing in" in ui.part("#countdown")
            await ui.press(key)
            await ui.done("Stopped." if key == "ctrl+c" else f"after {key}")
            calls = ui.app.conversation.turns[-1].calls.values()
            assert any(c.approved for c in calls) is (key == "y")
            assert len(ui.app.screen_stack) == 1


async def test_an_approval_is_kept_for_the_project(tui, model):
    push = call("run_shell", command="git push -f")
    model.add(push, push, "pushed twice")
    async with tui() as ui:
        await ui.send("push")
        await ui.asked()
        assert "in this project: `git push -f`" in ui.part("#keep")
        for key in ("right", "right", "right", "enter"):
            await ui.press(key)
        await ui.done("pushed twice")
        await ui.send("/allowed")
        await ui.done("Always allowed in")


async def test_a_y_in_the_middle_of_typing_approves_nothing(tui, model, monkeypatch):
    monkeypatch.setattr("chimera_tui._approval._PAUSE_SECONDS", 60)
    model.add(call("run_shell", command="git push -f"), "ok")
    async with tui() as ui:
        await ui.send("push")
        await ui.asked()
        await ui.press(*"try", "enter")
        await ui.done("1 refused")


async def test_the_countdown_ends_in_a_refusal_that_says_so(tui, model):
    model.add(call("run_shell", command="git push -f"), "ok")
    async with tui(env={"CHIMERA_APPROVAL_TIMEOUT": "0.2"}) as ui:
        await ui.say("push", "no answer in time")
        assert len(ui.app.screen_stack) == 1


async def test_completion_history_and_paste(tui, model):
    model.otherwise = "ok"
    async with tui() as ui:
        await ui.press("/", "s", "t", "tab")
        assert ui.editor.text == "/stream "
        await ui.press("enter")
        await ui.done("Streaming is off")
        ui.app.post_message(Paste("first\nsecond"))
        await ui.until(lambda: ui.editor.text)
        await ui.press("ctrl+j", "3", "enter")
        await ui.done("\nok\n")
        assert model.requests[0].messages[-1].content == "first\nsecond\n3"
        await ui.press("up")
        assert ui.editor.text == "first\nsecond\n3"
        await ui.say("/nope", "no command /nope")
        await ui.say("/clear", "")
        await ui.until(lambda: not ui.text)


async def test_a_plan_a_question_steering_and_a_failure(tui, model):
    model.add(
        call("plan", steps=["Look", "Mend"], done=1),
        call("ask_user", question="Which [b]one?", choices=["Red", "Blue"]),
        call("run_shell", command="echo tail-$((6 * 7)); exit 1"),
        "finished",
    )
    async with tui((120, 40)) as ui:
        await ui.send("go")
        await ui.until(lambda: isinstance(ui.app.screen, Inquiry) and ui.app.focused)
        assert ui.part("#action") == "Which [b]one?"
        assert ui.app.submit("Be brief.")
        await ui.press("2", "enter")
        await ui.done("finished")
        assert "✓ Look\n▸ Mend" in ui.text and "Plan 1/2" in ui.part("Activity")
        assert "answered: Blue\nBe brief." in ui.text and "tail-42" in ui.text
        assert model.requests[2].messages[-1].content == "Be brief."


async def test_a_mention_a_fork_and_the_picker(tui, model, workspace):
    (workspace / "src").mkdir()
    (workspace / "src/Parser.py").write_text("PEAR")
    model.add("first answer", "second answer")
    async with tui(options={"shortcuts": True}) as ui:
        await ui.press(*"@pars", "tab")
        assert ui.editor.text == "@src/Parser.py "
        await ui.press("enter")
        await ui.done("first answer")
        assert "PEAR" in model.requests[0].messages[1].content
        await ui.say("/fork", "Forked")
        await ui.say("more", "second answer")
        await ui.press("ctrl+t")
        await ui.until(lambda: isinstance(ui.app.screen, Inquiry) and ui.app.focused)
        await ui.press("1", "enter")
        await ui.done("Resumed thread t")
        assert ui.text.count("first answer") == 1 and "second answer" not in ui.text


async def test_the_keys(tui, model):
    model.add(Reply("\n\n".join(f"Paragraph {number}." for number in range(30))))
    async with tui() as ui:
        await ui.say("talk", "cost:")
        await ui.until(lambda: ui.log.scroll_y == ui.log.max_scroll_y > 30)
        await ui.press("pageup")
        await ui.until(lambda: ui.log.scroll_y < ui.log.max_scroll_y)
        await ui.press("pagedown")
        await ui.until(lambda: ui.log.scroll_y == ui.log.max_scroll_y)
        await ui.press("ctrl+l")
        await ui.until(lambda: not ui.text)
        assert len(ui.app.conversation.turns) == 1
        await ui.press("ctrl+r")
        await ui.done("The old one stays as t.")
        assert not ui.app.conversation.turns
        await ui.press("ctrl+p", *"cost")
        await ui.until(lambda: "Add up" in ui.app.export_screenshot().replace("&#160;", " "))
        assert len(ui.app.screen_stack) == 2


async def test_the_panel_follows_fusion(tui, model):
    model.otherwise = "forty-two"
    async with tui((120, 32), env={"CHIMERA_FUSION_PANEL": "scripted/a,scripted/b"}) as ui:
        await ui.say("/task six times seven?", "forty-two")
        assert "Fusion stage\nsynthesizer (ended)" in ui.part("Activity")


def test_the_real_command_continues_a_thread_from_chat(chimera, server, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    server.add("Begun-in-chat", "Continued-here")
    chimera("chat", input="one\n")
    child = pexpect.spawn("chimera", ["tui", "--no-stream"], dimensions=(24, 80), timeout=120)
    try:
        child.expect("Begun-in-chat")
        child.send("two\r")
        child.expect("Continued-here")
        child.expect("ready")
        child.send("/exit\r")
        child.expect("Saved as thread")
        child.expect(pexpect.EOF)
    finally:
        child.close(force=True)
    assert child.exitstatus == 0
    assert "replaying 2 turns" in chimera("chat").stderr


def test_a_pipe_is_pointed_to_chat(chimera):
    result = chimera("tui", input="hello\n")
    assert result.exit_code == 2 and "chimera chat" in result.stderr


def test_without_the_distribution_chat_runs_with_the_same_arguments(chimera, server, monkeypatch):
    load = drivers.load_command
    monkeypatch.setattr(drivers, "load_command", lambda name: None if name == "tui" else load(name))
    server.add("from chat")
    result = chimera("tui", "--no-stream", "-s", "named", input="hello\n")
    assert "chimera-tui" in result.stderr and "thread named" in result.stderr
    assert result.stdout == "from chat\n"
