"""Every screen with something on it, in light and dark, wide and at phone width.

With CHIMERA_TEST_SCREENSHOTS set to a folder, the pictures are kept there.
"""

import asyncio
import json
import os
import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

from app_kit import Embedded, Migrations, button, open_thread, say, write
from chimera.conversation import Options
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedServer, call
from chimera.tools.base import Tool, progress
from chimera_automation import _approvals, _cron, _database, _runs
from decision_stand_ins import Oracle
from solve_scripts import FIXED, PROJECT, WRONG, attempt

pytestmark = pytest.mark.browser

SIZES = {"wide": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 780}}
# Names the elements that stick out of the window and that no box scrolls or clips.
OVERFLOWING = """() => [...document.querySelectorAll("body *")].filter((element) => {
    const scrolled = element.parentElement.closest(".members, .board, pre, table, .summary");
    return !scrolled && element.getBoundingClientRect().right > innerWidth + 1;
}).map((element) => element.outerHTML.slice(0, 80))"""
UNNAMED = """() => [...document.querySelectorAll("button, input, select, textarea, a")].filter(
    (e) => e.checkVisibility() && !(e.ariaLabel || e.labels?.length || e.innerText.trim())
).map((element) => element.outerHTML.slice(0, 80))"""
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


def look(page, name, at=None):
    backgrounds = set()
    page.mouse.move(0, 0)
    for size, viewport in SIZES.items():
        page.set_viewport_size(viewport)
        if at:
            at.evaluate("element => element.scrollIntoView()")
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate(f"() => {BACKGROUND}"))
            if folder := os.environ.get("CHIMERA_TEST_SCREENSHOTS"):
                page.screenshot(path=Path(folder, f"{name}-{size}-{scheme}.png"))
        assert (name, size, page.evaluate(OVERFLOWING) + page.evaluate(UNNAMED)) == (name, size, [])
    assert len(backgrounds) == 2
    page.set_viewport_size(SIZES["wide"])


def test_the_first_run_and_the_locked_page(start, visit):
    with ScriptedServer() as served:
        served.pages = {
            "/api/tags": {"models": [{"name": "qwen3:8b"}]},
            "/v1/models": {"data": [{"id": "gemma-3-12b"}]},
        }
        env = {
            "CHIMERA_DEFAULT_MODEL": None,
            "CHIMERA_PLUGINS_DENY": "chimera-provider-local",
            "OLLAMA_API_BASE": served.url.removesuffix("/v1"),
            "CHIMERA_LM_STUDIO_BASE_URL": served.url,
        }
        app = start(env, providers=[Embedded()])
        page = visit(app.link())
        page.get_by_role("button", name="Download local").click()
        expect(page.get_by_text("40%")).to_be_visible()
        look(page, "first-run")
    page = visit(app.address)
    expect(page.get_by_role("heading", name="one-time link")).to_be_visible()
    look(page, "locked")


def converse(app, model):
    write({**PROJECT, "cart.py": CART})
    model.add("1. Make `add` return the sum.", *attempt(WRONG), *attempt(FIXED), "APPROVE")
    model.otherwise = "APPROVE"
    app.turn("Fix the failing test", "solve", verify="python -m pytest -q --tb=short")

    model.replies.clear()
    model.add("The deposit is returned within 30 days of moving out.")
    app.attach("lease.txt", LEASE, "documents")
    app.turn("When do I get the deposit back?", "documents")

    model.otherwise = lambda request: PANEL.get(request.stage) or PANEL[request.model]
    app.turn("/task Should order ids be UUIDs or integers?", "fusion")

    edit = call("edit_file", path="cart.py", old="total - discount", new="max(0, total - discount)")
    model.add(call("read_file", path="cart.py"), edit, EXPLAINED)
    app.turn("A big coupon makes the total negative. Fix it.", "chat")


