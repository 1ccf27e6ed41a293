"""Two gateways, each with a home of its own, that share chats through PostgreSQL."""

import asyncio

import pytest

from chimera.errors import ChimeraError
from chimera.governance import Ledger
from chimera.testing import Reply
from mailbox_transport import Mailbox
from postgres_cluster import PostgresCluster
from server_kit import Platform, prompt, until

pytestmark = pytest.mark.postgres


@pytest.fixture(scope="module")
def cluster():
    with PostgresCluster() as running:
        yield running


@pytest.fixture
def url(cluster):
    return cluster.database()


@pytest.fixture
async def pair(serve, url, tmp_path):
    """Two gateways, each with its `platform`."""
    gateways = []
    for home in ("one", "two"):
        env = {"CHIMERA_DATABASE_URL": url, "CHIMERA_HOME": str(tmp_path / home)}
        gateways.append(await serve(platform := Platform(), env=env))
        gateways[-1].platform = platform
    return gateways


async def test_a_thread_goes_on_at_the_other_gateway(pair, model):
    one, two = pair
    await asyncio.gather(*(pair[number % 2].say(f"n{number}") for number in range(6)))
    # Each turn saw every earlier one, so no two ran at once.
    assert [len(request.messages) for request in model.requests] == [2, 4, 6, 8, 10, 12]
    assert "6 turns" in await two.say("/cost")
    await one.say("/new")
    await two.say("afresh")
    assert "n0" not in prompt(model.requests[-1])


async def test_a_chats_facts_follow_it_and_so_does_forgetting(pair, model):
    one, two = pair

    async def facts(gateway):
        await gateway.say("/new")
        view = gateway.runtime.derive(scope="http:a", ledger=Ledger())
        return {f["text"]: f for f in (await view.invoke("memory_search", {})).data["facts"]}

    await one.say("/remember My editor is vim")
    await one.say("/profile preference: Short answers")
    tainted = one.runtime.derive(scope="http:a", ledger=Ledger(sources=["a page"]))
    await tainted.invoke("memory_add", {"text": "Pelicans are blue"})
    await one.say("/new")
    await two.say("Which editor is mine?")
    assert "vim" in prompt(model.requests[-1]) and "preference: Short" in prompt(model.requests[-1])
    await two.say("Which editor is mine?", "b")
    assert "vim" not in prompt(model.requests[-1])
    await two.say("/remember My editor is emacs")
    blue = (await facts(two))["Pelicans are blue"]
    assert not blue["trusted"]
    await two.runtime.derive(scope="http:a").invoke("memory_forget", {"id": blue["id"]})
    for gateway in (two, one, two):
        assert set(await facts(gateway)) == {"My editor is emacs", "Short answers"}


async def test_a_platforms_messages_keep_their_order_and_get_one_reply(pair, model):
    one, two = (gateway.platform for gateway in pair)
    for number, text in enumerate(("hold", "b", "c", "d \0 \ud83d")):
        for platform in (one, two) if number % 2 else (two, one):
            await platform.write(text, id=f"id{number}")
    model.release.set()
    await until(lambda: len(one.posts) + len(two.posts) == 4)
    assert [request.messages[-1].content[0] for request in model.requests] == list("hbcd")
    assert two.texts == ["echo: hold", "echo: c"]


async def test_an_approval_a_stop_and_a_pairing_cross_over(pair, model, launch, chimera, url):
    one, two = (gateway.platform for gateway in pair)
    await one.write("launch {}")
    assert await two.ask(f"/yes {await one.question()}") == "Approved."
    await until(lambda: "1 approved" in one.texts[-1])
    await one.write("hold")
    await until(lambda: model.held)
    assert await two.ask("/stop") == "Stopped."
    await until(lambda: not model.held)
    code = (await one.ask("hi", "eve")).split()[-1].strip("`")
    env = {"CHIMERA_DATABASE_URL": url.replace("postgresql:", "postgresql+psycopg:")}
    assert (await asyncio.to_thread(chimera, "serve", "pair", code, env=env)).exit_code == 0
    assert await two.ask("hi", "eve") == "echo: hi"


async def test_the_gateways_outlive_a_crash_of_the_database(pair, cluster, model):
    one, two = pair
    await one.say("before")
    await asyncio.to_thread(cluster.stop)
    try:
        assert (await two.post("during")).status_code >= 500
        with pytest.raises(ChimeraError):  # So the platform keeps it.
            await two.platform.write("during")
    finally:
        await asyncio.to_thread(cluster.start)
    assert await two.say("after") == await one.platform.ask("after") == "echo: after"
    assert "echo: before" in prompt(model.requests[1])


async def test_the_other_takes_over_from_a_killed_gateway(serve, spawn, server, url, tmp_path):
    server.add(Reply("never", delay=300))
    mailbox = Mailbox(tmp_path / "mailbox")
    env = {**mailbox.install(), "CHIMERA_DATABASE_URL": url, "CHIMERA_SERVER_LEASE": "2"}
    doomed = spawn("--transport", "mailbox", "--no-cron", env=env)
    await doomed.address()
    for text in ("first", "second"):
        mailbox.put(text, "ann", text)
    await until(lambda: server.requests and not list((mailbox.folder / "in").iterdir()))
    doomed.kill()
    await serve(survivor := Platform("mailbox"), env=env)
    await survivor.write("third")
    await until(lambda: len(survivor.posts) == 3)
    assert "interrupted while working on “first”" in survivor.texts[0]
    assert survivor.texts[1:] == ["echo: second", "echo: third"]
