"""Small tools for testing governance, with names that say nothing about what they do."""

import subprocess

from chimera.tools.base import Effect, Tool


class Fake(Tool):
    """Records its calls, and returns `output`."""

    parameters = {"type": "object", "additionalProperties": True}

    def __init__(self, name, effects, description="", output="done", **declared):
        self.name, self.effects, self.description, self.output = name, effects, description, output
        self.calls = []
        vars(self).update(declared)

    def run(self, **arguments):
        self.calls.append(arguments)
        return self.output


def shell():
    """Declares a command, and never runs it."""
    return Fake("sh", {Effect.RUNS}, command_argument="command", network_argument="network")


def writer():
    return Fake("put", {Effect.WRITES}, path_arguments=("path",))


class Script(Fake):
    """Runs a test's own script in the current folder, with no sandbox and no analysis."""

    def __init__(self):
        super().__init__("script", {Effect.WRITES})

    def run(self, text):
        subprocess.run(["bash", "-ec", text], check=True, capture_output=True)
        return "done"
