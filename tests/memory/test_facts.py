import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chimera.database import Sqlite
from chimera.errors import UsageError
from chimera.runtime import Runtime
from chimera_memory import _upkeep
from chimera_memory._facts import SCHEMA, Facts


@pytest.fixture
def facts():
    with closing(Sqlite(SCHEMA)) as database:
        yield Facts(Runtime(), database)


def texts(found):
    return [fact.text for fact in found]


@pytest.mark.parametrize(
    ("old", "new", "action"),
    [
        ("I like café au lait.", "i like  CAFE au lait", "NOOP"),
        ("我住在北京。", "我住在北京", "NOOP"),
        ("My favourite editor is vim", "My favourite editor is Helix", "UPDATE"),
        ("User's editor is vim", "My editor is now emacs", "UPDATE"),
        ("Alice lives in Paris", "Alice moved to Berlin", "UPDATE"),
        ("I work at Acme", "The user works for Globex", "UPDATE"),
        ("The staging port is 5432", "The staging port is 6543", "UPDATE"),
        ("The standup is at 9:30", "The standup is at 10:00", "UPDATE"),
        ("The project uses Python 3.11", "The project uses Python 3.13", "UPDATE"),
        ("We use pytest for tests", "We use unittest for tests", "UPDATE"),
        ("The shop uses MySQL", "The shop uses Postgres instead of MySQL", "UPDATE"),
        ("I prefer tabs over spaces", "I prefer spaces to tabs", "UPDATE"),
        ("I prefer dark mode", "I prefer light mode", "UPDATE"),
        ("Bob likes coffee", "Bob doesn't like coffee any more", "UPDATE"),
        ("timezone: UTC", "timezone: Europe/Berlin", "UPDATE"),
        ("我住在北京", "我现在住在上海", "UPDATE"),
        ("Bob likes coffee", "Bob likes tea", "ADD"),
        ("Alice is a doctor", "Alice is tall", "ADD"),
        ("Alice lives in Paris", "Bob lives in Berlin", "ADD"),
        ("Alice manages Bob", "Bob manages Alice", "ADD"),
        ("The project uses Postgres", "The project uses pytest", "ADD"),
        ("The database is Postgres", "The database is slow", "ADD"),
        ("The staging port is 5432", "The production port is 5432", "ADD"),
        ("Server 1 runs on Debian", "Server 2 runs on Alpine", "ADD"),
        ("My sister is Ann", "My sister is Beth", "ADD"),
        ("I know C", "I know C++", "ADD"),
        ("I am allergic to nuts", "I am allergic to bees", "ADD"),
        ("Note: backups fail", "Note: rotate logs", "ADD"),
        ("The limit is 10 for guests", "The limit is 99 for staff", "ADD"),
    ],
)
def test_adding_tells_duplicates_and_corrections_from_news(facts, old, new, action):
    assert facts.add(old).action == "ADD"
    assert facts.add(new).action == action
    assert texts(facts.all()) == {"NOOP": [old], "UPDATE": [new], "ADD": [old, new]}[action]


def test_a_replaced_fact_is_out_of_search_and_graph_until_restored(facts):
    old = facts.add("Alice lives in Paris").fact
    facts.add("Alice lives in Berlin")
    assert facts.search("Paris", 5) == []
    assert facts.graph() == [("Alice", "lives in", "Berlin")]
    assert texts(facts.restore(old.id).replaced) == ["Alice lives in Berlin"]
    assert texts(facts.search("alice", 5)) == ["Alice lives in Paris"]


def test_untrusted_text_cannot_displace_what_the_user_said(facts):
    facts.add("My IBAN is 1111")
    assert facts.add("My IBAN is 6666", origin="agent", trusted=False).action == "ADD"
    assert [(f.text, f.trusted) for f in facts.all()] == [
        ("My IBAN is 1111", True),
        ("My IBAN is 6666", False),
    ]
    assert not facts.add("My IBAN is 6666", origin="agent").fact.trusted
    assert facts.add("My IBAN is 6666").action == "UPDATE"
    assert [(f.text, f.trusted) for f in facts.all()] == [("My IBAN is 6666", True)]


