"""In Chromium: keys, clicks and files do what the person meant."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from app_kit import PAUSE, Migrations, button, open_thread, say, write
from chimera.testing import call
from decision_stand_ins import Oracle
from solve_scripts import FIXED, GREP, PROJECT, attempt

pytestmark = pytest.mark.browser

DROP = """(element) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["Dropped."], "dropped.txt"));
    const options = { dataTransfer, bubbles: true, cancelable: true };
    return ["dragover", "drop"].map((type) => element.dispatchEvent(new DragEvent(type, options)));
}"""


@pytest.fixture
def reader(start, model):
    """An app that answers from documents."""
    write({"a.txt": "The rent is 950 euros.", "b.txt": "Pets are welcome.", "bad.pdf": "No PDF."})
    model.otherwise = "950 euros."
    return start({"CHIMERA_DECISION_BACKEND": "oracle"}, decision_backends=[Oracle(lambda _: 0.9)])


def choose(page, *names):
    page.locator("[type=file]").set_input_files(names)


def chips(page):
    return page.get_by_role("list", name="Attached").locator("li:has(button)")


def double_click(page, target, between):
    """Click twice on one spot, where the page has done `between()` before the second half."""
    target.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()


def test_enter_solves_while_the_check_is_open_and_never_without_a_check(app, visit, model):
    write(PROJECT)
    model.add("Plan.", *attempt(FIXED), "APPROVE")
    page = open_thread(visit, app)
    message, check = page.get_by_label("Message"), page.get_by_label("Keep it only if")
    button(page, "Solve").click()
    message.fill("Fix add")
    for field in (check, message):
        field.press("Enter")
        expect(check).to_be_focused()
        expect(message).to_have_value("Fix add")
    check.fill(GREP)
    message.press("Enter")
    expect(page.get_by_role("region", name="Verdict")).to_contain_text(GREP)
    assert [request["verify"] for request in app.view().of("request")] == [GREP]


def test_a_double_click_on_undo_is_one_undo(app, visit, model):
    for name in "ab":
        model.add(call("write_file", path=name, content=name), "Written.")
        app.turn(f"Write {name}")
    page = open_thread(visit, app)
    double_click(page, button(page, "Undo"), expect(button(page, "Redo")).to_be_enabled)
    say(page, "/cost")
    expect(page.get_by_text("This thread, 2 turns")).to_be_visible()
    assert (Path("a").exists(), Path("b").exists()) == (True, False)


def test_a_double_click_on_stop_does_not_send_the_draft(app, visit, model):
    model.add(f"Now{PAUSE} and later.")
    page = open_thread(visit, app)
    say(page, "Talk")
    expect(page.locator(".reply")).to_contain_text("Now")
    page.get_by_label("Message").fill("half a thought")
    double_click(page, button(page, "Stop"), button(page, "Send").wait_for)
    assert page.get_by_label("Message").input_value() == "half a thought"


def test_a_double_click_removes_one_attachment(reader, visit):
    page = open_thread(visit, reader)
    choose(page, "a.txt", "b.txt")
    expect(chips(page)).to_have_count(2)
    double_click(page, button(page, "Remove a.txt"), lambda: expect(chips(page)).to_have_count(1))
    say(page, "Are pets welcome?")
    expect(page.locator(".request .chip")).to_have_text(["b.txt"])


@pytest.mark.parametrize("focus", ["textarea", ".log", "[type=search]"])
def test_escape_refuses_an_approval_and_the_turn_goes_on(start, visit, model, focus):
    model.add(call("write_file", path="migrations/1.sql", content="a"), "I went on.")
    page = open_thread(visit, start(governance_checks=[Migrations()]))
    say(page, "Migrate")
    expect(button(page, "No")).to_be_visible()
    page.get_by_label("Message").fill("a draft")
    page.locator(focus).press("Escape")
    expect(page.get_by_text("I went on.")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("a draft")
    assert not Path("migrations").exists()


def test_of_three_files_the_one_too_large_is_named_and_two_are_attached(reader, visit):
    Path("huge.txt").write_bytes(b"a" * 20_000_001)
    page = open_thread(visit, reader)
    choose(page, "a.txt", "huge.txt", "b.txt")
    expect(page.get_by_text("huge.txt was not attached: it is larger than 20 MB")).to_be_visible()
    expect(chips(page)).to_have_text(["a.txt", "b.txt"])


def test_files_go_with_their_message_despite_a_send_and_a_change_of_thread(reader, visit):
    page, held = open_thread(visit, reader), []
    page.route("**/attach?*a.txt", lambda route: held.append(route))
    with page.expect_request("**/attach?*"):
        choose(page, "a.txt", "b.txt")
    say(page, "What is the rent?")
    button(page, "New thread").click()
    expect(page).not_to_have_url(f"{reader.address}/#/code/t")
    held[0].continue_()
    expect(page.get_by_role("link", name="What is the rent?")).to_be_visible()
    assert reader.view().of("request")[0]["attached"] == ["a.txt", "b.txt"]
    expect(page.locator(".chip")).to_have_count(0)


def test_an_unreadable_file_is_named_and_the_good_ones_stay(reader, visit):
    page = open_thread(visit, reader)
    choose(page, "a.txt", "bad.pdf", "b.txt")
    say(page, "What is the rent?")
    expect(page.locator(".callout.bad")).to_contain_text("bad.pdf")
    expect(page.locator("body")).not_to_contain_text("incoming-")
    expect(chips(page)).to_have_text(["a.txt", "b.txt"])
    say(page, "What is the rent?")
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("a.txt")


def test_a_file_dropped_on_the_transcript_is_attached(reader, visit):
    page = open_thread(visit, reader)
    left_to_the_browser = page.locator(".log").evaluate(DROP)
    assert left_to_the_browser == [False, False]
    expect(chips(page)).to_have_text(["dropped.txt"])


def test_a_turn_is_steered_shows_its_plan_and_sub_agent_and_asks(app, visit, model):
    model.add(call("plan", steps=["Look", "Paint"]), call("delegate", task="Look", agent="explore"))
    model.add(call("list_dir"), "Bare walls.", call("plan", done=1))
    model.add(call("ask_user", question="Which colour?", choices=["Red", "Blue"]))
    model.add(call("ask_user", question="Which room?"), f"Now{PAUSE} I paint it all.", "In matt.")
    page = open_thread(visit, app)
    say(page, "Decorate")
    button(page, "Blue").click()
    expect(page.get_by_role("region", name="Plan")).to_contain_text("1 of 2 done")
    expect(page.locator(".tool", has_text="Sub-agent")).to_contain_text("Bare walls.")
    expect(page.get_by_role("group", name="question")).to_contain_text("Which room?")
    page.keyboard.type("The hall\n")
    expect(page.locator(".reply")).to_contain_text("Now")
    page.get_by_label("Message").fill("Use matt paint")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Waiting for the next step")).to_be_visible()
    model.resume.set()
    expect(page.get_by_text("In matt.")).to_be_visible()
    expect(page.locator(".steering p")).to_have_text(["Use matt paint"])
    heard = "\n".join(message.content for message in model.requests[-1].messages)
    assert all(words in heard for words in ("answered: Blue", "answered: The hall", "matt paint"))
