"""A new user's first day with the assistant on Telegram, from an empty home."""

import asyncio
import io
import re

import openpyxl
import pytest

from chat_platforms import Telegram
from chimera.testing import call
from chimera_automation import _database
from server_kit import prompt, until

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def spreadsheet():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (("item", "amount"), ("rent", 1200), ("food", 345), ("bus", 58)):
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def assistant(request):
    """Answers only from what the request shows."""
    heard, last = prompt(request), request.messages[-1]
    if last.role == "tool" and "dearest" in heard:
        return re.search(r"It is \w+\.", last.content)[0]
    if last.role == "tool":
        return f"Noted. {last.content}"
    if "was scheduled earlier" in heard:
        return "Good morning. The ferry leaves from pier 9."
    if "Remind me" in last.content:
        return call("schedule", action="add", when="1h", message="Call the dentist")
    if "every morning" in last.content:
        return call("schedule", action="add", when="0 8 * * *", task="Write my brief.")
    if "Which pier" in last.content:
        return "It is " + "".join(re.findall(r"pier \d", heard))
    if "my dog" in last.content:
        return "Your dog is " + "".join(re.findall(r"dog is called (\w+)", heard)[:1])
    if "dearest" in last.content and request.tools:
        return call("ask_documents", question="Which item is dearest?")
    if "dearest" in last.content:
        return "It is rent.\nWORKING: SELECT item FROM t1 ORDER BY amount DESC LIMIT 1"
    return "The total is 1603.\nWORKING: SELECT SUM(amount) FROM t1"


@pytest.fixture
async def telegram(monkeypatch):
    async with Telegram() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


async def test_the_first_day(serve, telegram, model, chimera):
    model.otherwise = assistant

    def start():
        env = {"CHIMERA_PLUGINS_DENY": "chimera-provider-local", "CHIMERA_WORKER_DRAIN": "0"}
        # Stopped between sending a reply and noting that, the next gateway would send it again.
        env["CHIMERA_SERVER_DRAIN"] = "60"
        return serve(wanted=["telegram"], cron=True, env=env)

    async def terminal(*words):
        result = await asyncio.to_thread(chimera, *words)
        assert result.exit_code == 0, result.stderr

    async def next_post(happening):
        before = len(telegram.posts)
        await happening
        return (await until(lambda: telegram.posts[before:]))[0].text

    async def time_passes():
        sql = "UPDATE chimera_cron SET due = clock() WHERE due IS NOT NULL"
        _database.of(gateway.runtime).query(sql)

    gateway = await start()
    code = (await next_post(telegram.say("/start"))).split()[-1]
    await terminal("serve", "pair", code, "--me")
    await terminal("memory", "add", "My dog is called Biscuit")
    assert await next_post(telegram.say("What is my dog called?")) == "Your dog is Biscuit"

    assert "Added message" in await next_post(telegram.say("Remind me in an hour"))
    await gateway.stop()
    gateway = await start()
    assert await next_post(time_passes()) == "Call the dentist"

    assert "Added task" in await next_post(telegram.say("Brief me every morning"))
    assert "Good morning" in await next_post(time_passes())
    assert await next_post(telegram.say("Which pier was that?")) == "It is pier 9"

    asking = telegram.say_with_file("What is the total?", "costs.xlsx", XLSX, spreadsheet())
    total = await next_post(asking)
    assert total.startswith("The total is 1603.") and "not checked" not in total
    assert await next_post(telegram.say("And the dearest?")) == "It is rent."