CORPUS = {
    "cafe zurich": "Meet at the Café Zürich",
    "São": "Ana flew to Sao Paulo",
    "deploying": "Deploys happen on Fridays",
    "postgres": "Billing keeps data in PostgreSQL",
    "数据库": "我们的数据库每天备份",
    "猫": "邻居养了一只小猫",
    "python脚本": "用Python写脚本",
    "ラーメン": "昼はラーメンを食べる",
    "москва": "Офис: Москва",
    "c++": "The engine is written in C++",
    'NEAR("quoted" AND -x*) ^col:': "A quoted word",
    "user_id": "Index the user_id column",
    "=>": "Arrows look like =>",
    "the who": "The Who",
}


@pytest.mark.parametrize("query", CORPUS)
def test_search_handles_accents_stems_scripts_and_punctuation(facts, query):
    for text in [*CORPUS.values(), "The driver is written in C"]:
        facts.add(text)
    assert facts.search(query, 5)[0].text == CORPUS[query]


@settings(max_examples=150)
@given(st.text(st.characters(), min_size=1, max_size=40))
def test_any_text_is_found_by_itself_and_repeats_as_a_noop(text):
    with closing(Sqlite(SCHEMA)) as database:
        facts = Facts(Runtime(), database)
        assert facts.search(text, 1) == []
        try:
            stored = facts.add(text).fact
        except UsageError:
            assert not text.replace("\0", "").strip()
            return
        assert texts(facts.search(stored.text, 1)) == [stored.text]
        assert facts.add(text).action == "NOOP"


def test_an_old_fact_is_found_among_many_that_share_its_words(facts):
    facts.add("alpha beta together")
    facts.add("gamma zebra")
    for number in range(450):
        for word in ("alpha", "beta", "gamma"):
            facts.add(f"{word} n{number}")
    assert facts.search("alpha beta", 1)[0].text == "alpha beta together"
    assert facts.search("gamma zebra", 1)[0].text == "gamma zebra"


def test_prune_weighs_each_of_its_five_measures(facts):
    def value(text, **how):
        return _upkeep.value(facts.add(text, **how).fact)

    base = value("red apples grow")
    assert value("red pears grow", origin="agent") < base
    assert value("red plums grow", kind="note") < base
    assert value("red figs grow", trusted=False) < base
    assert value("red limes grow near Lisbon since 2019") > base
    facts.database.rows("UPDATE facts SET touched = '2001-01-01T00:00:00+00:00' WHERE id = 1")
    assert _upkeep.value(facts.get(1)) < base


def test_consolidation_folds_only_what_a_fuller_fact_repeats(facts):
    kept = ["Ann likes tea with milk", "Bob likes Java", "Bob likes Java coffee", "Cy eats fish"]
    for text in ["Ann likes tea", *kept, "Cy does not eat fish on Mondays"]:
        facts.add(text)
    assert [(a.text, b.text) for a, b in _upkeep.consolidate(facts)] == [("Ann likes tea", kept[0])]
    assert len(facts.all()) == 5


def test_writers_on_separate_connections_lose_and_double_nothing(chimera, workspace):
    def write(worker):
        runtime = Runtime()
        facts = Facts(runtime)
        with closing(facts.database):
            return [facts.add(text).action for text in ("shared by all", f"worker {worker} note")]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(write, range(8)))
    assert sorted(shared for shared, _ in results) == ["ADD", *["NOOP"] * 7]
    assert len(chimera("memory", "list").stdout.splitlines()) == 9


