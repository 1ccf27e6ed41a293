"""What the tests of unattended work share."""

import json
import subprocess
import sys
import time
from pathlib import Path

from chimera.tools.base import Effect, Tool
from chimera_automation import _approvals, _database, _runs, _worker


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.03)
    return found


def start(*arguments, **options):
    """Start `chimera` as a process of its own."""
    command = [sys.executable, "-m", "chimera", *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)


def shell(name, command, **more):
    return {"name": name, "uses": "shell", "with": {"command": command}, **more}


def ask(name, prompt, **more):
    return {"name": name, "uses": "run", "with": {"prompt": prompt}, **more}


def write_workflow(*steps, **more):
    Path("flow.yaml").write_text(json.dumps({"name": "flow", "steps": steps, **more}))
    return "flow.yaml"


def queue_workflow(runtime, *steps, subject="flow"):
    return _runs.create(
        _database.of(runtime),
        "workflow",
        subject,
        title=subject,
        workspace=str(runtime.workspace),
        spec={"workflow": {"name": subject, "steps": steps}},
        state=_runs.State.NEW,
    )


async def work(runtime):
    """Be a worker until nothing is left, and return every run."""
    await _worker.serve(runtime, 4, until_idle=True)
    return _runs.select(_database.of(runtime), "1 = 1 ORDER BY number")


def questions(runtime):
    return _approvals.pending(_database.of(runtime))


class SendMessage(Tool):
    name = "send_message"
    description = "Send a message to a chat."
    parameters = {
        "type": "object",
        "properties": {key: {"type": "string"} for key in ("platform", "chat_id", "text")},
    }
    effects = (Effect.SENDS,)
    destinations = ("chat_id",)

    def __init__(self, then=lambda: None):
        self.sent, self._then = [], then

    def run(self, platform, chat_id, text):
        self.sent.append((platform, chat_id, text))
        self._then()
        return "sent"
