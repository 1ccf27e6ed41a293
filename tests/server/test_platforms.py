"""A platform's messages: turns, commands, files, redelivery, recovery and reconnection."""

import asyncio
import itertools

import pytest

from chimera.errors import ChimeraError, MissingError
from chimera.testing import call
from chimera.transports import Attachment, TransportError, WebResponse
from chimera_server._store import Store
from server_kit import Platform, notices, prompt, until

PNG = b"\x89PNG\r\n\x1a\n" + bytes(32)


async def test_a_reply_goes_where_the_message_was_and_typing_shows(serve, platform, events):
    await serve(platform)
    message = await platform.write("hi", chat="room", reply_to="thread-1")
    (post,) = await until(lambda: platform.posts)
    assert (post.chat_id, post.text, post.reply_to) == ("room", "echo: hi", "thread-1")
    assert platform.typed == [message.id]
    assert "fake: connected as @bot." in notices(events)


async def test_a_chat_is_answered_in_order_while_others_go_on(serve, platform, model):
    gateway = await serve(platform)
    for text in ("hold", "one", "two", "/new", "three"):
        await platform.write(text)
    assert await platform.ask("elsewhere", chat="room") == "echo: elsewhere"
    assert (await gateway.http.get("/health")).json()["active_chats"] == 2
    model.release.set()
    await until(lambda: len(platform.posts) == 6)
    assert platform.texts[1:4] == ["echo: hold", "echo: one", "echo: two"]
    assert "new thread" in platform.texts[4] and "echo: two" not in prompt(model.requests[-1])
    assert "1 turn:" in await platform.ask("/cost")
    assert "/stop" in await platform.ask("/start")


async def test_stop_ends_the_turn_and_drops_those_that_wait(serve, platform, model):
    await serve(platform)
    await platform.write("hold")
    await platform.write("waiting")
    await until(lambda: model.held)
    assert await platform.ask("/stop") == "Stopped."
    assert await platform.ask("next") == "echo: next"
    assert not model.held and len(model.requests) == 1


async def test_a_redelivered_message_gets_one_reply_across_restarts_too(serve, platform, model):
    """https://github.com/openclaw/openclaw/issues/23103"""
    gateway = await serve(platform)
    await asyncio.gather(*(platform.write("hi", id="same") for _ in range(3)))
    await platform.write("marker")
    await until(lambda: "echo: marker" in platform.texts)
    assert platform.texts == ["echo: hi", "echo: marker"]
    await gateway.stop()
    await serve(again := Platform())
    await again.write("hi", id="same")
    assert await again.ask("marker") == "echo: marker"
    assert await again.ask("hi", chat="room", id="same") == "echo: hi"


async def test_after_a_restart_a_begun_turn_is_reported_and_the_rest_run(serve, platform, model):
    gateway = await serve(platform)
    for text in ("hold on", "second"):
        await platform.write(text)
    await until(lambda: model.held)
    await gateway.stop()
    await serve(again := Platform())
    await again.write("third")
    await until(lambda: len(again.posts) == 3)
    assert "interrupted while working on “hold on”" in again.texts[0]
    assert again.texts[1:] == ["echo: second", "echo: third"] and not platform.posts


async def test_an_answer_that_was_not_yet_sent_is_sent_after_a_restart(serve, platform, model):
    gateway = await serve(platform)
    platform.sending.clear()
    await platform.write("hi")
    await until(lambda: platform.posting)
    await gateway.stop()
    await serve(again := Platform())
    assert await until(lambda: again.texts) == ["echo: hi"]
    assert len(model.requests) == 1


async def test_a_message_that_comes_during_a_drain_waits_for_the_next_start(serve, platform, model):
    gateway = await serve(platform, env={"CHIMERA_SERVER_DRAIN": "90"})
    await platform.write("hold")
    await until(lambda: model.held)
    stopping = asyncio.create_task(gateway.stop())
    await platform.write("late")
    model.release.set()
    await stopping
    assert platform.texts == ["echo: hold"]
    await serve(again := Platform())
    assert await until(lambda: again.texts) == ["echo: late"]


