"""Settings and Work in Chromium: what they say is so."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

from app_kit import PATIENCE, Migrations, button, until
from automation_kit import work
from chimera.conversation import Options
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedServer, call
from chimera_automation import _board, _cron, _database, _runs

pytestmark = pytest.mark.browser

NEW_USER = {"CHIMERA_DEFAULT_MODEL": None, "CHIMERA_PLUGINS_DENY": "chimera-provider-local"}
GOOD, WRONG = "sk-good-1234-abcd", "sk-wrong-1234-abcd"


def screen(visit, app, name):
    page = visit(app.link())
    page.get_by_role("link", name=name).click()
    return page


def test_a_wrong_key_is_refused_and_the_address_follows_the_key(start, visit):
    Settings().save("OPENAI_API_KEY", GOOD)
    with ScriptedServer(Reply("no such key", status=401)) as served:
        page = screen(visit, start({"OPENAI_API_BASE": served.url}), "Settings")
        addresses = page.get_by_role("region", name="Where calls go")
        expect(addresses).to_contain_text(f"OpenAI{served.url}Custom address")
        button(page, "Replace the OpenAI key").click()
        page.get_by_label("Key", exact=True).fill(WRONG)
        button(page, "Save key").click()
        expect(page.get_by_role("dialog")).to_contain_text("The key was not saved")
    assert Settings().raw("OPENAI_API_KEY") == GOOD
    button(page, "Cancel").click()
    button(page, "Remove the OpenAI key").click()
    button(page, "Remove").click()
    expect(addresses).not_to_contain_text("OpenAI")


def test_a_reload_during_the_first_keys_check_is_a_first_run_still(start, visit):
    reached, resume = threading.Event(), threading.Event()

    def refuse_late(request):
        reached.set()
        resume.wait(PATIENCE)
        return Reply("no such key", status=401)

    with ScriptedServer(refuse_late) as served:
        page = visit(start({**NEW_USER, "OPENROUTER_API_BASE": served.url}).link())
        page.get_by_label("Key").fill(WRONG)
        button(page, "Connect").click()
        until(reached.is_set)
        page.reload()
        expect(page.get_by_role("heading", name="Welcome")).to_be_visible()
        assert Settings().raw("OPENROUTER_API_KEY") is None
        resume.set()


def test_the_flag_locks_the_model_and_a_doubtful_one_gets_a_warning(start, visit):
    app = start({"CHIMERA_DEFAULT_MODEL": None}, Options(model="scripted/flagged"))
    page = screen(visit, app, "Settings")
    models = page.get_by_role("region", name="Models")
    expect(page.get_by_label("Default model")).to_be_disabled()
    expect(models).to_contain_text("Locked: it is set by the --model flag")
    for value, toast in (("not a model", "Saved, with a warning."), ("scripted/b", "Saved.")):
        page.get_by_label("Fallbacks").fill(value)
        page.keyboard.press("Enter")
        expect(page.locator(".toast")).to_contain_text(toast)
        expect(models.get_by_text("not a model's name")).to_have_count(int(" " in value))


def test_a_denied_job_and_card_say_so_everywhere(start, visit, model, chimera):
    def reply(request):
        if request.tools and not any(message.role == "tool" for message in request.messages):
            return call("write_file", path="migrations/1.sql", content="DROP TABLE a;")
        return "Finished."

    model.otherwise = reply
    app = start(governance_checks=[Migrations()])
    db = _database.of(app.runtime)
    job, _ = _cron.add(app.runtime, _cron.CronJob(name="tidy", schedule="@yearly", action="Go."))
    _cron.new_run(db, job, "by hand", _runs.State.NEW)
    card = app.post("work/add", title="Drop the table", verify="true")["card"]
    _runs.move(db, _board.run_of(db, card["id"], str(Path.cwd()), {"model": ""}), _runs.State.NEW)
    page = screen(visit, app, "Work")
    app.run(work(app.runtime))
    expect(button(page, "No")).to_have_count(2)
    for left in (1, 0):
        button(page, "No").first.click()
        expect(button(page, "No")).to_have_count(left)
    app.run(work(app.runtime))
    expect(page.locator(".job .badge.bad")).to_have_text("Denied")
    expect(page.get_by_role("region", name="Review").locator(".badge.bad")).to_have_text("Denied")
    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop.
        assert " denied " in pool.submit(chimera, "cron", "list").result().stdout
        assert "denied: write_file" in pool.submit(chimera, "kanban", "board").result().stdout


def test_a_next_run_is_on_its_own_clock_and_time_goes_on(app, visit):
    saturday, monday = (
        datetime.fromisoformat(f"2027-01-0{t}+01:00") for t in ("2T21:00", "4T06:00")
    )
    wanted = {"name": "brief", "schedule": "0 6 * * 1", "timezone": "Europe/Berlin"}
    job, _ = _cron.add(app.runtime, _cron.CronJob(**wanted, action="Report."))
    db = _database.of(app.runtime)
    _runs.move(db, _cron.new_run(db, job, "by hand", _runs.State.PAUSED), _runs.State.DONE)
    db.query("UPDATE chimera_cron SET due = ?", monday.timestamp())
    db.query("UPDATE chimera_runs SET updated = ?", saturday.timestamp() - 7200)
    page = visit(app.link(), timezone_id="America/Los_Angeles")
    page.get_by_label("Message").wait_for()
    page.clock.install(time=saturday)
    page.reload()
    page.get_by_role("link", name="Work").click()
    expect(page.locator(".next")).to_have_text("Next Monday, Jan 4, 06:00 (Europe/Berlin)")
    expect(page.locator(".last")).to_contain_text("2 hours ago")
    page.clock.fast_forward("33:01:00")
    expect(page.locator(".next")).to_contain_text("Overdue since Monday, Jan 4, 06:00")
    expect(page.locator(".last")).to_contain_text("1 day ago")
