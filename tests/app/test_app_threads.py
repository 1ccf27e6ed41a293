"""The Code screen's routes, over a real socket."""

import json
from pathlib import Path

import pytest

from app_kit import PAUSE, Migrations, asking, idle, in_a_terminal, write
from chimera.conversation import Conversation, Options, delete_thread
from chimera.events import Report
from chimera.testing import Reply, call
from chimera.tools.base import Tool
from decision_stand_ins import Oracle
from solve_scripts import BUGGY, FIXED, GREP, PROJECT, WRONG, attempt

MIGRATE = call("write_file", path="migrations/1.sql", content="DROP TABLE a;")


def test_a_turn_shows_its_call_diff_reply_and_receipt_and_can_be_undone(app, model):
    write({"a.txt": "one\n"})
    model.add(call("edit_file", path="a.txt", old="one", new="two"), "It is **two**.")
    view = app.turn("Change it")
    assert view.types == ["request", "tool", "reply", "ending"]
    (file,) = view.of("tool")[0]["files"]
    assert file["lines"] == [["removed", 1, None, "one"], ["added", None, 1, "two"]]
    assert view.of("reply")[0]["html"] == "<p>It is <strong>two</strong>.</p>\n"
    assert "2 calls" in view.of("ending")[0]["receipt"]
    assert [(r.command, r.thread) for r in app.runtime.spending.receipts()] == [("app", "t")] * 2

    assert view.state["can_undo"]
    state = app.turn("/undo").state
    assert (Path("a.txt").read_text(), state["can_undo"], state["undone"]) == ("one\n", False, [0])
    assert (app.turn("/redo").state["undone"], Path("a.txt").read_text()) == ([], "two\n")
    assert app.turn("/diff").of("diff")[0]["files"] == [file]


def test_a_page_that_arrives_in_mid_turn_gets_what_one_that_stayed_has(app, model):
    model.add(call("list_dir"), f"Half{PAUSE}, and then the rest of it.")
    with app.watching() as stayed:
        app.send("Go")
        stayed.wait(lambda view: view.of("reply"))
        late = app.view()
        assert (late.items, late.state["running"]) == (stayed.items, True)
        assert "the rest" not in late.of("reply")[0]["text"]
        assert "is running" in app.post("thread/send", 409, "t", text="More")["error"]
        app.post("thread/delete", 409, "t")
        model.resume.set()
        assert stayed.wait(idle).items == app.view().items
    assert stayed.of("reply")[0]["text"].endswith("the rest of it.")


def test_stop_keeps_what_was_said_and_the_thread_goes_on(app, model):
    model.add(f"Half{PAUSE}, and then the rest of it.", "Here again.")
    app.send("Go")
    app.view(until=lambda view: view.of("reply"))
    app.post("thread/stop", thread="t")
    view = app.view()
    assert (view.of("reply")[0]["status"], view.of("notice")[0]["text"]) == ("stopped", "Stopped.")
    assert app.turn("Again").of("reply")[1]["text"] == "Here again."


def test_closing_the_app_reverts_a_running_solve(app, model):
    write(PROJECT)
    model.add("Plan.", attempt(WRONG)[0], f"Hmm{PAUSE}, let me think about that.")
    app.send("Fix add", verify=GREP)
    app.view(until=lambda view: view.of("reply"))
    assert Path("calc.py").read_text() == WRONG
    app.close()
    assert Path("calc.py").read_text() == BUGGY


@pytest.mark.parametrize(("answer", "status"), [("no", "refused"), ("once", "ok")])
def test_a_question_waits_for_its_answer_and_takes_only_one(start, model, answer, status):
    app = start(governance_checks=[Migrations()])
    model.add(MIGRATE, "Over.")
    app.send("Migrate")
    question = app.view(until=asking).state["question"]
    assert "DROP TABLE a;" in question["action"]
    assert app.view("another").activity == {"t": "asking"}
    app.post("thread/answer", 409, "another", question=question["id"], answer="once")
    app.post("thread/answer", thread="t", question=question["id"], answer=answer)
    app.post("thread/answer", 409, "t", question=question["id"], answer="once")
    assert app.view(until=idle).of("tool")[0]["status"] == status
    assert Path("migrations/1.sql").exists() == (status == "ok")


def test_silence_is_no(start, model):
    app = start({"CHIMERA_APPROVAL_TIMEOUT": "0.05"}, governance_checks=[Migrations()])
    model.add(MIGRATE, "I did it!")
    view = app.turn("Migrate")
    assert (view.state["question"], Path("migrations").exists()) == (None, False)
    assert "no answer in time" in view.of("ending")[0]["lines"][0]


def test_a_solve_shows_each_attempt_and_after_a_restart_too(start, model):
    write(PROJECT)
    model.add("Plan.", *attempt(WRONG), *attempt(FIXED), "APPROVE")
    live = start().turn("Fix add", verify=f"cat calc.py; {GREP}")
    for view in (live, start().view()):
        failed, passed = view.of("attempt")
        assert (failed["passed"], passed["passed"]) == (False, True)
        assert ("a * b" in failed["output"], failed["files"][0]["path"]) == (True, "calc.py")
        assert view.of("solved")[0]["verified"]
        assert [n for n in view.of("notice") if n["level"] == "failure"] == []


