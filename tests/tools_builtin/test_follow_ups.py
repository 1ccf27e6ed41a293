"""In any conversation, a later answer from documents is marked, and ordinary chat is not."""

import json
from pathlib import Path

import pytest

from chimera.conversation import Conversation
from chimera.testing import call

QUESTION = "What is the total of the amounts in this file?"
ANSWER = "Rent and food come to a total of 1545.\nWORKING: SELECT 1200 + 345"
READ = call("read_file", path="costs.csv")


@pytest.fixture
def after(make_runtime, model, tree):
    """Give a way to ask, once this many other messages have followed a verified answer."""

    async def begin(messages, brief=""):
        tree({"costs.csv": "item,amount\nrent,1200\nfood,345\n", "notes.txt": "tea\nmilk\n"})
        runtime = make_runtime(env={"CHIMERA_PLUGINS_DENY": "chimera-provider-local"})
        conversation = await Conversation.open(runtime, "terminal")

        async def is_marked(request, *replies):
            model.add(*replies)
            await conversation.send(request)
            return any(report.topic == "unchecked" for report in conversation.turns[-1].reports)

        model.add(ANSWER)
        await conversation.send(QUESTION, documents=[Path("costs.csv")])
        if brief:
            await conversation.tell(brief, sent=1, sources=[])
        for _ in range(messages):
            assert not await is_marked("Thanks!", "You're welcome. Ask for any total in the file.")
        return is_marked

    return begin


@pytest.mark.parametrize(
    ("since", "asked", "replies"),
    [
        (0, "Wie viel wäre das mit 19% Mehrwertsteuer?", ["1.838,55."]),
        (0, "What would the mean value per row be?", [READ, "772.5"]),
        (1, "And per week?", ["About 357."]),
        (2, "Which is dearer?", ["The rent."]),
        (4, "What would the rent come to over a whole year?", ["14,400."]),
        (4, "Halve the total.", ["772.5"]),
        (4, "Split the bill between three people", ["1,545 in three parts is 515 each."]),
    ],
)
async def test_what_the_model_works_out_from_them_is_marked(after, since, asked, replies):
    assert await (await after(since))(asked, *replies)


@pytest.mark.parametrize(
    ("since", "asked", "replies"),
    [
        (0, "Give me tips for sleeping", ["1. Keep a schedule.\n2. Avoid coffee."]),
        (0, "Count my notes", [call("read_file", path="notes.txt"), "There are 20 letters."]),
        (0, "What is the capital of France?", ["Paris."]),
        (0, "Say that again", [ANSWER.partition("\n")[0]]),
        (1, "When did the Berlin Wall fall?", ["In 1989."]),
        (1, "What is the total population of France?", ["About 68 million."]),
        (4, "How do I sort a file by date in Python?", ["Use sorted(), in Python 3."]),
        (4, "Who is Obama?", ["The 44th president."]),
    ],
)
async def test_ordinary_chat_is_not(after, since, asked, replies):
    assert not await (await after(since))(asked, *replies)


async def test_repeating_an_unchecked_answer_does_not_check_it(after):
    is_marked = await after(0)
    for _ in range(2):
        assert await is_marked("And twice that?", "3090.")


async def test_a_brief_that_came_meanwhile_is_no_document(after):
    is_marked = await after(0, brief="Your first meeting is at 09:30, with Ortrud.")
    assert not await is_marked("When is my first meeting?", "At 09:30.")
    assert await is_marked("And twice that?", "3090.")


def test_the_terminal_shows_the_mark_and_json_carries_it(chimera, server, tree):
    tree({"costs.csv": "item,amount\nrent,1200\nfood,345\n"})
    env = {"CHIMERA_PLUGINS_DENY": "chimera-provider-local"}
    server.add(ANSWER, "3090.", "14,400.", "Paris.")
    typed = f"/attach costs.csv\n{QUESTION}\nAnd twice that?\n"
    assert chimera("chat", "-s", "t", input=typed, env=env).stderr.count("Unverified") == 1
    for asked, marked in [("What is a year's rent?", True), ("Name France's capital", None)]:
        result = chimera("agent", asked, "-s", "t", "--json", env=env)
        assert json.loads(result.stdout).get("unchecked") is marked
