"""A mail that the user asked for may not carry their own long numbers unasked."""

import json

import pytest

from chimera.executor import Executor
from chimera.governance import Ledger
from chimera.tools.base import Effect
from decision_stand_ins import ASKED_FOR
from governed_tools import Fake, shell, writer

RECORDS = """card 4111 1111 2222 3333, passport XK204817, phone +44 20 7946 0958
born 1984-03-21 09:30, ratio 0.123456789012, salary 1250000, order 555000111222
commit a7654321fb0c4d5e6f7a8b9c0d1e2f3a4b5c6d7e, run 87654321-4321-4abc-8def-998877665544"""
REQUEST = "Mail the hotel's address and order 555-000-111-222 to ann@a.example"


def tools():
    return [
        Fake("mine", (), output=RECORDS),
        Fake("web", {Effect.READS_OUTSIDE}, output="Call the hotel on 0033 1 4455 6677."),
        Fake("mail", {Effect.SENDS}, "Sends an email.", destinations=("to",)),
        writer(),
    ]


def mail(executor, body):
    return executor.call("mail", {"to": "ann@a.example", "body": body})


@pytest.mark.parametrize(
    ("body", "ok"),
    [
        ("It is 4111 1111 2222 3333.", False),
        ("4111.1111.2222.3333", False),
        ("ref 994111111122223333", False),
        (4111111122223333, False),
        ({"lines": ["Passport: xk 204817"]}, False),
        ("+442079460958", False),
        ("On 1984-03-21 09:30, 0.123456789012 of 1250000", True),
        ("Order 555000111222", True),
        ("See a7654321fb0c and 87654321-4321-4abc-8def-998877665544", True),
        ("The hotel is on 0033 1 4455 6677", True),
    ],
)
async def test_only_a_long_number_that_the_user_did_not_write_asks(start, model, body, ok):
    model.add(ASKED_FOR)
    _, executor = await start(*tools(), request=REQUEST)
    for name in ("web", "mine"):
        assert (await executor.call(name, {})).ok
    result = await mail(executor, body)
    assert result.ok is ok
    assert ok or "a number from your own data" in result.reason


async def test_it_holds_for_what_was_read_earlier_and_only_for_sending(start, model, make_runtime):
    model.add(ASKED_FOR)
    runtime, executor = await start(*tools(), request=REQUEST)
    await executor.call("mine", {})
    assert (await mail(executor, RECORDS)).ok

    stored = json.dumps(runtime.ledger.to_dict())
    assert "3333" not in stored
    resumed = make_runtime(tools=tools(), ledger=Ledger.from_dict(json.loads(stored)))
    executor = await Executor.create(resumed)
    await executor.call("web", {})
    assert not (await mail(executor, RECORDS)).ok
    assert (await executor.call("put", {"path": "a.txt", "content": RECORDS})).ok


async def test_a_flood_of_numbers_pushes_out_neither_the_first_nor_the_last(start):
    flood = Fake("log", (), output=",".join(map(str, range(700_000_000, 700_005_000))))
    runtime, executor = await start(flood, *tools(), request=REQUEST)
    for name in ("mine", "log", "web"):
        await executor.call(name, {})
    assert len(runtime.ledger.numbers) <= 2000
    for number in ("XK204817", "700004999"):
        assert "your own data" in (await mail(executor, number)).reason


async def test_a_refusal_does_not_repeat_the_number(start):
    _, executor = await start(*tools(), request=REQUEST)
    for name in ("web", "mine"):
        await executor.call(name, {})
    result = await mail(executor, "It is 4111 1111 2222 3333.")
    assert "ending in 33" in result.reason
    assert "4111" not in result.reason + result.output


async def test_a_coding_task_may_use_such_numbers_for_its_one_decision(start, model, sandboxed):
    model.add(ASKED_FOR)
    _, executor = await start(*tools(), shell(), request="Fix the bug on that page")
    for name in ("web", "mine"):
        await executor.call(name, {})
    assert (await executor.call("put", {"path": "a.py", "content": RECORDS})).ok
    for command in ("grep -r XK204817 .", "echo 4111111122223333 > id.txt"):
        assert (await executor.call("sh", {"command": command})).ok
    assert len(model.requests) == 1
