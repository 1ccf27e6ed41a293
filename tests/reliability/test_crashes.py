"""What was acknowledged outlasts a kill or a full disk, and every store opens afterwards.

Each test takes a seeded sample of a command's points. CHIMERA_TEST_POINTS=1000 takes them all.
"""

import json
import os
import random
import re
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from chimera.testing import Reply, call
from faults import Machine
from solve_scripts import BUGGY, FIXED, GREP, WRONG

POINTS = int(os.environ.get("CHIMERA_TEST_POINTS", 3))
FULL = re.compile(r"disk is full|No space left on device")
LIMITED = re.compile(r"disk is full|File too large|disk I/O error")


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with closing(Machine(tmp_path_factory.mktemp("machine"))) as machine:
        yield machine


@pytest.fixture(params=["kill", "full"])
def sweep(request, machine, tmp_path, monkeypatch):
    """Run a command once whole and then with faults, and give `check` each result."""
    fault = request.param
    monkeypatch.setenv("CHIMERA_SANDBOX", "off")  # Starting one would be most of the time.

    def sweep(prepare, arguments, check, typed=""):
        prepare()
        whole = machine.run(*arguments, typed=typed)
        assert whole.code == 0, whole.stderr
        check(whole)
        points = random.Random(fault).sample(range(1, whole.points + 1), min(POINTS, whole.points))
        failures, struck = [], 0
        for point in sorted({1, *points}):  # A disk that fills late may go unnoticed.
            prepare()
            ran = machine.run(*arguments, typed=typed, fault=fault, at=point)
            struck += ran.code != 0
            try:
                if fault == "kill":
                    assert ran.code in (0, -signal.SIGKILL)
                elif ran.code:
                    assert (FULL if machine.tmpfs else LIMITED).search(ran.stderr)
                assert "Traceback" not in ran.stderr
                check(ran)
                assert_databases_are_sound(machine.root, tmp_path)
            except AssertionError as error:
                failures.append(f"point {point}: {error}\n{ran}")
        assert not failures, f"{len(failures)} of {len(points)}\n" + "\n\n".join(failures)
        assert struck

    return sweep


def assert_databases_are_sound(root, scratch):
    for path in root.rglob("*.db"):
        shutil.rmtree(scratch)
        scratch.mkdir()
        for part in path.parent.glob(f"{path.name}*"):  # SQLite would resolve /proc/…/root away.
            shutil.copy(part, scratch)
        with closing(sqlite3.connect(scratch / path.name)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def texts(folder):
    found = {str(p.relative_to(folder)): p for p in folder.rglob("*") if p.is_file()}
    return {name: p.read_text() for name, p in found.items() if not name.startswith(".chimera/")}


def output(machine, *arguments, typed=""):
    ran = machine.run(*arguments, typed=typed)
    assert ran.code == 0, ran.stderr
    return ran.stdout


def writes(files):
    return Reply(calls=[call("write_file", path=p, content=text) for p, text in files.items()])


@pytest.mark.parametrize("flags", [[], ["--isolate"]], ids=["in place", "isolated"])
def test_a_solve_leaves_all_of_a_verified_change_or_nothing(sweep, machine, server, flags):
    before = {"calc.py": BUGGY, "notes.txt": "mine\n"}
    wrong = {"calc.py": WRONG, "notes.txt": "spoilt\n", "new/stray.txt": "x"}
    right = {"calc.py": FIXED, "lib/extra.py": "EXTRA = 1\n"}
    solve = ["solve", "fix add", "--no-plan", "--no-manager"]

    def prepare():
        machine.reset(before)
        server.replies.clear()
        server.add(writes(wrong), "Done.", writes(right), "Done.")

    def check(ran):
        server.replies.clear()
        output(machine, *solve)
        found = texts(machine.workspace)
        # The second attempt goes on from the first.
        assert found == before | wrong | right or (found == before and "Verified" not in ran.stdout)

    server.otherwise = "Nothing to do."
    sweep(prepare, [*solve, "--verify", f"{GREP} && grep -qr EXTRA lib", *flags], check)


def test_a_chat_keeps_what_was_sent_and_can_be_resumed_and_undone(sweep, machine, server):
    typed = "first request\n/remember The staging port is 6543\nsecond request\n"

    def prepare():
        machine.reset({"a.txt": "old\n"})
        server.replies.clear()
        server.requests.clear()
        server.add("first reply", writes({"a.txt": "new\n", "b.txt": "b\n"}), "second reply")

    def check(ran):
        sent = server.requests[-1].text if server.requests else ""
        server.replies.clear()
        assert output(machine, "chat", typed="/undo\nagain\n").endswith("resumed\n")
        for text in ("first request", "first reply", "second request"):
            assert text in server.requests[-1].text or text not in sent
        assert texts(machine.workspace) == {"a.txt": "old\n"}
        assert "6543" in output(machine, "memory", "list") or "ADD #1" not in ran.stdout
        output(machine, "audit")

    server.otherwise = "resumed"
    sweep(prepare, ["chat"], check, typed)


@pytest.mark.parametrize("known", [[], ["Alice lives in Paris"]], ids=["first", "replacing"])
def test_a_fact_is_stored_and_indexed_whole_or_not_at_all(sweep, machine, known):
    new = "Alice moved to Berlin"

    def prepare():
        machine.reset({})
        for fact in known:
            output(machine, "memory", "add", fact)

    def check(ran):
        found = json.loads(output(machine, "memory", "search", "alice", "--json"))["facts"]
        facts = [fact["text"] for fact in found]
        assert facts == [new] or (facts == known and new not in ran.stdout)

    sweep(prepare, ["memory", "add", new], check)


HERMES = {
    "config.yaml": "model: {default: deepseek-chat, provider: deepseek}\n"
    "mcp_servers: {git: {command: uvx, args: [mcp-server-git]}}\n",
    "SOUL.md": "Be brief.\n",
    ".env": "DEEPSEEK_API_KEY=zq7-deepseek-0001\n",
    "memories/MEMORY.md": "The shop runs on Postgres\n§\nReleases are on Tuesdays\n",
    "skills/deploy/SKILL.md": "---\nname: deploy\ndescription: Deploys.\n---\nRun it.\n",
    "skills/deploy/scripts/run.sh": "echo deploying\n",
}


def test_a_migration_is_finished_by_running_it_again(sweep, machine):
    migrate = ["migrate", "hermes", "hermes", "--apply", "--with-secrets", "--json"]
    whole = {}

    def check(ran):
        again = json.loads(output(machine, *migrate))
        assert ran.code or not again["counts"]["ADD"], "it claimed success with work left"
        home = machine.workspace / ".chimera"
        state = {
            "skills": texts(home / "skills"),
            "files": [(home / n).read_text() for n in ("agent.json", "mcp.json", ".gitignore")],
            "settings": sorted((machine.root / "CONFIG/chimera/.env").read_text().split()),
            "facts": output(machine, "memory", "list"),
        }
        assert state == whole.setdefault("state", state)
        assert len(state["skills"]) == 2 and "Tuesdays" in state["facts"]

    sweep(
        lambda: machine.reset({f"hermes/{n}": text for n, text in HERMES.items()}), migrate, check
    )