@pytest.mark.parametrize("failing", ["SELECT content", "state = ?, reply", "state = 'done'"])
async def test_a_database_that_fails_in_passing_loses_and_repeats_nothing(
    serve, platform, monkeypatch, failing
):
    query, failures = Store.query, [ChimeraError("out of reach")] * 2

    async def flaky(store, sql, *values):
        if failing in sql and failures:
            raise failures.pop()
        return await query(store, sql, *values)

    monkeypatch.setattr(Store, "query", flaky)
    await serve(platform)
    for text in ("one", "two"):
        await platform.write(text)
    await until(lambda: "echo: two" in platform.texts)
    assert platform.texts == ["echo: one", "echo: two"] and not failures


async def test_a_flood_gets_one_complaint(serve, platform):
    await serve(platform, env={"CHIMERA_SERVER_RATE": "1"})
    for number in range(6):
        await platform.write(f"n{number}")
    await until(lambda: len(platform.posts) == 2)
    assert await platform.ask("other", chat="room") == "echo: other"
    assert sorted(text[:8] for text in platform.texts) == ["That is ", "echo: n0", "echo: ot"]


async def test_a_platforms_rate_limit_is_waited_out_and_a_refusal_logged(serve, platform, events):
    await serve(platform)
    platform.post_failures = [TransportError("slow down", retry_after=0.01)] * 2
    assert await platform.ask("one") == "echo: one"
    platform.post_failures = [TransportError("the bot was blocked")]
    await platform.write("two")
    assert await platform.ask("three") == "echo: three"
    assert "was not sent: the bot was blocked" in notices(events)


async def test_no_secret_is_stored_or_posted(serve, platform, workspace, model):
    await serve(platform, env={"CHIMERA_SERVER_TOKEN": "tok-0123456789abcdef"})
    model.add("it is tok-0123456789abcdef")
    assert "tok-0123" not in await platform.ask("is it tok-0123456789abcdef?")
    stored = [path.read_bytes() for path in (workspace / ".chimera").rglob("*") if path.is_file()]
    assert not any(b"tok-0123" in content for content in stored)


async def test_pictures_and_documents_come_in(serve, platform, model, workspace):
    await serve(platform, env={"CHIMERA_PLUGINS_DENY": "chimera-fusion"})
    platform.files = {"p": PNG, "d": b"the code is 7", "b": b"\x7fELF\x02" + bytes(59)}
    files = [Attachment(reference="p"), Attachment(reference="d", name="../../notes.txt")]
    await platform.ask("look", attachments=files)
    sent = model.requests[-1].messages[-1]
    assert sent.images[0].startswith("data:image/png")
    assert "<<external-data>>\nnotes.txt:\nthe code is 7" in sent.content
    for attachment, cause in (
        (Attachment(reference="p", media_type="video/mp4"), "not video"),
        (Attachment(reference="p", media_type="audio/ogg"), "CHIMERA_TRANSCRIBE_MODEL"),
        (Attachment(reference="p", size=30_000_000), "20 MB"),
        (Attachment(reference="b", name="a.bin"), "not text"),
        (Attachment(reference="lost"), "is gone"),
    ):
        assert cause in await platform.ask("", attachments=[attachment])
    assert not list(workspace.rglob("incoming-*"))


async def test_a_document_alone_gets_an_answer_drawn_from_it(serve, platform, model):
    await serve(platform, env={"CHIMERA_PLUGINS_DENY": "chimera-provider-local"})
    platform.files = {"d": b"The door code is 7781."}
    model.otherwise = "The door code is 7781."
    await platform.ask("What is the code?", attachments=[Attachment(reference="d", name="a.txt")])
    assert "The door code is 7781." in prompt(model.requests[0]) and not model.requests[0].tools


async def test_an_unchecked_answer_is_marked_whatever_the_model_says(serve, platform, model):
    def assistant(request):
        if request.tools and "sum" in request.messages[-1].content[-40:]:
            return call("ask_documents", question="What is the total?")
        return "The total is 1545."

    await serve(platform, env={"CHIMERA_PLUGINS_DENY": "chimera-provider-local"})
    platform.files = {"p": PNG, "d": b"item,amount\nrent,1200\nfood,345\n"}
    model.otherwise = assistant
    files = [Attachment(reference="p"), Attachment(reference="d", name="costs.csv")]
    assert "not checked" in await platform.ask("What is the total?", attachments=files)
    assert "not checked" in await platform.ask("And the sum?")
    assert "not checked" not in await platform.ask("Thanks")


