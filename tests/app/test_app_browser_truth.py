"""In Chromium: off the happy path, the page still says what is so."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from app_kit import PAUSE, button, in_a_terminal, open_thread, say, until, write
from chimera.testing import Reply, ScriptedServer, call
from solve_scripts import BUGGY, FIXED, GREP, PROJECT, WRONG, attempt

pytestmark = pytest.mark.browser

FIX = call("edit_file", path="calc.py", old="a - b", new="a + b")


def expect_the_same(page, other):
    expect(button(page, "Send")).to_be_visible()
    expect(other.get_by_role("log")).to_have_text(page.get_by_role("log").text_content())


def undone(page):
    return page.locator(".diff.undone .path")


def test_a_stopped_command_shows_its_diff_and_can_be_undone_after_a_restart(start, visit, model):
    write(PROJECT)
    model.add(call("run_shell", command="sed -i 's/a - b/a + b/' calc.py; echo edited; sleep 60"))
    page = open_thread(visit, start())
    say(page, "Fix add")
    expect(page.locator(".live-output")).to_have_text("edited")
    button(page, "Stop").click()
    expect(page.locator(".diff .added")).to_contain_text("return a + b")
    expect(button(page, "Undo")).to_be_enabled()
    expect(button(page, "Changes")).to_be_enabled()

    restarted = open_thread(visit, start())
    expect_the_same(page, restarted)
    button(restarted, "Undo").click()
    expect(undone(restarted)).to_have_text(["calc.py"])
    assert Path("calc.py").read_text() == BUGGY
    expect_the_same(restarted, page)


def test_a_file_changed_since_is_not_undone_or_redone_until_it_can_be(app, visit, model):
    write(PROJECT)
    model.add(FIX, "Fixed.")
    app.turn("Fix add")
    page = open_thread(visit, app)
    for verb, now, goal in (("Undo", FIXED, BUGGY), ("Redo", BUGGY, FIXED)):
        write({"calc.py": now + "# mine\n"})
        button(page, verb).click()
        expect(page.get_by_text(f"Could not {verb.lower()} turn 1")).to_be_visible()
        expect(undone(page)).to_have_count(int(verb == "Redo"))
        write({"calc.py": now})
        button(page, verb).click()
        expect(undone(page)).to_have_count(int(verb == "Undo"))
        assert Path("calc.py").read_text() == goal


def test_of_a_turn_undone_in_part_only_the_files_put_back_are_marked(app, visit, model):
    write(PROJECT)
    model.add(FIX, call("write_file", path="notes.txt", content="Fixed.\n"), "Fixed.")
    app.turn("Fix add")
    write({"notes.txt": "Mine now.\n"})
    page = open_thread(visit, app)
    button(page, "Undo").click()
    expect(undone(page)).to_have_text(["calc.py"])
    expect(button(page, "Undo")).to_be_enabled()
    expect(button(page, "Redo")).to_be_enabled()


def test_an_undo_in_another_workspace_asks_and_names_it(start, visit, model, workspace):
    a, b = workspace / "a", workspace / "b"
    model.add(call("write_file", path="x.txt", content="x"), "Written.", "Hello.")
    start(workspace=a).turn("Write")
    page = open_thread(visit, start(workspace=b))
    expect(page.locator(".dock .callout")).to_contain_text(f"last worked in {a}")
    button(page, "Undo").click()
    expect(page.get_by_role("alertdialog")).to_contain_text(f"turn 1 in {a}")
    button(page, "No").click()
    say(page, "Hello")
    expect(page.get_by_text(f"This turn works in {b}")).to_be_visible()
    assert (a / "x.txt").exists()


def test_a_turn_in_a_terminal_appears_as_it_runs_and_across_a_reload(app, visit, model):
    write(PROJECT)
    model.add("Hello.", FIX, f"It{PAUSE} is fixed, and that is all.")
    app.turn("Hello")
    page = open_thread(visit, app)
    expect(page.get_by_text("Hello.")).to_be_visible()
    turn = app.begin(in_a_terminal(app, "Fix add"))
    for _ in range(2):
        expect(page.locator(".diff .added")).to_contain_text("a + b")
        expect(page.get_by_text("Working in another window")).to_be_visible()
        expect(button(page, "Undo")).to_be_disabled()
        page.reload()
    model.resume.set()
    turn.result()
    expect(page.get_by_text("that is all")).to_be_visible()
    expect(button(page, "Undo")).to_be_enabled()
    expect(page.get_by_text("did not finish")).to_have_count(0)
    assert app.view().items == app.replayed().items


def test_a_solve_and_a_fused_step_are_the_same_after_a_restart(start, visit, model):
    write(PROJECT)
    env = {"CHIMERA_FUSION_PANEL": "scripted/a,scripted/b"}
    model.add("Plan.", *attempt(WRONG), *attempt(FIXED), "APPROVE")
    model.otherwise = "Yes."
    page = open_thread(visit, start(env))
    say(page, f"/solve Fix add --verify {GREP}")
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("passed on attempt 2")
    expect(page.get_by_text("passed on attempt 2")).to_have_count(1)
    page.get_by_label("How to answer").select_option("fusion")
    say(page, "Sure?")
    expect(page.get_by_text("the majority decided")).to_be_visible()
    expect_the_same(page, open_thread(visit, start(env)))


def test_the_edit_that_a_killed_solve_left_is_shown_and_can_be_undone(app, visit):
    write(PROJECT)
    with ScriptedServer("Plan.", attempt(WRONG)[0], Reply("Hm.", delay=600)) as served:
        line = [sys.executable, "-m", "chimera", "chat", "--session", "t"]
        with subprocess.Popen(line, stdin=subprocess.PIPE, env=os.environ | served.env) as chat:
            chat.stdin.write(f"/solve Fix add --verify {GREP}\n".encode())
            chat.stdin.flush()
            until(lambda: len(served.requests) == 3)
            chat.kill()
    page = open_thread(visit, app)
    expect(page.get_by_text("This turn left these changes")).to_be_visible()
    expect(page.get_by_text("This turn did not finish")).to_be_visible()
    button(page, "Changes").click()
    expect(page.locator(".diff .added")).to_have_count(3)
    assert Path("calc.py").read_text() == WRONG
    button(page, "Undo").click()
    expect(page.get_by_text("restored calc.py")).to_be_visible()
    assert Path("calc.py").read_text() == BUGGY


def test_a_huge_diff_names_both_files_with_true_counts_and_draws_few_rows(app, visit, model):
    model.add(call("run_shell", command="seq 60000 > big.txt; echo one > small.txt"), "Written.")
    page = open_thread(visit, app)
    say(page, "Write")
    expect(page.locator(".diff .path")).to_have_text(["big.txt", "small.txt"])
    expect(page.locator(".diff ins")).to_have_text(["+60000", "+1"])
    expect(page.locator(".diff tr")).to_have_count(1)
    page.locator(".diff summary").first.click()
    button(page, "Show more").click()
    expect(page.locator(".diff tr")).to_have_count(1001)


def test_a_background_process_is_listed_until_it_ends_or_is_ended(app, visit, model):
    brief = "until [ -e go ]; do sleep 0.05; done"
    for command in ("echo up; sleep 600", f"echo soon; {brief}"):
        model.add(call("run_shell", command=command, background=True))
    model.add("Started.")
    page = open_thread(visit, app)
    say(page, "Start them")
    expect(page.get_by_text("Started.")).to_be_visible()
    outputs = page.get_by_role("list", name="Background processes").locator("pre")
    expect(outputs).to_have_text(["up", "soon"])
    write({"go": ""})
    expect(page.get_by_role("log")).to_contain_text("ended with exit code 0")
    button(page, "End echo up; sleep 600").click()
    expect(outputs).to_have_count(0)
    until(lambda: app.view().items == app.replayed().items)
