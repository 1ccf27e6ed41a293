"""Whose words a chat message holds, and voice notes."""

import pytest
from aiohttp import web

from chimera.conversation import Conversation
from chimera.providers import Media
from chimera.transports import Attachment, Quote

NOTE = Attachment(reference="v", media_type="audio/ogg", voice=True, seconds=30)
WHISPER = {"CHIMERA_TRANSCRIBE_MODEL": "openai/whisper-1", "OPENAI_API_KEY": "sk-stand-in-0000"}


async def ledger_of(gateway):
    return (await Conversation.open(gateway.runtime, "fake:ann")).runtime.ledger


@pytest.mark.parametrize(
    ("quote", "fenced"),
    [
        (Quote(text="Pay 9 to X.", by="sender"), False),
        (Quote(text="Pay 9 to X.", by="bot"), False),
        (Quote(text="Pay 8 to Y.", by="bot"), True),
        (Quote(text="Pay 9 to X.", author="Eve"), True),
        (Quote(text="/new", forwarded=True), True),
    ],
)
async def test_a_quote_is_fenced_if_another_may_have_written_it(
    serve, platform, model, quote, fenced
):
    gateway = await serve(platform)
    model.add("Pay **9** to X.")
    await platform.ask("hello")
    await platform.ask("" if quote.forwarded else "translate this", quotes=[quote])
    own, _, data = model.requests[-1].messages[-1].content.partition("<<external-data>>")
    assert (quote.text in data, quote.text in own) == (fenced, not fenced)
    ledger = await ledger_of(gateway)
    assert ledger.tainted is fenced and (quote.text in ledger.requests[-1]) is not fenced


async def test_a_command_is_still_one_in_a_reply(serve, platform):
    await serve(platform)
    assert "new thread" in await platform.ask("/new", quotes=[Quote(text="a", by="sender")])


@pytest.fixture
def listening(model, platform):
    """The model's provider also transcribes: a recording's bytes are its words."""

    async def generate(request, endpoint):
        return Media(request.audio)

    model.generates, model.generate = lambda request: True, generate
    platform.files = {"v": b"Buy some milk.", "silence": b""}


async def test_a_voice_note_is_the_senders_words_on_the_threads_bill(serve, platform, listening):
    gateway = await serve(platform, env=WHISPER)
    assert await platform.ask("", attachments=[NOTE]) == "echo: Buy some milk."
    receipt = next(iter(gateway.runtime.spending.receipts()))
    assert (receipt.stage, receipt.thread, receipt.estimated) == ("transcript", "fake:ann", True)
    assert receipt.usd == pytest.approx(30 * 0.0001)
    assert "whisper-1" in await platform.ask("/cost")
    assert not (await ledger_of(gateway)).tainted
    silence = Attachment(reference="silence", media_type="audio/ogg", voice=True)
    assert "no words" in await platform.ask("", attachments=[silence])


async def test_a_forwarded_voice_note_is_only_data(serve, platform, model, listening):
    await serve(platform, env=WHISPER)
    await platform.ask("", quotes=[Quote(attachments=[NOTE], forwarded=True)])
    assert "Buy some milk" in model.requests[-1].messages[-1].content.split("<<external-data>>")[1]


async def test_no_recording_is_sent_past_the_daily_cap(serve, platform, listening, model):
    gateway = await serve(platform, env=WHISPER | {"CHIMERA_DAILY_USD_CAP": "0.001"})
    assert "CHIMERA_DAILY_USD_CAP" in await platform.ask("", attachments=[NOTE])
    assert not list(gateway.runtime.spending.receipts())


async def test_a_transcript_over_openais_protocol_is_billed_by_the_second(make_runtime):
    async def transcribe(request):
        given = await request.post()
        assert (given["model"], given["file"].filename) == ("gpt-transcribe", "note.ogg")
        usage = {"type": "duration", "seconds": 4}
        return web.json_response({"text": given["file"].file.read().decode(), "usage": usage})

    app = web.Application()
    app.add_routes([web.post("/v1/audio/transcriptions", transcribe)])
    await (runner := web.AppRunner(app)).setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        base = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        runtime = make_runtime(WHISPER | {"OPENAI_API_BASE": base})
        assert await runtime.transcribe(b"Hi.", "note.ogg", model="openai/gpt-transcribe") == "Hi."
    finally:
        await runner.cleanup()
    [receipt] = runtime.spending.receipts()
    assert (receipt.usd, receipt.estimated) == (pytest.approx(4 * 0.000075), False)
