"""The page says what the stored thread and the disk say: live, reloaded and restarted."""

import random
from pathlib import Path

import pytest

from app_kit import PAUSE, asking, idle, in_a_terminal, until, write
from chimera.governance import Answer
from chimera.testing import Reply, ScriptedApprover, StrictServer, call
from solve_scripts import GREP, PROJECT, WRONG, attempt

NAMES = ("a.txt", "b.txt", "c.txt")
MINE = "mine\n"


def said(view):
    """Return all that a page shows. A void reply leaves nothing but a gap in the ids."""
    items = [{**item, "id": 0} for item in view.items.values() if item["type"] != "gone"]
    return items, view.state


def contents_by_the_page(view):
    """Work each file's first line out from the diffs that the page does not mark as undone."""
    contents = dict.fromkeys(NAMES, "start")
    for item in view.items.values():
        turn = item["turn"]
        if item["type"] not in ("tool", "diff") or turn in view.state["undone"]:
            continue
        for file in item["files"]:
            if file["path"] not in view.state["put_back"].get(str(turn), ()):
                (contents[file["path"]],) = [t for kind, *_, t in file["lines"] if kind == "added"]
    return contents


class Player:
    """Does at random what a person might. Turns change only first lines, and they only add one."""

    def __init__(self, start, model, seed):
        self.start, self.model, self.chance = start, model, random.Random(seed)
        self.app, self.count = start(), 0

    def edit(self, name):
        self.count += 1
        return Path(name).read_text().split("\n")[0], f"version {self.count}"

    def script_edits(self):
        for name in self.chance.sample(NAMES, self.chance.randint(0, 2)):
            old, new = self.edit(name)
            self.model.add(call("read_file", path=name))
            self.model.add(call("edit_file", path=name, old=old, new=new))

    def turn(self):
        self.script_edits()
        self.model.add(self.chance.choice(["Done.", "Done.", Reply("bad request", status=400)]))
        self.app.turn("Change something")

    def terminal_turn(self):
        self.script_edits()
        self.model.add("Done there.")
        self.app.run(in_a_terminal(self.app, "Change something there"))

    def stopped_turn(self):
        name = self.chance.choice(NAMES)
        _, new = self.edit(name)
        self.model.add(call("run_shell", command=f"sed -i '1s/.*/{new}/' {name}; sleep 60"))
        self.app.send("Run something")
        until(lambda: new in Path(name).read_text())
        self.app.post("thread/stop", thread="t")

    def command(self, text):
        self.app.send(text)
        if question := self.app.view(until=lambda v: idle(v) or asking(v)).state["question"]:
            answer = self.chance.choice(["once", "once", "no"])
            self.app.post("thread/answer", thread="t", question=question["id"], answer=answer)
            self.app.view(until=idle)

    def undo(self):
        self.command(self.chance.choice(["/undo", "/undo", "/undo 2"]))

    def redo(self):
        self.command("/redo")

    def other_command(self):
        self.command(self.chance.choice(["/cost", "/undoo"]))

    def terminal_undo(self):
        self.app.run(in_a_terminal(self.app, "/undo", approver=ScriptedApprover(Answer.ONCE)))

    def add_or_drop_a_line(self):
        path = Path(self.chance.choice(NAMES))
        text = path.read_text()
        path.write_text(text.removesuffix(MINE) if MINE in text else text + MINE)

    def restart(self):
        self.app.close()
        self.app = self.start()


@pytest.mark.parametrize("seed", range(2))
def test_after_any_step_the_live_page_is_the_replayed_one_and_agrees_with_the_disk(
    start, model, seed
):
    write(dict.fromkeys(NAMES, "start\n"))
    player = Player(start, model, seed)
    steps = [
        *("turn", "turn", "terminal_turn", "stopped_turn", "undo", "undo", "undo", "redo", "redo"),
        *("other_command", "terminal_undo", "add_or_drop_a_line", "add_or_drop_a_line", "restart"),
    ]
    for step in ["turn", *player.chance.sample(steps, len(steps))]:
        mine = [name for name in NAMES if MINE in Path(name).read_text()]
        getattr(player, step)()
        live = player.app.view()
        assert said(live) == said(player.app.replayed()), step
        on_disk = {name: Path(name).read_text().split("\n")[0] for name in NAMES}
        assert contents_by_the_page(live) == on_disk, step
        if step != "add_or_drop_a_line":
            assert mine == [name for name in NAMES if MINE in Path(name).read_text()], step