def test_a_fused_turn_has_the_panel_and_the_findings(start, model):
    lines = {"judge": json.dumps({"contradictions": ["the year"]}), "synthesizer": "1969."}
    lines |= {"scripted/a": "In *1969*.", "scripted/b": "It was 1970, I believe."}
    model.otherwise = lambda request: lines.get(request.stage) or lines[request.model]
    env = {"CHIMERA_FUSION_PANEL": "scripted/a,scripted/b"}
    for view in (start(env).turn("/task When?"), start(env).view()):
        assert view.types == ["request", "fusion", "reply", "ending"]
        (round,) = view.of("fusion")
        assert round["members"][0]["html"] == "<p>In <em>1969</em>.</p>\n"
        assert round["findings"]["contradictions"] == ["the year"]


def test_the_router_applies_to_the_message_that_names_it(app, model):
    model.otherwise = "Yes."
    assert app.turn("Sure?", router="fusion").of("fusion")[0]["outcome"] == "majority"
    assert len(app.turn("Still?").of("fusion")) == 1


def test_an_attached_document_gives_a_verdict_and_is_not_kept(start, model):
    app = start({"CHIMERA_DECISION_BACKEND": "oracle"}, decision_backends=[Oracle(lambda _: 0.9)])
    app.attach("wrong.txt", "Nothing.")
    app.attach("../../lease.txt", "The rent is 950 euros.")
    app.post("thread/detach", thread="t", place=0)
    (upload,) = Path(".chimera").glob("incoming-*/*")
    assert app.view().state["attached"] == [upload.name] == ["_.._lease.txt"]
    assert "no attachments" in app.post("thread/send", 400, "t", text="a", verify="b")["error"]
    model.add("950 euros.")
    view = app.turn("What is the rent?")
    (verdict,) = view.of("verdict")
    assert (verdict["verdict"], verdict["quote"]) == ("supported", "The rent is 950 euros.")
    assert (view.state["attached"], upload.parent.exists()) == ([], False)
    assert start().view().of("request")[0]["attached"] == [upload.name]


def test_a_file_that_cannot_be_used_is_refused_and_removed(app):
    app.attach("photo.png", "not a picture", status=400)
    assert list(Path(".chimera").glob("incoming-*")) == []


def test_threads_are_shared_with_the_other_surfaces(app, model):
    async def elsewhere(thread, text, **view):
        await (await Conversation.open(app.runtime.derive(**view), thread)).send(text)

    model.otherwise = "Noted."
    app.turn("From the app", "a/b")
    app.run(elsewhere("a/b", "From the terminal"))
    app.run(elsewhere("stranger", "From a chat platform", scope="telegram:1"))
    assert [r["text"] for r in app.view("a/b").of("request")][1:] == ["From the terminal"]
    assert [(t["id"], t["title"]) for t in app.get("threads")["threads"]] == [
        ("a/b", "From the app")
    ]
    assert app.get("threads", query="nothing")["threads"] == []
    app.post("thread/delete", thread="a/b")
    assert (app.get("threads")["threads"], app.view("a/b").items) == ([], {})


def test_a_thread_deleted_in_a_terminal_and_begun_again_has_its_new_title(app, model):
    model.otherwise = "Noted."
    for title in ("First", "Second"):
        app.run(in_a_terminal(app, title))
        assert [thread["title"] for thread in app.get("threads")["threads"]] == [title]
        app.run(delete_thread(app.runtime, "t"))


def test_a_failure_or_a_ceiling_is_shown_in_the_thread(start, model):
    app = start(None, Options(max_usd=0.000001))
    assert "ceiling" in app.turn("Hello").of("ending")[0]["lines"][0]
    assert "Did you mean /undo" in app.turn("/undoo").of("notice")[0]["text"]
    model.add(Reply("bad request", status=400))
    (notice,) = start().turn("Hello", "other").of("notice")
    assert (notice["level"], "bad request" in notice["text"]) == ("failure", True)


def test_a_secret_reaches_no_frame(start, model):
    app = start({"SHOP_TOKEN": "tok-12345-abcde"})
    model.add("```python\nkey = tok-12345-abcde\n```")
    view = app.turn("It is tok-12345-abcde")
    assert "12345" not in json.dumps([view.items, view.state, app.get("threads")])


def test_reports_from_a_worker_thread_and_of_any_shape_are_shown(start, model):
    class Chatty(Tool):
        name, description, effects = "chatty", "Report.", ()

        def __init__(self, runtime):
            self.runtime = runtime

        def run(self):
            self.runtime.emit(Report("weather", "Rain."))
            self.runtime.emit(Report("verdict", "Guilty.", {"type": "of another kind"}))
            return "ok"

    model.add(call("chatty"), "Done.")
    view = start(tools=lambda runtime: [Chatty(runtime)]).turn("Go")
    assert [notice["text"] for notice in view.of("notice")] == ["Rain.", "Guilty."]


def test_after_a_restart_the_page_gets_what_it_had(start, model):
    write(PROJECT)
    app = start()
    model.add("Plan.", *attempt(WRONG), *attempt(FIXED), "APPROVE")
    app.turn("Fix add", verify=GREP)
    model.add(call("read_file", path="missing"), f"Half{PAUSE}, and then the rest of it.")
    app.send("Go")
    app.view(until=lambda view: any("Half" in reply["text"] for reply in view.of("reply")))
    app.post("thread/stop", thread="t")
    assert start().view().items == app.view().items
