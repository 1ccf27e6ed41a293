"""Running the agent's commands in a journal, with a person at work beside them."""

import os
import threading

from chimera import shell
from shell_processes import wait_until

PAUSE = "echo > $SIGNALS/paused; read _ < $SIGNALS/resume"
"""Part of a command: it waits here while the person acts."""

MECHANISMS = {
    "bubblewrap": {"CHIMERA_SANDBOX": "bubblewrap"},
    "landlock": {"CHIMERA_SANDBOX": "landlock"},
    "landlock alone": {"CHIMERA_SANDBOX": "landlock"},
    "comparison": {"CHIMERA_SANDBOX": "off"},
}


def signals_in(folder):
    """Make the folder that `PAUSE` uses, and return the settings that let a command reach it."""
    folder.mkdir()
    os.mkfifo(folder / "resume")
    return {"SIGNALS": str(folder), "CHIMERA_SANDBOX_WRITE": str(folder)}


def run_beside(runtime, journal, command, person=None):
    """Run a command as a step. `person` is called when it reaches `PAUSE`."""
    signals = runtime.settings.environ["SIGNALS"]

    def act():
        wait_until(lambda: os.path.exists(f"{signals}/paused"))
        try:
            person()
        finally:
            os.unlink(f"{signals}/paused")
            with open(f"{signals}/resume", "w") as pipe:
                pipe.write("\n")

    beside = threading.Thread(target=act, daemon=True)
    if person:
        beside.start()
    with journal.commands() as step:
        result = shell.run(runtime, command, timeout=120)
    if person:
        beside.join()
    return result, step