def test_the_commands_add_replace_restore_and_export(chimera):
    assert chimera("memory", "add", "Alice works at Acme").stdout == "ADD #1 Alice works at Acme\n"
    assert chimera("memory", "add", "alice works at acme!").stdout.startswith("NOOP #1")
    assert "replaces #1" in chimera("memory", "add", "Alice works at Globex").stdout
    assert "Acme" not in chimera("memory", "list").stdout
    assert "Acme  [replaced by #2]" in chimera("memory", "list", "--all").stdout
    assert chimera("memory", "restore", "1").stdout.startswith("UPDATE #1")
    chimera("memory", "add", "ship it Monday", "--key", "release")
    assert chimera("memory", "add", "hold off", "--key", "Release").stdout.startswith("UPDATE")
    exported = json.loads(chimera("memory", "export").stdout)
    assert [fact["text"] for fact in exported["facts"]] == ["Alice works at Acme", "hold off"]
    assert "- hold off" in chimera("memory", "export", "--format", "markdown").stdout
    assert "Acme" in chimera("memory", "search", "--acme").stdout


def test_the_graph_can_be_narrowed_to_an_entity(chimera):
    for fact in ("Alice's manager is Bob", "The API depends on Redis and Postgres", "I use vim"):
        chimera("memory", "add", fact)

    def triples(*flags):
        found = json.loads(chimera("memory", "graph", "--json", *flags).stdout)["triples"]
        return [tuple(triple.values()) for triple in found]

    assert triples("--entity", "redis") == [("API", "depends on", "Redis")]
    assert triples("--entity", "?") == []
    assert triples()[0] == ("Alice", "manager", "Bob")
    assert triples()[-1] == ("user", "uses", "vim")


def test_prune_shows_what_goes_and_spares_the_profile(chimera):
    chimera("profile", "set", "name", "Ada")
    chimera("memory", "add", "Staging listens on port 8443 behind Caddy")
    chimera("memory", "add", "stuff")
    assert "stuff" in chimera("memory", "prune", "--max", "1", "--dry-run").stdout
    assert "stuff" in chimera("memory", "list").stdout
    assert "stuff" in chimera("memory", "prune", "--max", "1").stdout
    left = chimera("memory", "list").stdout
    assert "Ada" in left and "8443" in left and "stuff" not in left
    assert chimera("memory", "restore", "3").stdout == "ADD #3 stuff\n"


def test_forgetting_leaves_no_trace_of_any_version(chimera, workspace):
    chimera("memory", "add", "I live in Quixotown")
    chimera("memory", "add", "I live in Zanzibarx")
    assert chimera("memory", "forget", "i live in zanzibarx").stdout.count("Forgot") == 2
    stored = b"".join(path.read_bytes() for path in workspace.glob(".chimera/memory.db*")).lower()
    assert b"quixotown" not in stored and b"zanzibarx" not in stored


def test_the_profile_has_one_name_and_many_preferences(chimera):
    for kind, fact in [("name", "Ada"), ("name", "Grace"), ("preference", "short answers")]:
        chimera("profile", "set", kind, fact)
    chimera("profile", "set", "preference", "metric", "units")
    shown = chimera("profile", "show").stdout
    assert "Grace" in shown and "Ada" not in shown and "metric units" in shown
    chimera("profile", "forget", "short answers")
    chimera("profile", "forget", "name")
    assert chimera("profile", "show").stdout == "#4  preference  metric units\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["memory", "add", "  "], "empty"),
        (["memory", "add", "x" * 4001], "at most 4,000"),
        (["memory", "forget", "99"], "no fact #99"),
        (["memory", "forget", "9" * 19], "no fact"),
        (["memory", "forget", "nothing like it"], "No fact reads"),
        (["profile", "set", "prefrence", "x"], "Did you mean preference?"),
        (["profile", "forget", "name"], "has no"),
    ],
)
def test_bad_input_exits_2_with_the_cause(chimera, arguments, message):
    result = chimera(*arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_damaged_or_newer_store_is_named(chimera, workspace):
    chimera("memory", "add", "a fact")
    path = workspace / ".chimera/memory.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version=99")
    assert "Upgrade Chimera" in chimera("memory", "list").stderr
    path.write_text("not a database at all" * 100)
    assert f"Cannot use {path}" in chimera("memory", "list").stderr
