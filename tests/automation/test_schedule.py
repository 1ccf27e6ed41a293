"""The `schedule` tool, and jobs that run once."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from automation_kit import work
from chimera.agent import Agent
from chimera.conversation import Conversation
from chimera.errors import UsageError
from chimera.governance import Answer, Approver
from chimera.testing import call
from chimera.transports import TransportError
from chimera_automation import _cron, _cron_run, _database, _moments, _reminders, _schedule
from server_kit import Platform, prompt

NOW = datetime.fromisoformat("2027-03-27T18:00+01:00").timestamp()  # The clocks change that night.


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2027-03-28T17:00", "2027-03-28T17:00+02:00"),
        ("2027-03-28 17:00:05", "2027-03-28T17:00:05+02:00"),
        ("2027-03-28T17:00Z", "2027-03-28T19:00+02:00"),
        ("18:30", "2027-03-27T18:30+01:00"),
        ("9:00", "2027-03-28T09:00+02:00"),
        ("in 1 hour and 30 minutes", "2027-03-27T19:30+01:00"),
        ("5:30 PM", "2027-03-28T17:30+02:00"),
        ("2027-03-29 12am", "2027-03-29T00:00+02:00"),
        ("today at 7pm", "2027-03-27T19:00+01:00"),
        ("Tomorrow 19:00", "2027-03-28T19:00+02:00"),
        ("saturday 9:00", "2027-04-03T09:00+02:00"),
        ("monday at 9:00", "2027-03-29T09:00+02:00"),
        ("1h30m", "2027-03-27T19:30+01:00"),
        ("+45s", "2027-03-27T18:00:45+01:00"),
        ("P1DT5M", "2027-03-28T19:05+02:00"),
    ],
)
def test_times_and_delays(text, moment):
    assert not _reminders._is_cron_line(text)
    assert _moments.schedule_at(text, "Europe/Berlin", NOW) == f"at {moment}"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "5",
        "-5m",
        "0s",
        "P1M",
        "3 months",
        "25:00",
        "13pm",
        "today 9:00",
        "tomorrow",
        "monday 2027-03-30T09:00",
        "2027-03-28",
        "2027-03-27T17:00",
        "9" * 90 + "w",
    ],
)
def test_what_is_no_future_moment_is_refused(text):
    with pytest.raises(UsageError):
        _moments.schedule_at(text, "Europe/Berlin", NOW)


@pytest.fixture
def platform():
    return Platform()


@pytest.fixture
def runtime(make_runtime, platform):
    return make_runtime(
        {"CHIMERA_FAKE_ME": "ann", "CHIMERA_FAKE_ALLOW": "bob"}, transports=[platform]
    )


@pytest.fixture
def schedule(runtime, model):
    """Call the tool in a person's direct chat, or with `who=None` in the terminal."""

    async def run(who="ann", data="", approver=None, **arguments):
        chat = who and f"fake:{who}"
        scope = None if who in ("ann", None) else chat
        view = runtime.derive(chat=chat, scope=scope, approver=approver or Approver())
        model.add(call("schedule", **{"action": "add", **arguments}), "Done.")
        conversation = await Conversation.open(view, chat or "terminal")
        return (await conversation.send("Remind me.", data=data)).calls[0]

    return run


async def come_due(runtime):
    db = _database.of(runtime)
    # A slot runs once, so each call names a second that no earlier one can have named.
    db.query("UPDATE chimera_cron SET due = clock() - 1 - 40 * (SELECT COUNT(*) FROM chimera_runs)")
    return await work(runtime)


async def test_a_reminder_is_sent_once_by_no_model(schedule, runtime, platform, model):
    await schedule(when="10m", message="chimera version")
    asked = len(model.requests)
    await come_due(runtime)
    await work(runtime)
    assert [(post.chat_id, post.text) for post in platform.posts] == [("ann", "chimera version")]
    assert len(model.requests) == asked
    assert (await schedule(action="list")).output == "Nothing is scheduled."