def test_the_code_screen(start, visit, model, workspace, monkeypatch):
    (workspace / "shop").mkdir()
    monkeypatch.chdir("shop")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    env = {
        "CHIMERA_FUSION_PANEL": "scripted/ash,scripted/birch,scripted/cedar",
        "CHIMERA_DECISION_BACKEND": "oracle",
    }
    hooks = {"decision_backends": [Oracle(lambda _: 0.97)], "governance_checks": [Migrations()]}
    app = start(env, Options(max_usd=2), **hooks)
    converse(app, model)
    page = visit(app.link())
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    page.get_by_role("button", name="Fix the failing tests").click()
    look(page, "blank")
    page.get_by_role("button", name="Close").click()
    page.get_by_label("Message").fill("/")
    look(page, "commands")

    page.get_by_role("link", name="A big coupon").click()
    expect(page.get_by_role("table", name="Changes to cart.py")).to_be_visible()
    look(page, "code")

    page.get_by_role("link", name="Fix the failing test").click()
    expect(page.get_by_text("Verified and kept")).to_be_visible()
    look(page, "solved")
    page.get_by_role("region", name="Attempt 1").evaluate("card => card.scrollIntoView()")
    look(page, "solve")

    page.get_by_role("link", name="When do I get").click()
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("Supported")
    expect(page.locator("blockquote")).to_contain_text("within 30 days")
    model.add(call("write_file", path="migrations/0007.sql", content="DROP TABLE coupons;"))
    page.get_by_label("Message").fill("Now drop the coupons table.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Allow once")).to_be_enabled()
    look(page, "verdict")
    page.get_by_role("button", name="Stop").click()

    page.get_by_role("link", name="Should order ids").click()
    page.get_by_text("fused into one answer").click()
    expect(page.get_by_text("Ids in URLs reveal")).to_be_visible()
    boxes = [member.bounding_box() for member in page.locator(".member").all()]
    assert (len({box["x"] for box in boxes}), len({box["y"] for box in boxes})) == (3, 1)
    look(page, "fusion")


def test_a_long_turn_and_what_a_stopped_one_leaves(app, visit, model):
    write({"cart.py": CART})
    steps = ["Find where totals are worked out", "Start the shop", "Round each total to cents"]
    model.add(call("plan", steps=steps), call("delegate", task=steps[0], agent="explore"))
    model.add(call("grep", pattern="total"), "In `cart.py`, and nowhere else.")
    server = "python -um http.server 0 --bind 127.0.0.1"
    model.add(call("run_shell", command=server, background=True), call("plan", done=2))
    model.add(call("ask_user", question="How should half a cent round?", choices=["Up", "To even"]))
    page = open_thread(visit, app)
    say(page, "Totals show too many digits.")
    expect(button(page, "To even")).to_be_visible()
    look(page, "question")

    edit = "sed -i 's/total - discount/round(total - discount, 2)/' cart.py"
    model.add(call("run_shell", command=f"{edit}; echo collected 40 items; sleep 600"))
    button(page, "To even").click()
    expect(page.locator(".log .live-output").last).to_contain_text("collected")
    page.get_by_label("Message").fill("Skip the slow tests.")
    button(page, "Steer").click()
    page.get_by_label("Message").fill("And then")
    expect(page.get_by_text("Waiting for the next step")).to_be_visible()
    look(page, "steering")

    button(page, "Stop").click()
    expect(page.get_by_label("Message")).to_have_value("Skip the slow tests.\nAnd then")
    page.get_by_role("list", name="Background").locator("summary strong").click()
    look(page, "stopped")
    button(page, "Undo").click()
    expect(page.get_by_text("restored cart.py")).to_be_visible()
    look(page, "undone")


def schedule(app):
    runtime = app.runtime
    db = _database.of(runtime)
    for title, verify, column in CARDS:
        card = app.post("work/add", title=title, verify=verify)["card"]
        app.post("work/move", id=card["id"], column=column)
    for name, when, state, reason, output in JOBS:
        job, _ = _cron.add(runtime, _cron.CronJob(name=name, schedule=when, action="Report."))
        run = _cron.new_run(db, job, "by hand", _runs.State.PAUSED)
        if state == "parked":
            action = "send_message\n  chat_id: release-team\n  text: 3 dependencies are outdated."
            _approvals.park(db, run, _approvals.Approval("a1", "send", "action", action, reason))
        else:
            _runs.move(db, run, _runs.State(state), reason, output)


