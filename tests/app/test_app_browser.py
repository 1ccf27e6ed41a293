"""Chromium, driven as a person would."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from app_kit import PAUSE, Embedded, Migrations, button, say, write
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedServer, call
from decision_stand_ins import Oracle
from solve_scripts import BUGGY, FIXED, PROJECT, UNITTEST, WRONG, attempt

pytestmark = pytest.mark.browser

NEW_USER = {"CHIMERA_DEFAULT_MODEL": None, "CHIMERA_PLUGINS_DENY": "chimera-provider-local"}


def tab_to(page, target):
    expect(target).to_be_enabled()
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reached {target}")


def test_from_the_command_through_the_first_run_to_an_edit_and_its_undo(visit, monkeypatch):
    write(PROJECT)
    edit = call("edit_file", path="calc.py", old="a - b", new="a + b")
    line = [sys.executable, "-m", "chimera", "app", "--port", "0", "--no-open"]
    with ScriptedServer(edit, "It **adds** now.") as studio:
        studio.pages = {"/v1/models": {"data": [{"id": "gemma"}]}}
        monkeypatch.setenv("CHIMERA_LM_STUDIO_BASE_URL", studio.url)
        app = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        try:
            page = visit(link := app.stdout.readline().strip())
            button(page, "Use lm_studio/gemma").click()
            say(page, "Fix add")
            expect(page.locator(".reply strong")).to_have_text("adds")
            expect(page.locator(".diff .added")).to_contain_text("return a + b")
            assert Path("calc.py").read_text() == FIXED

            button(page, "Undo").click()
            expect(page.get_by_text("restored calc.py")).to_be_visible()
            expect(page.get_by_text("Undone")).to_be_visible()
            assert Path("calc.py").read_text() == BUGGY
            button(page, "Redo").click()
            expect(page.get_by_text("Redid turn 1")).to_be_visible()
            assert Path("calc.py").read_text() == FIXED

            assert "ticket" not in page.url
            stranger = visit(link)
            expect(stranger.get_by_role("heading", name="one-time link")).to_be_visible()
            expect(stranger.get_by_text("Fix add")).to_have_count(0)
        finally:
            app.terminate()
            app.communicate()
    expect(page.get_by_text("Chimera is not answering").first).to_be_visible()


def test_the_download_outlives_a_reload_and_ends_in_a_chat(start, visit):
    page = visit(start(NEW_USER, providers=[embedded := Embedded()]).link())
    button(page, "Download local").click()
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "40")
    page.reload()
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "40")
    embedded.resume.set()
    say(page, "Hello")
    expect(page.get_by_text("Hello from here.")).to_be_visible()


def test_a_wrong_key_says_so_and_a_right_one_opens_the_chat(start, visit):
    with ScriptedServer(Reply("no such key", status=401), "OK") as served:
        page = visit(start({**NEW_USER, "OPENROUTER_API_BASE": served.url}).link())
        page.get_by_label("Provider").select_option("openrouter")
        page.get_by_label("Key").fill("sk-or-1234-abcd")
        button(page, "Connect").click()
        expect(page.get_by_role("alert")).to_contain_text("no such key")
        button(page, "Connect").click()
        expect(page.get_by_label("Message")).to_be_focused()


def test_an_approval_by_keyboard_is_no_unless_another_answer_is_chosen(start, visit, model):
    page = visit(start(governance_checks=[Migrations()]).link())
    for number, key in enumerate(["Enter", "Escape", None]):
        model.add(call("write_file", path="migrations/1.sql", content="a"), f"Over {number}.")
        say(page, "Migrate")
        expect(button(page, "No")).to_be_focused()
        expect(page).to_have_title("Approval needed · Chimera")
        if not key:
            tab_to(page, button(page, "Allow once"))
        page.keyboard.press(key or "Enter")
        expect(page.get_by_text(f"Over {number}.")).to_be_visible()
        expect(page.get_by_label("Message")).to_be_focused()
        assert Path("migrations/1.sql").exists() == (key is None)


def test_a_solve_fails_and_then_passes(app, visit, model):
    write(PROJECT)
    model.add("Add them.", *attempt(WRONG), *attempt(FIXED), "APPROVE")
    page = visit(app.link())
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    page.get_by_label("Message").fill("Fix add")
    button(page, "Solve").click()
    page.get_by_label("Keep it only if this passes").fill(UNITTEST)
    button(page, "Solve").click()
    expect(page.get_by_text("Verified and kept")).to_be_visible()
    first, second = (page.get_by_role("region", name=f"Attempt {n}") for n in (1, 2))
    expect(first.locator("header .badge")).to_have_text("Failed")
    expect(first.get_by_text("AssertionError: 6 != 5")).to_be_visible()
    expect(second.locator("header .badge")).to_have_text("Passed")
    assert Path("calc.py").read_text() == FIXED


def test_a_reload_in_mid_turn_loses_nothing(start, visit, model):
    page = visit(start(governance_checks=[Migrations()]).link())
    model.add(call("write_file", path="migrations/1.sql", content="a"))
    model.add(f"So far{PAUSE} and now the rest.")
    say(page, "Migrate")
    expect(button(page, "No")).to_be_visible()
    page.reload()
    button(page, "Allow once").click()

    log = page.get_by_role("log")
    expect(log).to_contain_text("So far")
    page.get_by_label("Message").fill("a draft")
    before = log.text_content()
    page.reload()
    expect(log).to_have_text(before)
    expect(page.get_by_label("Message")).to_have_value("a draft")
    expect(button(page, "Stop")).to_be_visible()
    model.resume.set()
    expect(page.locator(".reply")).to_have_text(f"So far{PAUSE} and now the rest.")
    assert len(model.requests) == 2


def test_stop_commands_and_threads_by_keyboard(app, visit, model):
    model.add(f"So far{PAUSE} and now the rest.")
    page = visit(app.link())
    say(page, "Talk")
    expect(page.get_by_text("So far")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_text("Stopped.")).to_be_visible()
    page.keyboard.type("/ne")
    expect(page.get_by_role("listbox")).to_contain_text("/new")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    tab_to(page, button(page, "Delete the thread: Talk"))
    page.keyboard.press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    tab_to(page, button(page, "Delete"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your threads will appear here.")).to_be_visible()


def test_the_paperclip_gives_a_verdict_at_phone_width(start, visit, model):
    app = start({"CHIMERA_DECISION_BACKEND": "oracle"}, decision_backends=[Oracle(lambda _: 0.9)])
    write({"lease.txt": "The rent is 950 euros."})
    model.add("950 euros.")
    page = visit(app.link(), viewport={"width": 360, "height": 700})
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        button(page, "Attach documents").click()
    chooser.value.set_files("lease.txt")
    expect(button(page, "Remove lease.txt")).to_be_visible()
    say(page, "What is the rent?")
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("lease.txt, page 1")
    button(page, "Threads").click()
    button(page, "New thread").click()
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    expect(button(page, "New thread")).to_be_hidden()


def test_a_computed_answer_shows_its_working(app, visit, model):
    write({"bills.csv": "bill,euros\nrent,950\npower,80\n"})
    model.add("1030 euros.\nWORKING: SELECT sum(euros) FROM t1")
    page = visit(app.link())
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    page.locator("input[type=file]").set_input_files("bills.csv")
    say(page, "What is the total?")
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("FROM t1 → 1030")


def test_model_and_tool_text_runs_no_script_and_loads_no_picture(app, visit, model):
    class Pages(dict):
        def get(self, path):
            self[path] = True

    with ScriptedServer() as remote:
        remote.pages = Pages()
        picture = f"{remote.url}/a.png"
        text = f'<img src="{picture}" onerror="ran=1"><script>ran=1</script>\n\n'
        text += f"![b]({picture}) [click](javascript:ran=1)"
        model.add(call("write_file", path="<i>.md", content=text), call("read_file", path="<i>.md"))
        model.add(f"{text}\n\nThe end.")
        page = visit(app.link())
        say(page, text)
        expect(page.get_by_text("The end.")).to_be_visible()
        expect(page.locator(".code").locator("img, script, i, [href^=javascript]")).to_have_count(0)
        assert (page.evaluate("() => window.ran"), page.errors) == (None, [])

        # Were markup to slip through all the same, the policy would stop it.
        load = "src => new Promise((onerror) => Object.assign(new Image(), { onerror, src }))"
        page.evaluate(load, picture)
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("html => { document.body.innerHTML = html; }", text)
        assert (remote.pages, "img-src" in page.errors[0]) == ({}, True)
        page.errors.clear()


def test_a_card_moves_by_drag_and_drop_and_by_keyboard(app, visit):
    page = visit(app.link())
    page.get_by_role("link", name="Work").click()
    button(page, "Add card").click()
    page.get_by_label("Title", exact=True).fill("Fix it")
    page.keyboard.press("Enter")
    review, done = (page.get_by_role("region", name=name) for name in ("Review", "Done"))
    page.get_by_text("Fix it").drag_to(review)
    expect(review).to_contain_text("Fix it")
    tab_to(page, button(page, "Move: Fix it"))
    page.keyboard.press("Enter")
    tab_to(page, button(page, "Move to Done"))
    page.keyboard.press("Enter")
    expect(done).to_contain_text("Fix it")
    expect(button(page, "Move: Fix it")).to_be_focused()
    assert app.get("work")["cards"][0]["column"] == "done"


def test_settings_are_saved_and_a_fact_is_forgotten(start, visit, server):
    server.add("OK")
    app = start({"OPENROUTER_API_BASE": server.url})
    app.run(app.runtime.invoke("memory_add", {"text": "Deploys happen on Tuesdays."}))
    page = visit(app.link())
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_label("Default model")).to_be_disabled()
    page.get_by_label("Daily ceiling").fill("lots")
    page.keyboard.press("Enter")
    expect(page.get_by_text("use a number")).to_be_visible()

    decisions = page.get_by_role("region", name="Decisions")
    decisions.get_by_label("Backend", exact=True).select_option("hosted_verbalized")
    decisions.get_by_role("switch").click()
    button(decisions, "Save").click()
    expect(button(decisions, "Save")).to_be_hidden()
    button(page, "Add a key").click()
    page.get_by_label("Key", exact=True).fill("sk-or-1234-abcd")
    button(page, "Save key").click()
    expect(button(page, "Remove the OpenRouter key")).to_be_visible()
    names = ("CHIMERA_DECISION_BACKEND", "CHIMERA_VERIFIED_ANSWERS", "OPENROUTER_API_KEY")
    assert [*map(Settings().raw, names)] == ["hosted_verbalized", "off", "sk-or-1234-abcd"]

    button(page, "Forget: Deploys happen on Tuesdays.").click()
    button(page, "Forget").click()
    expect(page.get_by_text("Nothing yet.")).to_be_visible()


def test_a_screen_whose_plugin_is_absent_says_what_to_install(start, visit, monkeypatch):
    from chimera import _discovery

    gone = ("chimera-automation", "chimera-memory", "chimera-fusion", "chimera-solve")
    left = tuple(entry for entry in _discovery.scan() if entry.dist.name not in gone)
    monkeypatch.setattr(
        _discovery, "entry_points", lambda group: [e for e in left if e.group == group]
    )
    page = visit(start().link())
    button(page, "Solve").click()
    expect(page.get_by_text("pip install ./chimera-solve")).to_be_visible()
    expect(page.locator(".check code")).to_have_text("chimera plugins install chimera-solve")
    page.get_by_role("link", name="Work").click()
    expect(page.get_by_text("pip install ./chimera-automation")).to_be_visible()
    page.get_by_role("link", name="Settings").click()
    for group, name in (("Panel", "fusion"), ("Decisions", "fusion"), ("Memory", "memory")):
        expect(page.get_by_role("region", name=group)).to_contain_text(f"install ./chimera-{name}")
    expect(page.locator("#CHIMERA_SANDBOX")).to_contain_text("seatbelt")