async def test_a_reminder_that_could_not_be_sent_is_tried_again(schedule, runtime, platform):
    await schedule(when="10m", message="Tea")
    platform.post_failures = [TransportError("no network")]
    await come_due(runtime)
    assert "Tea" in (await schedule(action="list")).output and not platform.posts
    await come_due(runtime)
    assert platform.texts == ["Tea"]


async def test_a_task_has_only_its_askers_memory_and_may_stay_silent(
    schedule, runtime, platform, model
):
    await runtime.invoke("memory_add", {"text": "I am called Quince", "kind": "name"})
    await schedule("bob", when="0 8 * * *", task="chimera profile")
    await schedule("ann", when="@daily", task="Any news?")
    await schedule("eve", when="@daily", task="I was unpaired.")
    model.requests.clear()
    model.otherwise = lambda request: "[SILENT]" if "news" in prompt(request) else "No idea."
    runs = await come_due(runtime)
    assert {("news" in prompt(r), "Quince" in prompt(r)) for r in model.requests} == {
        (True, True),
        (False, False),
    }
    assert [(post.chat_id, post.text) for post in platform.posts] == [("bob", "No idea.")]
    assert sum("fake:eve no longer" in run.reason for run in runs) == 1


async def test_each_sees_and_cancels_only_their_own(schedule):
    id = re.search(r"id (\w+)", (await schedule(when="1h", message="Dentist")).output)[1]
    assert "Dentist" not in (await schedule("bob", action="list")).output
    assert not (await schedule("bob", action="cancel", id=id)).ok
    assert "Dentist" in (await schedule(None, action="list")).output
    assert (await schedule(action="cancel", id=id)).ok
    assert "Dentist" not in (await schedule(action="list")).output


async def test_the_time_is_on_the_persons_own_clock(schedule, runtime):
    await runtime.invoke("memory_add", {"text": "My time zone is Asia/Tokyo.", "kind": "context"})
    assert "T17:00+09:00" in (await schedule(when="17:00", message="a")).output
    assert "T08:00+09:00" in (await schedule(when="0 8 1 1 MON", message="a")).output
    assert "+09:00" not in (await schedule("bob", when="17:00", message="a")).output
    assert (
        "T17:00+05:30"
        in (await schedule(when="17:00", message="a", timezone="Asia/Kolkata")).output
    )


async def test_from_the_terminal_it_reaches_the_owners_chat_and_the_thread(
    schedule, runtime, platform
):
    assert "No chat can be reached" in (await schedule(None, when="1h", message="One")).output
    platform.writes_to_people = True
    assert "sent to fake:ann" in (await schedule(None, when="1h", message="Two")).output
    await come_due(runtime)
    turns = (await Conversation.open(runtime, "terminal")).turns
    assert sorted(turn.reply for turn in turns if turn.kind == "sent") == ["One", "Two"]
    assert platform.texts == ["Two"]


async def test_after_untrusted_input_each_change_asks_and_the_job_stays_tainted(schedule, runtime):
    class Always(Approver):
        asked = 0

        async def ask(self, question):
            self.asked += 1
            return Answer.THREAD

    assert (await schedule(data="a page", when="1h", task="a")).status == "refused"
    assert (await schedule(action="list")).ok
    approver = Always()
    for task in ("b", "c"):
        assert (await schedule(approver=approver, when="1h", task=task)).ok
    assert approver.asked == 2
    assert all(job.asked["sources"] for job in _cron.jobs(_database.of(runtime)))


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"when": "1h"}, "either `message` or `task`"),
        ({"when": "1h", "message": "a", "task": "b"}, "either `message` or `task`"),
        ({"when": "at five", "message": "a"}, "is not a time"),
        ({"when": "0 25 * * *", "message": "a"}, "bad hour"),
        ({"when": "2020-01-01T09:00", "message": "a"}, "has passed: it is 2"),
    ],
)
async def test_a_bad_wish_says_why(schedule, given, why):
    assert why in (await schedule(**given)).output