@pytest.mark.parametrize(
    "beside", [[], [Attachment(reference="p")]], ids=["alone", "with a picture"]
)
async def test_a_follow_up_that_the_model_works_out_itself_is_marked(
    serve, platform, model, beside
):
    await serve(platform, env={"CHIMERA_PLUGINS_DENY": "chimera-provider-local"})
    platform.files = {"p": PNG, "d": b"item,amount\nrent,1200\nfood,345\n"}
    model.otherwise = "Rent is 1200 and food is 345."
    files = [*beside, Attachment(reference="d", name="costs.csv")]
    await platform.ask("Summarise this.", attachments=files)
    for question, answer, marked in [
        ("Und zusammen?", "1545.", True),
        ("Thanks", "You are welcome.", False),
        ("Which is dearer?", "The rent.", True),
        ("When did the Berlin Wall fall?", "In 1989.", False),
        ("What is a year's rent?", "It comes to 14,400.", True),
    ]:
        model.otherwise = answer
        assert (await platform.ask(question)).count("not checked") == marked, question
    await platform.ask("/new")
    assert "not checked" not in await platform.ask("What is a year's rent?")


async def test_a_failing_platform_backs_off_and_does_not_stop_the_rest(serve, platform, events):
    errors = [OSError("reset"), TransportError("busy"), TransportError("wait", retry_after=0.3)]
    flaky = Platform("flaky", failures=errors)
    dead = Platform("dead", failures=[TransportError("The token is wrong.", fatal=True)])
    await serve(flaky, dead, platform, env={"CHIMERA_FLAKY_ALLOW": "ann"})
    assert await platform.ask("hi") == await flaky.ask("hi") == "echo: hi"
    gaps = [later - earlier for earlier, later in itertools.pairwise(flaky.connections)]
    assert all(gap >= least for gap, least in zip(gaps, (0.015, 0.03, 0.29), strict=True))
    assert len(dead.connections) == 1
    assert "dead: stopped. The token is wrong." in notices(events)


async def test_start_up_says_what_each_platform_lacks(serve, platform, events):
    lacking = Platform("lacking", lacks=["CHIMERA_LACKING_TOKEN, from the platform"])
    with pytest.raises(MissingError, match="CHIMERA_LACKING_TOKEN"):
        await serve(lacking)
    with pytest.raises(ChimeraError, match="Did you mean fake"):
        await serve(platform, wanted=["fakr"])
    automatic, idle = Platform("automatic", automatic=True), Platform("idle")
    await serve(platform, lacking, automatic, idle, wanted=["fake", "lacking"])
    await until(lambda: automatic.inbox)
    said = notices(events)
    assert "It still needs:\n  CHIMERA_LACKING_TOKEN" in said
    assert "idle is set up but off" in said and not idle.connections
    assert "automatic: nobody may talk yet" in said and "CHIMERA_AUTOMATIC_ALLOW" in said


async def test_a_platforms_own_path_is_reached_through_a_tunnel(serve, platform):
    async def webhook(request, inbox):
        return WebResponse(201, f"{request.method} {request.query['q']} {request.body.decode()}")

    platform.paths, platform.webhook = ["/fake"], webhook
    gateway = await serve(platform, env={"CHIMERA_SERVER_TOKEN": "a-long-random-token"})
    headers = {"Host": "tunnel.example", "Origin": "https://platform.example"}
    response = await gateway.http.post("/fake?q=1", content="<b>", headers=headers)
    assert (response.status_code, response.text) == (201, "POST 1 <b>")
    assert response.headers["content-type"].startswith("text/plain")
    with pytest.raises(ChimeraError, match="/chat, which is taken"):
        await serve(Platform(paths=["/chat"]))


async def test_a_document_with_no_words_is_summarised_and_not_summed(serve, platform, model):
    await serve(platform)
    platform.files["d"] = b"Ann paid 120 euros. Bob paid 85 euros."
    model.add("Two people paid.")
    reply = await platform.ask("", attachments=[Attachment(reference="d", name="a.txt")])
    assert reply == "Two people paid." and "WORKING" not in model.requests[0].messages[0].content
