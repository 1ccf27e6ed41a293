"""The suite for chat platforms."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import asdict

import pytest
import pytest_asyncio

from chimera.runtime import Runtime
from chimera.testing.conformance._platform import Platform, RecordingInbox, until
from chimera.testing.conformance._suites import Suite
from chimera.transports import Button, Transport, TransportError, WebRequest, WebResponse

_AWKWARD = "a < b && c > d, 2*3 = snake_case [x] #1 ~5 | C:\\dir &amp; 日本語 🙂"


class TransportConformance(Suite):
    """Also give a fixture `platform`: a running `Platform`, whose `env` becomes the settings."""

    @pytest.fixture
    def runtime(self, make_runtime: Callable[..., Runtime], platform: Platform) -> Runtime:
        return make_runtime(platform.env)

    @pytest_asyncio.fixture
    async def transport(self, runtime: Runtime) -> AsyncIterator[Transport]:
        transport = runtime.one(Transport, self.name)
        yield transport
        await transport.close()

    @pytest_asyncio.fixture
    async def inbox(
        self, transport: Transport, platform: Platform
    ) -> AsyncIterator[RecordingInbox]:
        """The transport is connected to it, and is reconnected as the gateway would."""
        inbox = RecordingInbox()

        async def webhook(request: WebRequest) -> WebResponse:
            assert request.path in transport.paths
            try:
                return await transport.webhook(request, inbox)
            except RuntimeError:
                return WebResponse(500)

        async def listen() -> None:
            while True:
                try:
                    await transport.listen(inbox)
                except TransportError as error:
                    if error.fatal:
                        raise
                except RuntimeError as error:
                    inbox.warn(str(error))
                await asyncio.sleep(0.1)

        platform.webhook = webhook
        listening = asyncio.create_task(listen())
        try:
            await until(lambda: bool(inbox.identities) or listening.done())
            yield inbox
        finally:
            listening.cancel()
            with suppress(asyncio.CancelledError):
                await listening

    async def test_it_names_the_settings_that_it_lacks(
        self, make_runtime: Callable[..., Runtime], transport: Transport, platform: Platform
    ) -> None:
        assert not transport.missing(receiving=True)
        bare = make_runtime().one(Transport, self.name)
        assert bare.missing(receiving=True)
        assert set(bare.missing(receiving=False)) <= set(bare.missing(receiving=True))
        assert all(any(n in step for n in platform.env) for step in bare.missing(receiving=True))

    async def test_messages_arrive_in_order_as_typed_and_can_be_answered(
        self, transport: Transport, platform: Platform, inbox: RecordingInbox
    ) -> None:
        said = ["/cost", _AWKWARD, "two\nlines"]
        for text in said:
            await platform.say(text)
        messages = await inbox.first(3)
        assert [message.text for message in messages] == said
        assert len({message.id for message in messages}) == 3
        first = messages[0]
        assert (first.chat_id, first.sender.id) == (platform.chat, platform.person)
        assert first.direct
        await transport.typing(first)
        assert platform.typing or not transport.typing_seconds
        await transport.send(first.chat_id, "Hello.", reply_to=first.reply_to)
        [post] = platform.posts
        assert (post.chat_id, post.text, post.reply_to) == (platform.chat, "Hello.", first.reply_to)

    async def test_in_a_group_it_knows_when_it_is_addressed(
        self, transport: Transport, platform: Platform, inbox: RecordingInbox
    ) -> None:
        group = await platform.say_in_group("lunch?", mention=False)
        await platform.say_in_group("/new", mention=True)
        aside, addressed, *_ = await inbox.first(2)
        assert (aside.text, aside.direct, aside.mentioned) == ("lunch?", False, False)
        assert (addressed.text, addressed.direct, addressed.mentioned) == ("/new", False, True)
        assert (addressed.chat_id, addressed.sender.id) == (group, platform.person)
        await transport.send(group, "Done.", reply_to=addressed.reply_to)
        assert [(p.chat_id, p.reply_to) for p in platform.posts] == [(group, addressed.reply_to)]

    async def test_only_people_are_heard(self, platform: Platform, inbox: RecordingInbox) -> None:
        await platform.make_noise()
        await platform.say("a person")
        assert [message.text for message in await inbox.first()] == ["a person"]

    async def test_a_redelivery_keeps_its_id(
        self, platform: Platform, inbox: RecordingInbox
    ) -> None:
        await platform.say("once")
        await inbox.first()
        await platform.redeliver()
        await platform.say("next")
        await until(lambda: inbox.messages[-1].text == "next")
        assert len({(message.chat_id, message.id) for message in inbox.messages}) == 2

    async def test_a_message_that_could_not_be_stored_comes_again(
        self, platform: Platform, inbox: RecordingInbox
    ) -> None:
        inbox.failures = 1
        await platform.say("precious")
        assert (await inbox.first())[0].text == "precious"

    async def test_it_hears_again_after_a_lost_connection(
        self, platform: Platform, inbox: RecordingInbox
    ) -> None:
        await platform.disconnect()
        await platform.say("still there?")
        assert (await inbox.first())[0].text == "still there?"

    async def test_a_file_is_fetched_on_request_and_within_the_limit(
        self, runtime: Runtime, transport: Transport, platform: Platform, inbox: RecordingInbox
    ) -> None:
        content = b"%PDF" + bytes(range(256)) * 40
        await platform.say_with_file("read this", "report.pdf", "application/pdf", content)
        [message] = await inbox.first()
        [file] = message.attachments
        assert message.text == "read this"
        assert (file.name, file.media_type) == ("report.pdf", "application/pdf")
        stored = json.dumps(asdict(message))
        assert runtime.settings.redact(stored) == stored
        assert await transport.download(file, len(content)) == content
        with pytest.raises(TransportError):
            await transport.download(file, len(content) - 1)

    async def test_a_button_comes_back_as_a_press(
        self, transport: Transport, platform: Platform, inbox: RecordingInbox
    ) -> None:
        if not transport.has_buttons:
            pytest.skip("the platform has no buttons")
        buttons = [Button(f"{n} {'é' * 18}", f"{n}:{'x' * 30}") for n in range(3)]
        await transport.send(platform.chat, "May I? " * 70, buttons=buttons)
        [post] = platform.posts
        assert list(post.buttons) == buttons
        assert await platform.press(post, buttons[1]) == "Noted."
        [(chat, sender, value)] = inbox.presses
        assert (chat, sender.id, value) == (platform.chat, platform.person, buttons[1].value)
        assert not inbox.messages

    async def test_markup_is_translated_and_code_stays_exact(
        self, transport: Transport, platform: Platform
    ) -> None:
        code = f"rm *.o **/x `date` __init__ ~/a ~/b || <b>{_AWKWARD}</b>\n    \\* ``` $1"
        await transport.send(platform.chat, f"**Bold**, *italic*, `a_b`.\n\n````sh\n{code}\n````")
        [post] = platform.posts
        assert post.text.startswith("Bold, italic, a_b.")
        assert code in post.text

    @pytest.mark.parametrize(
        ("markdown", "piece", "count"),
        [
            ("**" + "word " * 1800 + "end**", "word", 1800),
            ("```\n" + "    x = f(a) < b\n" * 500 + "```", "x = f(a) < b", 500),
            ("🙂" * 2500, "🙂", 2500),
            ("**a** `b` " * 300, "a", 300),
        ],
        ids=["bold", "code", "emoji", "styles"],
    )
    async def test_a_long_reply_arrives_whole(
        self, transport: Transport, platform: Platform, markdown: str, piece: str, count: int
    ) -> None:
        await transport.send(platform.chat, f"First.\n\n{markdown}\n\nOver.")
        shown = "\n".join(post.text for post in platform.posts)
        assert shown.count(piece) == count
        assert shown.startswith("First.") and shown.endswith("Over.")
        assert not {"*", "`"} & set(shown)

    async def test_it_pings_nobody_and_has_no_link_fetched(
        self, transport: Transport, platform: Platform
    ) -> None:
        await transport.send(platform.chat, f"{platform.mentions} https://example.com/?secret=1")
        [post] = platform.posts
        assert "https://example.com/?secret=1" in post.text
        assert not post.pings
        assert not post.previews, "a preview would send off whatever a fooled model put in a link"

    async def test_it_waits_out_a_rate_limit(
        self, transport: Transport, platform: Platform
    ) -> None:
        platform.throttle()
        await transport.send(platform.chat, "Patience.")
        assert [post.text for post in platform.posts] == ["Patience."]

    async def test_a_chat_that_does_not_exist_is_an_error(
        self, transport: Transport, platform: Platform
    ) -> None:
        for chat in ("404", "no/such chat?"):
            with pytest.raises(TransportError):
                await transport.send(chat, "Anyone?")
        assert not platform.posts

    async def test_bad_credentials_are_fatal_and_name_their_setting_but_not_its_value(
        self, runtime: Runtime, transport: Transport, platform: Platform
    ) -> None:
        platform.revoke()
        with pytest.raises(TransportError) as listening:
            await asyncio.wait_for(transport.listen(RecordingInbox()), 30)
        with pytest.raises(TransportError) as sending:
            await transport.send(platform.chat, "Hello.")
        assert listening.value.fatal
        assert any(name in str(listening.value) for name in platform.env)
        said = f"{listening.value} {sending.value}"
        assert runtime.settings.redact(said) == said