def test_a_stopped_solve_is_the_same_after_a_restart_and_has_nothing_to_undo(app, model):
    write(PROJECT)
    model.add("Plan.", attempt(WRONG)[0], f"Hmm{PAUSE}, let me think about that.")
    app.send("Fix add", verify=GREP)
    app.view(until=lambda view: view.of("reply"))
    app.post("thread/stop", thread="t")
    view = app.view()
    *_, reverted, stopped = (notice["text"] for notice in view.of("notice"))
    assert ("chimera solve --recover" in reverted, stopped) == (True, "Stopped.")
    assert (said(view), view.state["can_undo"]) == (said(app.replayed()), False)


def test_a_command_that_changed_nothing_leaves_nothing_to_undo(app, model):
    model.add(call("run_shell", command="true"), "Ran.")
    assert not app.turn("Run").state["can_undo"]


def test_steering_is_read_at_the_next_step_and_what_a_stop_cuts_off_comes_back(app, model):
    assert app.post("thread/steer", thread="t", text="Early") == {"steered": False}
    model.add(f"One{PAUSE}, and then the rest of it.", "Two.")
    app.send("Go")
    app.view(until=lambda view: view.of("reply"))
    app.post("thread/steer", thread="t", text="Not that")
    assert app.post("thread/stop", thread="t") == {"unheard": ["Not that"]}

    model.replies.clear()
    model.add(f"Three{PAUSE}, and then the rest of it.", "In French.")
    app.send("Again")
    app.view(until=lambda view: len(view.of("reply")) == 2)
    app.post("thread/steer", 409, "t", text="/undo")
    app.post("thread/steer", thread="t", text="Use French")
    assert app.view().state["unheard"] == ["Use French"]
    model.resume.set()
    view = app.view(until=idle)
    assert model.requests[-1].messages[-1].content == "Use French"
    assert [item["text"] for item in view.of("steering")] == ["Use French"]
    assert said(view) == said(app.replayed())


def test_words_answer_the_models_question_and_approve_nothing(app, model):
    model.add(call("ask_user", question="Which?"), call("run_shell", command="git push -f"), "No.")
    app.send("Go")
    id = app.view(until=asking).state["question"]["id"]
    app.post("thread/answer", 409, "t", question=id, answer="once")
    app.post("thread/reply", thread="t", question=id, text="The red one")
    view = app.view(until=lambda view: asking(view) and "action" in asking(view))
    app.post("thread/reply", 409, "t", question=view.state["question"]["id"], text="once")
    assert "The red one" in model.requests[1].messages[-1].content


def test_a_message_that_is_not_sent_keeps_its_files(app):
    app.attach("a.txt", "One.")
    app.attach("a.txt", "Two.")
    app.attach("b.png", b"\x89PNG")
    view = app.turn("Compare")
    assert "Send the rest apart" in view.of("notice")[0]["text"]
    assert view.state["attached"] == ["a.txt", "a (2).txt", "b.png"]
    assert app.attach("c.png", "Text.", status=400)["error"].startswith("c.png is not")


@pytest.mark.parametrize("command", ["/new", "/fork", "/threads 1"])
def test_no_command_takes_a_page_to_another_thread(app, command):
    assert "There is no command" in app.turn(command).of("notice")[0]["text"]


def test_an_undo_that_ends_a_background_process_replays_as_it_was(app, model):
    model.add(call("run_shell", command="touch a; echo up; sleep 600", background=True))
    model.add(f"Started{PAUSE} it.")
    app.send("Start")
    until(Path("a").exists)
    model.resume.set()
    app.view(until=idle)
    app.turn("/undo")
    # The thread that tends the process says so, perhaps after the undo has returned.
    view = app.view(until=lambda view: view.of("notice"))
    assert "was stopped" in view.of("notice")[-1]["text"]
    assert said(view) == said(app.replayed())


def test_an_answer_is_verified_through_a_strict_server(start):
    with StrictServer("950 euros.", '{"yes": 0.95, "no": 0.05}') as served:
        app = start({**served.env, "CHIMERA_DECISION_BACKEND": "hosted_verbalized"})
        app.attach("lease.txt", "The rent is 950 euros.")
        (verdict,) = app.turn("What is the rent?").of("verdict")
    assert (verdict["verdict"], served.refusals) == ("supported", [])
