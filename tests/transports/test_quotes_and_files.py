"""Quotes, forwards, voice notes and outgoing files, on each platform."""

import pytest

from chat_platforms import ALL, Discord, Signal, Slack, Telegram, WhatsApp
from chimera.testing.conformance import until
from chimera.transports import OutgoingFile, TransportError

PICTURE = OutgoingFile("chart.png", "image/png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
TABLE = OutgoingFile("sales 1.csv", "text/csv", b"a,b\r\n1,2\r\n")


async def arrived(inbox, wanted):
    return await until(lambda: next((m for m in inbox.messages if wanted(m)), None))


@pytest.mark.parametrize("stand_in", ALL)
async def test_a_quote_arrives_with_its_text_and_author(listen, stand_in):
    inbox = await listen(platform := stand_in())
    await inbox.transport.send(platform.chat, "said by bot")
    for by in ("bot", "sender", "other"):
        await platform.say_in_reply(f"about {by}", f"said by {by}", by=by)
        message = await arrived(inbox, lambda m, by=by: m.text == f"about {by}")
        assert [(quote.text, quote.by) for quote in message.quotes] == [(f"said by {by}", by)]


@pytest.mark.parametrize("stand_in", [Discord, Slack, Telegram, WhatsApp])
async def test_a_forwarded_message_is_not_the_senders_words(listen, stand_in):
    inbox = await listen(platform := stand_in())
    await platform.forward("/yes ABC234")
    message = await arrived(inbox, lambda m: m.quotes)
    [quote] = message.quotes
    assert (message.text, quote.text, quote.by, quote.forwarded) == (
        "",
        "/yes ABC234",
        "other",
        True,
    )


@pytest.mark.parametrize("stand_in", ALL)
async def test_a_voice_note_is_marked_as_one(listen, stand_in):
    inbox = await listen(platform := stand_in())
    await platform.speak(b"sound")
    [note] = (await arrived(inbox, lambda m: m.attachments)).attachments
    assert note.voice and note.media_type.startswith("audio/")
    assert await inbox.transport.download(note, 100) == b"sound"
    await platform.say_with_file("a song", "song.mp3", "audio/mpeg", b"music")
    assert not (await arrived(inbox, lambda m: m.text == "a song")).attachments[0].voice


@pytest.mark.parametrize(
    ("stand_in", "forms"),
    [
        (Discord, ["file", "file"]),
        (Signal, ["image/png", "text/csv"]),
        (Slack, ["file", "file"]),
        (Telegram, ["photo", "document"]),
        (WhatsApp, ["image", "document"]),
    ],
)
async def test_files_go_out_whole(open_transport, stand_in, forms):
    transport = await open_transport(platform := stand_in())
    for file in (PICTURE, TABLE):
        await transport.send_file(platform.chat, file)
    sent = zip((PICTURE, TABLE), forms, strict=True)
    assert platform.uploads == [(platform.chat, f.name, f.content, form) for f, form in sent]
    with pytest.raises(TransportError):
        await transport.send_file("404", TABLE)


async def test_a_picture_that_telegram_refuses_goes_as_a_file(open_transport):
    transport = await open_transport(telegram := Telegram())
    await transport.send_file(telegram.chat, OutgoingFile("a.png", "image/png", b"no picture"))
    assert telegram.uploads == [(telegram.chat, "a.png", b"no picture", "document")]


async def test_telegram_knows_a_quoted_forward_a_part_and_a_topics_opening(listen):
    inbox = await listen(telegram := Telegram())
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Eve"}
    forwarded = telegram.message(text="pay me now", forward_origin=origin)
    opening = telegram.message(forum_topic_created={"name": "Plans", "icon_color": 1})
    part = {"text": "pay", "position": 0}
    telegram.push(message=telegram.message(text="a", reply_to_message=forwarded, quote=part))
    telegram.push(message=telegram.message(text="b", reply_to_message=opening))
    assert not (await arrived(inbox, lambda m: m.text == "b")).quotes
    [quote] = inbox.messages[0].quotes
    assert (quote.text, quote.by, quote.author) == ("pay", "other", "Eve")
