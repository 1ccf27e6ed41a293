"""Uses Chimera for a while, and keeps what it stored as tests/compatibility/homes/NAME.tar.gz.

python tests/support/stored_home.py NAME
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from chimera.testing import Reply, ScriptedServer, call
from mailbox_transport import Mailbox, Served
from server_kit import until

HOMES = Path(__file__).parents[1] / "compatibility/homes"
MADE_IN = Path("/tmp/stored-home")
"""Records name their workspace, so a test that unpacks them elsewhere replaces this."""

DESIGN = {"name": "proofreader", "tools": ["read_file"], "role": "You proofread with care."}
WORKFLOW = "name: greet\nsteps:\n  - {name: say, uses: shell, with: {command: echo hello}}\n"
SOLVE = ["--verify", "grep -q 42 answer.txt", "--no-plan", "--no-manager"]


def environment(root):
    return {"CHIMERA_HOME": str(root / "home"), "XDG_CONFIG_HOME": str(root / "config")}


def use(server, root):
    project = root / "project"
    project.mkdir(parents=True)
    (project / "notes.txt").write_bytes(b"tea\r\n")
    (project / "answer.txt").write_text("41\n")
    (project / "greet.yaml").write_text(WORKFLOW)
    env = {**server.env, **environment(root), "PATH": os.defpath, "HOME": str(root / "user")}

    def chimera(*words, typed="", replies=()):
        server.add(*replies)
        command = [sys.executable, "-m", "chimera", *words]
        subprocess.run(command, input=typed, text=True, cwd=project, env=env, check=True)
        assert not server.replies, words

    edit = call("edit_file", path="notes.txt", old="tea", new="coffee")
    chimera("chat", "-s", "kitchen", typed="Swap the drink.\n", replies=[edit, "It is coffee now."])
    wrong, right = (call("write_file", path="answer.txt", content=f"{n}\n") for n in (40, 42))
    chimera("solve", "Correct the answer.", *SOLVE, replies=[wrong, "Done.", right, "Done."])
    chimera("meta", "Proofread", "--save", replies=[json.dumps(DESIGN)])
    chimera("memory", "add", "The staging database runs on port 5433")
    chimera("profile", "set", "preference", "metric units")
    chimera("cron", "add", "daily-report", "0 9 * * *", "write the report", "--tz", "Europe/Berlin")
    chimera("kanban", "add", "Mend the roof")
    chimera("workflow", "greet.yaml")
    chimera("mcp", "add", "stock", "--", "python", "stock.py")
    chimera("decisions", "use", "hosted_verbalized")
    chimera("pet", "new", "--name", "Chimi")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(use_gateway(server, Path(folder), env, chimera))
    shutil.rmtree(root / "user", ignore_errors=True)


async def use_gateway(server, folder, env, chimera):
    """Ann pairs, starts a new thread and talks. The gateway dies with a message waiting."""
    mailbox = Mailbox(folder / "mailbox")
    env = {**env, **mailbox.install(), "CHIMERA_MAILBOX_ALLOW": "", "CHIMERA_SERVER_LEASE": "1"}
    with chdir(MADE_IN / "project"):
        served = Served(folder / "log", "--transport", "mailbox", "--no-cron", env=env)

    async def say(id, text):
        count = len(mailbox.replies())
        mailbox.put(id, "ann", text)
        return (await until(lambda: mailbox.replies()[count:]))[0][1]

    try:
        chimera("serve", "pair", re.search(r"serve pair (\w+)", await say("m1", "Hello?"))[1])
        await say("m2", "/new")
        server.add("Basil likes sun.", Reply("Too late.", delay=5))
        await say("m3", "What does basil like?")
        mailbox.put("m4", "ann", "And mint?")
        await until(lambda: not server.replies)
        mailbox.put("m5", "ann", "And sage?")
        await until(lambda: not (mailbox.folder / "in/m5").exists())
    finally:
        served.kill()


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    MADE_IN.mkdir()
    try:
        with ScriptedServer() as scripted:
            use(scripted, MADE_IN)
        HOMES.mkdir(exist_ok=True)
        with tarfile.open(HOMES / f"{sys.argv[1]}.tar.gz", "x:gz") as archive:
            archive.add(MADE_IN, ".", filter=anonymous)
    finally:
        shutil.rmtree(MADE_IN)
