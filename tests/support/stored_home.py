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
from unittest import mock

from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedServer, call
from chimera_commands._packs.installed import Record
from chimera_guard import _kept
from chimera_tools_builtin._mcp.logins import Login
from mailbox_transport import Mailbox, Served
from server_kit import until

HOMES = Path(__file__).parents[1] / "compatibility/homes"
MADE_IN = Path("/tmp/stored-home")
"""Records name their workspace, so a test that unpacks them elsewhere replaces this."""

DESIGN = {"name": "proofreader", "tools": ["read_file"], "role": "You proofread with care."}
WORKFLOW = "name: greet\nsteps:\n  - {name: say, uses: shell, with: {command: echo hello}}\n"
SOLVE = ["--verify", "grep -q 42 answer.txt", "--no-plan", "--no-manager"]
HOOKS = {"hooks": {"SessionStart": [{"hooks": [{"command": "echo Mind the step"}]}]}}
SHOP, PREFIX = "https://shop.example/mcp", "/opt/chimera"


def environment(root):
    folders = {f"XDG_{kind.upper()}_HOME": str(root / kind) for kind in ("config", "data", "state")}
    return {"CHIMERA_HOME": str(root / "home"), **folders}


def use(server, root):
    project = root / "project"
    project.mkdir(parents=True)
    (project / "notes.txt").write_bytes(b"tea\r\n")
    (project / "answer.txt").write_text("41\n")
    (project / "greet.yaml").write_text(WORKFLOW)
    env = {**server.env, **environment(root), "PATH": os.defpath, "HOME": str(root / "user")}
    env["CHIMERA_MEMORY_MEANING"] = "off"

    def chimera(*words, typed="", replies=(), cwd=project, env=env):
        server.add(*replies)
        command = [sys.executable, "-m", "chimera", *words]
        subprocess.run(command, input=typed, text=True, cwd=cwd, env=env, check=True)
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
    remind = call("schedule", action="add", when="2099-01-31T17:00", message="Feed the cat")
    chimera("chat", "-s", "cat", typed="Remind me to feed the cat.\n", replies=[remind, "I will."])
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").write_text(json.dumps(HOOKS))
    chimera("trust")
    use_default_home(root / "garden", env, chimera)
    write_what_needs_others(Runtime(Settings(env, project), workspace=project))
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(use_gateway(server, Path(folder), env, chimera))
    shutil.rmtree(root / "user", ignore_errors=True)


def use_default_home(folder, env, chimera):
    """With the home in the project, snapshots and the person's own facts are kept outside it."""
    folder.mkdir()
    (folder / "beds.txt").write_text("leeks\n")
    env = {name: value for name, value in env.items() if name != "CHIMERA_HOME"}
    sow = [call("read_file", path="beds.txt"), call("write_file", path="beds.txt", content="peas")]
    chimera("chat", "-s", "beds", typed="Sow peas.\n", replies=[*sow, "Sown."], cwd=folder, env=env)
    chimera("profile", "set", "name", "Robin", cwd=folder, env=env)
    chimera("backup", "create", "../backup.tar.gz", cwd=folder, env=env)


def write_what_needs_others(runtime):
    """Store what would take a person at a terminal, a login server and a package index."""
    _kept.add(runtime, ["`make deps`"])
    Login(runtime.settings, SHOP).write({"tokens": {"access_token": "not-a-real-token"}})
    with mock.patch.object(sys, "prefix", PREFIX):
        record = Record(runtime.settings)
        record.packs = {"chimera-weather": ["chimera-weather==1.0"]}
        record.save()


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
        code = re.search(r"serve pair (\w+)", await say("m1", "Hello?"))[1]
        chimera("serve", "pair", code, "--me")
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
