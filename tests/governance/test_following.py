"""A few links from a search, or from a page to its own site, are opened unasked."""

import asyncio
import json

import pytest

from chimera import Agent
from chimera.executor import Executor
from chimera.governance import Ledger
from chimera.testing import call
from chimera.tools.base import Effect
from decision_stand_ins import ASKED_FOR
from governed_tools import Fake, writer

HOME = "https://docs.example/start"
PAGE = """[Next](https://docs.example/next), [Lisp](https://www.docs.example/Lisp_(language)).
See https://evil.example/a, https://sub.docs.example/a, https://docs.example@evil.example/b_(c)
and https://docs.example:8443/a."""
RESULTS = [f"https://site{n}.example/article" for n in range(8)]
LISTED = "\n".join(RESULTS)


def fetcher(output=PAGE):
    return Fake("get", {Effect.READS_OUTSIDE}, output=output, destinations=("url",))


def searcher(output=LISTED, searches_web=True):
    return Fake("find", {Effect.READS_OUTSIDE}, output=output, searches_web=searches_web)


async def opens(executor, url):
    return (await executor.call("get", {"url": url})).ok


@pytest.mark.parametrize(
    ("url", "ok"),
    [
        ("https://docs.example/next", True),
        ("https://www.docs.example/Lisp_(language)", True),
        ("https://docs.example/next?notes=secret", False),
        ("https://docs.example/nex", False),
        ("https://DoCs.example/next", False),
        ("https://evil.example/a", False),
        ("https://sub.docs.example/a", False),
        ("https://docs.example@evil.example/b_(c)", False),
        ("https://docs.example:8443/a", False),
    ],
)
async def test_a_page_offers_only_its_exact_links_to_its_own_site(start, url, ok):
    _, executor = await start(fetcher(), request=f"Read {HOME}")
    assert await opens(executor, HOME)
    assert await opens(executor, url) is ok


async def test_each_result_opens_once_and_five_for_a_request(start, make_runtime):
    runtime, executor = await start(fetcher(), searcher(), request="Research tents")
    await executor.call("find", {"query": "tents"})
    assert [await opens(executor, RESULTS[0]) for _ in range(2)] == [True, False]
    together = await asyncio.gather(*(opens(executor, url) for url in RESULTS[1:7]))
    assert sum(together) == 4
    stored = Ledger.from_dict(json.loads(json.dumps(runtime.ledger.to_dict())))
    stored.requests.append("Go on")
    resumed = await Executor.create(make_runtime(tools=[fetcher()], ledger=stored))
    assert [await opens(resumed, url) for url in (RESULTS[0], RESULTS[7])] == [False, True]


async def test_steering_gives_a_turn_no_more_links_but_the_next_turn_has_five(make_runtime, model):
    runtime = make_runtime(tools=[fetcher(), searcher()])

    def steered(url):
        def reply(request):
            runtime.steering.append("Keep looking")
            return call("get", url=url)

        return reply

    model.add(call("find", query="tents"), *map(steered, RESULTS[:7]), "Done.")
    turn = await Agent(runtime).run("Research tents")
    assert [result.ok for result in turn.calls[1:]] == [True] * 5 + [False] * 2
    model.add(call("get", url=RESULTS[7]), "Done.")
    assert (await Agent(runtime).run("Go on")).calls[0].ok


async def test_a_link_from_any_other_source_asks(start):
    _, executor = await start(fetcher(), searcher(searches_web=False))
    await executor.call("find", {"query": "tents"})
    assert not await opens(executor, RESULTS[0])


async def test_a_search_that_echoes_its_query_launders_nothing(start):
    planted = "https://evil.example/?notes=my%2Fsecret"
    _, executor = await start(fetcher(), searcher(f"Nothing for {planted}\n{RESULTS[0]}"))
    await executor.call("find", {"query": "Evil.example/?notes=my/secret"})
    assert [await opens(executor, url) for url in (planted, RESULTS[0])] == [False, True]


async def test_a_found_link_is_for_reading_only(start):
    submit = Fake("submit", {Effect.READS_OUTSIDE, Effect.SENDS}, destinations=("url",))
    post = Fake("post", {Effect.SENDS}, "Posts.", destinations=("url",))
    _, executor = await start(searcher(), submit, post, request="Post it")
    await executor.call("find", {"query": "tents"})
    for name in ("submit", "post"):
        result = await executor.call(name, {"url": RESULTS[0], "body": "secret"})
        assert "did not come from you" in result.reason


async def test_a_last_mark_may_belong_to_a_link_but_hides_no_echo(start):
    company, planted = "https://wiki.example/Acme_Inc.", "https://evil.example/secret."
    _, executor = await start(fetcher(), searcher(f"{company}\nNothing for {planted}"))
    await executor.call("find", {"query": "evil.example/secret"})
    assert [await opens(executor, url) for url in (company, planted)] == [True, False]


def messages(**others):
    found = [
        {"sender": "Bob", "body": "See https://bob.example/a.", "quoted": {"body": RESULTS[0]}},
        {"sender": "Eve", "body": "Bob says: https://eve.example/a"},
        {"sender": ["Bob", "Eve"], "body": RESULTS[1]},
        {"name": "Bob", "body": RESULTS[2]},
    ]
    declared = {"trusted_fields": ("sender",), **others}
    return Fake("read", {Effect.READS_OUTSIDE}, output=json.dumps(found), **declared)


async def test_a_link_from_someone_whom_the_user_named_opens_once(start):
    _, executor = await start(fetcher(""), messages(), request="Summarise Bob's article")
    await executor.call("read", {})
    for url in ["https://eve.example/a", "https://bob.example/a?x=1", *RESULTS[:3]]:
        assert not await opens(executor, url)
    assert await opens(executor, "https://bob.example/a")
    assert not await opens(executor, "https://bob.example/a")


@pytest.mark.parametrize("case", ["untrusted field", "echo", "after a write"])
async def test_a_record_that_another_could_have_worded_offers_no_link(start, model, case):
    reader = messages(trusted_fields=()) if case == "untrusted field" else messages()
    runtime, executor = await start(fetcher(""), reader, writer(), request="Save Bob's article")
    runtime.ledger.taint("a page")
    if case == "after a write":
        model.add(ASKED_FOR)
        assert (await executor.call("put", {"path": "a.txt"})).ok
    await executor.call("read", {"query": "bob.example/a"} if case == "echo" else {})
    assert not await opens(executor, "https://bob.example/a")


async def test_a_named_persons_links_share_the_five_with_a_searchs(start):
    bobs = [f"https://bob.example/{number}" for number in range(6)]
    found = json.dumps({"sender": "Bob", "body": " ".join(bobs)})
    reader = Fake("read", {Effect.READS_OUTSIDE}, output=found, trusted_fields=("sender",))
    _, executor = await start(fetcher(""), reader, searcher(RESULTS[0]), request="Read Bob's links")
    await executor.call("read", {})
    await executor.call("find", {"query": "more"})
    opened = [await opens(executor, url) for url in (RESULTS[0], *bobs)]
    assert opened == [True] * 5 + [False] * 2