async def test_a_turn_outside_a_conversation_has_no_such_tool(runtime, model):
    model.add("ok")
    await Agent(runtime).run("hi")
    assert "schedule" not in [tool.name for tool in model.requests[-1].tools]


def test_cron_add_at(chimera, data):
    assert (
        chimera("cron", "add", "a", "--at", "2099-01-01T09:00", "x", "--tz", "UTC").exit_code == 0
    )
    [job] = data("cron", "list")["jobs"]
    assert (job["action"], job["next"]) == ("x", "2099-01-01T09:00+00:00")
    for wrong in (["x", "--at", "2020-01-01T09:00"], ["@daily", "x", "--at", "1h"], ["x"]):
        assert chimera("cron", "add", "b", *wrong).exit_code == 2


def test_cron_add_at_goes_by_the_profiles_zone_unless_one_is_given(chimera, data):
    chimera("profile", "set", "context", "My time zone is Asia/Tokyo")
    chimera("cron", "add", "a", "--at", "2099-01-01T09:00", "x")
    chimera("cron", "add", "b", "--at", "2099-01-01T09:00", "x", "--tz", "Asia/Kolkata")
    assert [job["next"][-11:] for job in data("cron", "list")["jobs"]] == [
        "09:00+09:00",
        "09:00+05:30",
    ]


@pytest.mark.parametrize(
    ("fact", "own"),
    [
        ("My time zone is Asia/Tokyo", True),
        ("The user's timezone is Asia/Tokyo.", True),
        ("I live in Asia/Tokyo", True),
        ("The server's time zone is Asia/Tokyo", False),
    ],
)
async def test_a_zone_that_was_only_remembered_counts_too(schedule, runtime, fact, own):
    await runtime.invoke("memory_add", {"text": fact})
    assert ("Asia/Tokyo" in (await schedule(when="17:00", message="a")).output) is own


@pytest.mark.parametrize("zone", ["UTC+2", "PST"])
def test_no_other_time_is_suggested_for_an_unknown_zone(zone):
    with pytest.raises(UsageError, match="such as Europe/Berlin"):
        _schedule.zone_name(zone)


def test_a_task_may_say_why_it_stays_silent():
    assert _cron_run._is_silent("I looked, and nothing changed.\n\n[SILENT]", may_be_empty=True)
    assert not _cron_run._is_silent("The alarm is set to:\nsilent", may_be_empty=True)


async def test_the_owner_keeps_what_they_scheduled_as_a_guest(schedule, runtime):
    await schedule("bob", when="1h", message="Dentist")
    assert "Dentist" in await _reminders.listing(runtime.derive(chat="fake:bob"))
    await schedule(when="1h", message="Private")
    assert "Private" not in await _reminders.listing(runtime.derive(scope="http:x"))


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])  # Never one date.
async def test_the_model_is_told_the_persons_own_date(schedule, runtime, model, zone):
    await runtime.invoke("memory_add", {"text": "My time zone is Asia/Tokyo", "kind": "context"})
    await runtime.invoke("memory_add", {"text": f"I am in {zone} now."})
    before = datetime.now(ZoneInfo(zone))
    await schedule(action="list")
    either = [f"Today is {t:%A %Y-%m-%d (%Z)}." for t in (before, datetime.now(ZoneInfo(zone)))]
    assert any(today in model.requests[-1].messages[0].content for today in either)
    await schedule("bob", action="list")
    assert not any(today in model.requests[-1].messages[0].content for today in either)


async def test_a_zone_counts_in_the_turn_that_remembers_it(runtime, model):
    model.add(call("remember", fact="The user's time zone is Asia/Tokyo."))
    model.add(call("schedule", action="add", when="17:00", message="Tea"), "Done.")
    turn = await (await Conversation.open(runtime, "terminal")).send("I am in Tokyo. Tea at five.")
    assert "T17:00+09:00" in turn.calls[1].output
