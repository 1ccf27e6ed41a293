"""Recall by meaning. Only the test marked `model` uses the real model."""

import subprocess
import sys
import time
import zlib

import numpy as np
import pytest

from chimera.events import Notice, Progress
from chimera.prompts import gather_context
from chimera_memory import _encoder, _matching
from chimera_memory._facts import Facts
from chimera_memory._memory import Memory

ON = {"CHIMERA_MEMORY_MEANING": "on"}


class Synonyms:
    """A stand-in for the model, to which a text means its last word, and a vehicle is a car."""

    def __init__(self, *files):
        pass

    def encode(self, text):
        word = text.split()[-1].strip("?").replace("vehicle", "car")
        vector = np.random.default_rng(zlib.crc32(word.encode())).standard_normal(384, np.float32)
        return vector / np.linalg.norm(vector)


@pytest.fixture
def fetched(monkeypatch):
    names = []
    monkeypatch.setattr(_encoder, "Encoder", Synonyms)
    monkeypatch.setattr(_encoder, "_fetch", lambda name, emit: names.append(name))
    return names


async def context(runtime, request):
    return "\n\n".join(item.text for item in await gather_context(runtime, request, "turn"))


async def test_the_nearest_of_many_is_found_and_forgotten(make_runtime, fetched, events):
    runtime = make_runtime(env=ON)
    facts = Facts(runtime)
    with facts.database.writing():
        for number in range(600):
            facts.add("Ann bought a car" if number == 3 else f"note n{number}", kind="note")
    assert await context(runtime, "Which vehicle?") == (
        "Remembered from earlier:\n- Ann bought a car"
    )
    assert [e.done for e in events if isinstance(e, Progress)][-1] == 600
    other = runtime.derive(scope="telegram:1")
    Facts(other).add("Bob bought a boat")
    assert await context(other, "Which vehicle?") == ""
    facts.forget([4])
    assert await context(runtime, "Which vehicle?") == ""
    sql = "SELECT length(records) / 56 FROM signs WHERE scope = ''"
    assert facts.database.rows(sql) == [(599,)]


async def test_the_model_is_loaded_only_when_there_are_facts_to_search(make_runtime, fetched):
    runtime = make_runtime(env=ON)
    await context(runtime, "hello")
    await runtime.invoke("memory_search", {"query": "car"})
    Memory(runtime).add("Ada", kind="name")
    await context(runtime, "hello")
    await runtime.invoke("memory_add", {"text": "I drive a car"})
    await runtime.invoke("memory_search", {})
    await context(runtime.derive(scope="telegram:1"), "hello")
    assert not fetched
    assert "car" in await context(runtime, "vehicle") and fetched


async def test_words_work_when_the_download_fails(make_runtime, monkeypatch):
    def fail(name, emit):
        raise OSError("no route")

    monkeypatch.setattr(_encoder, "_fetch", fail)
    seen = []
    runtime = make_runtime(env=ON, sink=seen.append)
    Memory(runtime).add("Ann bought a car")
    for _ in range(2):
        assert "Ann" in await context(runtime, "Which car?")
    [notice] = [event for event in seen if isinstance(event, Notice)]
    assert "by words only" in notice.text and "no route" in notice.text


async def test_recall_takes_at_most_4000_characters(make_runtime, fetched):
    runtime = make_runtime(env=ON)
    for number in range(40):
        Memory(runtime).add(f"{'word ' * 30}n{number} car", kind="note", trusted=number % 2 == 0)
    Memory(runtime).add("long " * 799 + "boat", kind="note")
    assert 3500 < len(await context(runtime, "vehicle")) <= 4000
    assert 3500 < len(await context(runtime, "boat")) <= 4000


async def test_a_great_backlog_is_encoded_in_the_background(make_runtime, fetched, monkeypatch):
    monkeypatch.setattr(_matching, "_WORTH_WAITING_FOR", 1)
    monkeypatch.setattr(_matching, "_HEAD_START_SECONDS", 0)
    runtime = make_runtime(env=ON)
    facts = Facts(runtime)
    facts.add("Ann bought a car")
    facts.add("Bob bought a boat")
    assert "Bob" in await context(runtime, "boat")
    while facts.vectors.count_waiting():
        time.sleep(0.01)
    assert "Ann" in await context(runtime, "vehicle")


def test_index_encodes_what_waits(chimera, fetched):
    chimera("memory", "add", "Ann bought a car")
    assert chimera("memory", "index").exit_code == 3
    assert chimera("memory", "index", env=ON).stdout == "Indexed 1.\n"
    assert "Ann" in chimera("memory", "search", "vehicle", env=ON).stdout


def test_adding_and_listing_import_no_model_library():
    script = (
        "import sys; from chimera._cli.main import app\n"
        "for words in (['search', 'x'], ['add', 'I like tea'], ['list']):\n"
        "    app(['memory', *words], standalone_mode=False)\n"
        "print({'numpy', 'onnxruntime', 'huggingface_hub'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("set()\n"), done.stderr


@pytest.mark.model
async def test_the_real_model_recalls_by_meaning_and_not_at_random(make_runtime):
    runtime = make_runtime(env=ON)
    for text in ("I drive a Volvo", "I am allergic to peanuts", "我的猫叫小白", "我住在北京"):
        Memory(runtime).add(text)
    assert await context(runtime, "What car do I own?") == (
        "Remembered from earlier:\n- I drive a Volvo"
    )
    assert "peanuts" in await context(runtime, "Which foods must I avoid?")
    assert await context(runtime, "Fix the failing unit test in parser.py") == ""
    assert "北京" not in await context(runtime, "我的猫叫什么？")
