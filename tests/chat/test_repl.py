"""The real REPL, in a pseudo-terminal of 80 by 24."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import threading
import time
from types import SimpleNamespace

import pexpect
import pyte
import pytest
from prompt_toolkit.application import create_app_session, get_app_or_none
from prompt_toolkit.input import create_pipe_input

from chimera.testing import Reply, call
from chimera_commands._repl_prompt import type_ahead


class Terminal:
    def __init__(self, *arguments):
        self.screen = pyte.HistoryScreen(80, 24, history=1000)
        self._stream = pyte.ByteStream(self.screen)
        self.child = pexpect.spawn("chimera", list(arguments), dimensions=(24, 80))
        self.screen.write_process_input = self.child.send
        self.child.delaybeforesend = None

    @property
    def text(self):
        above = ["".join(line[x].data for x in range(80)) for line in self.screen.history.top]
        return "\n".join(line.rstrip() for line in [*above, *self.screen.display]).rstrip()

    def until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, self.text
            try:
                self._stream.feed(self.child.read_nonblocking(65536, 0.05))
            except pexpect.TIMEOUT:
                continue

    def prompt(self, after=""):
        self.until(lambda: after in self.text and self.text.endswith("you ›"))

    def type(self, keys, then):
        self.child.send(keys)
        self.until(lambda: then in self.text)

    def exit_status(self):
        self.child.expect(pexpect.EOF, timeout=120)
        self.child.close()
        return self.child.exitstatus


@pytest.fixture
def terminal(server, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    for name in ("COLUMNS", "LINES", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    opened = []

    def open(*arguments):
        opened.append(Terminal(*arguments))
        opened[-1].prompt()
        return opened[-1]

    yield open
    for each in opened:
        each.child.close(force=True)


def last_message(server):
    return server.requests[-1].body["messages"][-1]["content"]


def test_a_days_work(terminal, server, workspace):
    tty = terminal("chat")
    rows = "".join(f"row_{number} = {number}\n" for number in range(40))
    reply = f"A **bold** List<T> [red]x \x1b[2J\n\n```python\n{rows}```\n\n- the end"
    server.add(call("write_file", path="a.txt", content="new line\n"), reply)
    tty.child.send("\x1b[200~first\rsecond\x1b[201~\r")
    tty.prompt("cost:")
    assert server.requests[0].body["messages"][-1]["content"] == "first\nsecond"
    assert "→ write_file a.txt" in tty.text and "+new line" in tty.text
    assert f"A bold List<T> [red]x \\x1b[2J\n\n{rows}\n • the end" in tty.text
    assert tty.text.count("row_39") == tty.text.count("A bold") == 1

    tty.type("/und", "Put back")
    tty.type("\t", "you › /undo")
    tty.child.send("\r")
    tty.prompt("Undid turn 1")
    assert not (workspace / "a.txt").exists()

    server.add("edited")
    tty.child.send("world\x01hello \r")
    tty.prompt("edited")
    assert last_message(server) == "hello world"

    server.add(call("run_shell", command="git push -f"), "tried")
    tty.type("push\r", "Allow?")
    tty.child.send("y\r")
    tty.prompt("governance: 1 approved")

    server.add("1. Do it.")
    tty.type("/plan tidy up\r", "[y] yes")
    tty.child.send("\r")
    tty.prompt("Not run.")

    server.add(Reply("too late", delay=200), "still here")
    tty.child.send("slow\r")
    tty.until(lambda: last_message(server) == "slow")
    tty.child.sendintr()
    tty.prompt("Stopped.")
    tty.child.kill(signal.SIGINT)  # As a second Ctrl-C would, just after the turn's end.
    tty.type("half a thought", "half a thought")
    tty.child.send("\x03")
    tty.prompt("half a thought")
    tty.child.send("there?\r")
    tty.prompt("still here")
    tty.child.sendeof()
    assert tty.exit_status() == 0


def test_typing_during_a_turn(terminal, server, workspace):
    (workspace / "notes.md").write_text("PEAR")
    tty = terminal("chat")
    server.add(
        call("run_shell", command="echo live-$((6 * 7)); until [ -e go ]; do sleep 0.1; done"),
        call("plan", steps=["Look", "Mend"], done=1),
        call("ask_user", question="Which?", choices=["Red", "Blue"]),
        "finished",
    )
    tty.type("see @not", "@notes.md")
    tty.type("\t\r", "live-42")
    tty.type("In Frenx\x7fch.", "you › In French.")
    tty.type("\r/cost\rhalf", "you › half")
    (workspace / "go").touch()
    tty.until(lambda: "answer ›" in tty.text)
    tty.child.send("2\r")
    tty.until(lambda: "This thread, 1 turn" in tty.text and tty.text.endswith("you › half"))
    assert "PEAR" in server.requests[0].text and "✓ Look\n  ▸ Mend" in tty.text
    assert server.requests[1].body["messages"][-1]["content"] == "In French."
    assert last_message(server) == "The user answered: Blue"


def test_a_kill_loses_nothing_and_undo_works_after_it(terminal, server, workspace):
    tty = terminal("chat")
    server.add(call("run_shell", command="echo x > made.txt"), Reply("never", delay=200))
    tty.child.send("in flight\r")
    tty.until(lambda: len(server.requests) == 2)
    os.kill(tty.child.pid, signal.SIGKILL)
    tty.exit_status()

    tty = terminal("chat")
    assert "replaying 1 turn" in tty.text and "did not finish: in flight" in tty.text
    tty.child.send("/undo\r")
    tty.prompt("removed made.txt")
    assert not (workspace / "made.txt").exists()
    server.add("resumed")
    tty.type("\x1b[A\x1b[A", "you › in flight")
    tty.child.send("\r")
    tty.prompt("resumed")
    assert server.requests[-1].text.count("in flight") == 2
    tty.child.terminate()
    assert tty.exit_status() == 130


def test_ctrl_c_halfway_through_streamed_arguments(terminal, server, chimera, monkeypatch):
    """https://github.com/openclaw/openclaw/issues/9769"""
    half = {"index": 0, "id": "c1", "function": {"name": "write_file", "arguments": '{"pa'}}
    deltas = ({"content": "Writing it."}, {"tool_calls": [half]})
    body = "".join(f"data: {json.dumps({'choices': [{'delta': d}]})}\n\n" for d in deltas)

    def answer_halfway():
        # A client that is stalled while it connects hangs up, and tries again.
        while not (connection := listener.accept()[0]).recv(1 << 20):
            connection.close()
        with connection:
            head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
            connection.sendall((head + body).encode())
            while connection.recv(1 << 20):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener, monkeypatch.context() as patch:
        threading.Thread(target=answer_halfway, daemon=True).start()
        socket.create_connection(listener.getsockname()).close()
        patch.setenv("CHIMERA_API_BASE", f"http://127.0.0.1:{listener.getsockname()[1]}/v1")
        tty = terminal("chat")
        tty.type("write\r", "Writing it.")
        tty.child.sendintr()
        tty.prompt("Stopped.")
        tty.child.send("/q\r")
        assert tty.exit_status() == 0
    server.add("fine")
    assert chimera("chat", input="go on\n").stdout == "fine\n"
    sent = server.requests[0].body["messages"][1:]
    assert [message["content"] for message in sent] == ["write", "Writing it.", "go on"]
    assert not any(message.get("tool_calls") for message in sent)


async def test_typing_while_a_long_thread_is_read_is_kept():
    keyboard = SimpleNamespace(draft="", later=[])
    with create_pipe_input() as keys, create_app_session(input=keys):
        opening = asyncio.Future()
        keys.send_text("sent early\r")
        assert await type_ahead(opening, keyboard)
        keys.send_text("\x04")
        assert not await type_ahead(opening, keyboard)

        typing = asyncio.create_task(type_ahead(opening, keyboard))
        keys.send_text("half a li")
        while not (get_app_or_none() and get_app_or_none().current_buffer.text):
            await asyncio.sleep(0.01)
        opening.set_result(None)
        assert await typing
    assert (keyboard.later, keyboard.draft) == (["sent early"], "half a li")


def test_a_long_thread_resumes_with_its_greeting(terminal, server):
    server.add("word " * 20_000, "Still here.")
    subprocess.run(["chimera", "chat"], input=b"Say a lot.\n", check=True, capture_output=True)
    tty = terminal("chat")
    tty.prompt("replaying 1 turn")
    assert tty.text.count("you ›") == 1
    tty.type("Go on.\r", "Still here.")
