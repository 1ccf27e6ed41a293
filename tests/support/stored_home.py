"""Uses Chimera for a while, and keeps what it stored as tests/compatibility/homes/NAME.tar.gz.

python tests/support/stored_home.py NAME
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from chimera.testing import ScriptedServer, call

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
    shutil.rmtree(root / "user", ignore_errors=True)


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