def test_the_other_screens(start, visit, model):
    Settings().save("OPENROUTER_API_KEY", "sk-or-1234-abcd")
    unset = dict.fromkeys(["CHIMERA_DEFAULT_MODEL", "CHIMERA_TEST_SCREENSHOTS"])
    app = start({**unset, "GROQ_API_KEY": "gsk-1234-abcd"}, Options(max_usd=9))
    saved = {"CHIMERA_DEFAULT_MODEL": "scripted/model", "CHIMERA_DAILY_USD_CAP": "2"}
    app.post("settings", values={**saved, "CHIMERA_FALLBACK_MODELS": "not a model"})
    threads = ["Move the cart to integer cents", "Why is checkout slow?", "Write the release notes"]
    for number, title in enumerate(threads):
        model.add("Done.")
        app.turn(title, f"t{number}")
    dice = random.Random(3)
    for day in range(30):
        for _ in range(dice.randint(1, 9)):
            name = dice.choice(["large", "large", "medium", "small"])
            usd = dice.random() * {"large": 0.42, "medium": 0.2, "small": 0.03}[name]
            command = dice.choice(["app", "app", "solve", "solve", "cron", "fuse"])
            thread = f"t{dice.randint(0, 2)}" if command == "app" else None
            tokens = {"input_tokens": dice.randint(9000, 60000), "output_tokens": 900}
            app.spend(
                day, model=f"scripted/{name}", usd=usd, command=command, thread=thread, **tokens
            )
    for day in (3, 4, 11):
        app.spend(day, model="scripted/self-hosted", command="run")
    schedule(app)
    for fact in ("Prices are stored in integer cents.", "Deploys happen on Tuesdays."):
        app.run(app.runtime.invoke("memory_add", {"text": fact}))

    page = visit(app.link())
    page.get_by_role("link", name="Cost").click()
    expect(page.get_by_role("region", name="By model")).to_contain_text("3 unpricedUnknown")
    look(page, "cost")
    page.get_by_role("region", name="By thread").evaluate("card => card.scrollIntoView()")
    look(page, "cost-end")

    page.get_by_role("link", name="Work").click()
    expect(page.get_by_text("14 new issues").first).to_be_visible()
    look(page, "work")
    page.get_by_role("button", name="Add card").click()
    look(page, "dialog")
    page.keyboard.press("Escape")
    look(page, "work-end", page.get_by_role("heading", name="Cron jobs"))

    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_role("region", name="Plugins")).to_contain_text("chimera-server")
    look(page, "settings")
    for group in ("Keys", "Memory"):
        look(page, f"settings-{group.lower()}", page.get_by_role("region", name=group))


CART = """\
def total(items, discount=0):
    \"\"\"Return the amount to pay, in cents.\"\"\"
    total = sum(item.price * item.count for item in items)
    return total - discount
"""
EXPLAINED = Reply("""\
The discount was subtracted with no floor. `total` now **stops at zero**:

```python
assert total([Item(price=500, count=1)], discount=800) == 0  # was -300
```

The unused part of a coupon is lost, not carried over.""")
LEASE = "The rent is 950 euros a month. The deposit is returned within 30 days of moving out."
PANEL = {
    "scripted/ash": "**Integers.** They are half the size, keep the index compact, and read well.",
    "scripted/birch": "Use **UUIDv7**. It sorts by time, and any service can make one alone.",
    "scripted/cedar": "Both: a `bigint` key inside the database, and a UUID in public URLs.",
    "judge": json.dumps(
        {
            "consensus": ["Random UUIDs make a poor primary key."],
            "contradictions": ["Whether one id can serve both the database and the API."],
            "blind_spots": ["Ids in URLs reveal how many orders there are."],
            "best": "A",
        }
    ),
    "synthesizer": "Keep a `bigint` primary key, and show customers a **UUIDv7**.",
}
CARDS = [
    ("Round tax per line, not per order", "pytest -q tests/tax", "backlog"),
    ("Drop the old coupon table", "", "backlog"),
    ("Retry failed card payments", "pytest -q", "doing"),
    ("Speed up the search page", "make bench", "review"),
    ("Fix negative totals", "pytest -q", "done"),
]
JOBS = [
    ("morning brief", "0 8 * * 1-5", "done", "", "14 new issues, and 2 need an answer today."),
    ("nightly tests", "0 2 * * *", "failed", "the check exited with 1", "1 failed, 212 passed"),
    ("tidy branches", "0 6 * * 1", "denied", "denied: run_shell git push --prune", ""),
    ("dependency report", "@weekly", "parked", "you never named this chat", ""),
]


def test_a_running_call_shows_its_output_and_keeps_it_when_stopped(start, visit, model):
    class Build(Tool):
        name, description, effects = "build", "Build.", ()

        async def run(self):
            progress("".join(f"compiling <unit {number}>\n" for number in range(30)))
            await asyncio.Event().wait()

    model.add(call("build"))
    page = visit(start(tools=[Build()]).link())
    page.get_by_label("Message").fill("Build it")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".live-output")).to_contain_text("compiling <unit 29>")
    look(page, "live-output")
    page.get_by_label("Message").press("Escape")
    expect(page.get_by_text("Stopped. /undo")).to_be_visible()
    expect(page.locator(".live-output")).to_contain_text("compiling <unit 29>")
