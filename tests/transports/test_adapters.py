"""What is particular to one platform, and what all do when theirs is away."""

import asyncio
import os
import subprocess
import sys

import pytest

from chat_platforms import ALL, Discord, Signal, Slack, Telegram, WhatsApp
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing.conformance import RecordingInbox, until
from chimera.tools.base import Tool
from chimera.transports import Attachment, Transport, TransportError, WebRequest


async def failure(work):
    with pytest.raises(TransportError) as raised:
        await asyncio.wait_for(work, 60)
    return raised.value


def test_listing_the_transports_imports_no_client_library():
    modules = ", ".join(f"chimera_transport_{each.name}.plugin" for each in ALL)
    heavy = "{'aiohttp', 'discord', 'httpx', 'markdown_it', 'slack_sdk'}"
    code = f"import sys, {modules}; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("stand_in", ALL)
async def test_a_platform_that_is_away_can_be_tried_again(open_transport, stand_in):
    transport = await open_transport(platform := stand_in())
    await platform.stop()
    sending = await failure(transport.post(platform.chat, *transport.parts("Hello.")))
    listening = await failure(transport.listen(RecordingInbox()))
    assert sending.retry_after and not listening.fatal
    assert "cannot be reached" in str(sending) and "stand-in" not in f"{sending} {listening}"


@pytest.mark.parametrize("stand_in", [Discord, Slack, Telegram, WhatsApp])
async def test_a_token_with_stray_characters_is_an_error_that_hides_it(open_transport, stand_in):
    platform = stand_in()
    name = f"CHIMERA_{platform.name.upper()}_{'ACCESS' if stand_in is WhatsApp else 'BOT'}_TOKEN"
    transport = await open_transport(platform, **{name: "hunter2-hunter2\n“pasted”"})
    assert "hunter2" not in str(await failure(transport.send(platform.chat, "Hello.")))


@pytest.mark.parametrize("stand_in", [Slack, WhatsApp])
async def test_sending_needs_less_than_receiving(make_runtime, stand_in):
    async with stand_in() as platform:
        env = {k: v for k, v in platform.env.items() if "_APP_" not in k and "VERIFY" not in k}
        transport = make_runtime(env).one(Transport, platform.name)
        assert transport.missing(receiving=True) and not transport.missing(receiving=False)
        await transport.send(platform.chat, "Hello.")
        await transport.close()
    assert platform.posts[0].text == "Hello."


async def test_discord_explains_a_missing_intent(open_transport):
    transport = await open_transport(discord := Discord())
    discord.has_intent = False
    error = await failure(transport.listen(RecordingInbox()))
    assert error.fatal and "Message Content Intent" in str(error)


async def test_discord_resumes_and_gets_what_it_missed(listen):
    inbox = await listen(discord := Discord())
    discord.socket = None
    await discord.say("said into a dead connection")
    await discord.disconnect()
    assert [m.text for m in await inbox.first()] == ["said into a dead connection"]
    assert discord.identified == 1


@pytest.mark.parametrize("stand_in", [Discord, Signal])
async def test_where_nothing_is_sent_twice_it_stays_connected_while_the_inbox_fails(
    listen, stand_in
):
    inbox = await listen(platform := stand_in())
    inbox.failures = 2
    await platform.say("a")
    await until(lambda: inbox.warnings)
    await platform.say("b")
    assert [message.text for message in await inbox.first(2)] == ["a", "b"]
    assert (platform.connections, len(inbox.warnings)) == (1, 1)


async def test_discord_does_not_spend_its_last_sessions(open_transport):
    transport = await open_transport(discord := Discord())
    discord.sessions_left = 2
    assert (await failure(transport.listen(RecordingInbox()))).retry_after == 3600
    assert not discord.identified


async def test_discord_says_that_its_gateway_is_away(open_transport):
    transport = await open_transport(discord := Discord())
    discord.gateway = f"{discord.socket_url}/moved"
    error = await failure(transport.listen(RecordingInbox()))
    assert "gateway cannot be reached" in str(error) and not error.fatal


@pytest.mark.parametrize(
    ("conflict", "fatal", "advice"),
    [
        ("Conflict: can't use getUpdates method while webhook is active", True, "deleteWebhook"),
        ("Conflict: terminated by other getUpdates request", False, "Another program"),
    ],
)
async def test_telegram_explains_a_conflict(open_transport, conflict, fatal, advice):
    transport, inbox = await open_transport(telegram := Telegram()), RecordingInbox()
    telegram.conflict = conflict
    error = await failure(transport.listen(inbox))
    assert error.fatal == fatal and advice in str(error) and not inbox.identities


async def test_telegram_hears_an_update_whose_id_is_lower(listen, monkeypatch):
    monkeypatch.setattr("chimera_transport_telegram._transport._POLL_SECONDS", 0.1)
    inbox = await listen(telegram := Telegram())
    await telegram.say("before the idle week")
    await inbox.first()
    polls = telegram.connections
    await until(lambda: telegram.connections > polls + 1)
    telegram.updates.append({"update_id": 5, "message": telegram.message(text="after it")})
    assert (await inbox.first(2))[1].text == "after it"


async def test_telegram_skips_what_it_cannot_read_and_takes_the_largest_photo(listen):
    inbox = await listen(telegram := Telegram())
    telegram.push(message=telegram.message(document={}))
    sizes = [{"file_id": str(width), "width": width} for width in (90, 1280, 320)]
    telegram.push(message=telegram.message(photo=sizes))
    [message] = await inbox.first()
    assert message.attachments == [Attachment(reference="1280", media_type="image/jpeg")]
    assert "skipped" in inbox.warnings[0]


async def test_telegram_follows_a_group_that_became_a_supergroup(open_transport):
    transport = await open_transport(telegram := Telegram())
    telegram.migrated = {"-7": int(telegram.group)}
    await transport.send("-7", "Hello.")
    assert telegram.posts[0].chat_id == telegram.group


async def test_telegram_sends_refused_markup_plain_and_still_pings_nobody(open_transport):
    transport = await open_transport(telegram := Telegram())
    telegram.refuses_tag = "<b>"
    await transport.send(telegram.chat, "**1 < 2**, @ada_lovelace")
    assert [(post.text, post.pings) for post in telegram.posts] == [("1 < 2, @ada_lovelace", False)]


async def test_slack_opens_a_fresh_socket_when_asked_and_stops_when_disabled(listen):
    inbox = await listen(slack := Slack())
    await slack.socket.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await until(lambda: slack.connections == 2)
    await slack.say("hello")
    await inbox.first()
    await slack.socket.send_json({"type": "disconnect", "reason": "link_disabled"})
    error = await failure(inbox.listening)
    assert error.fatal and "Socket Mode" in str(error)


async def test_slack_text_arrives_as_it_was_typed(listen):
    inbox = await listen(slack := Slack())
    text = "<http://setup.py|setup.py> <https://e.co/?a&amp;b> <https://e.co|docs> <#C1|ops> <@U2>"
    await slack.push_event(slack.event(text, thread_ts="1.5", parent_user_id="UBOT"))
    command = {"trigger_id": "t1", "channel_id": slack.chat, "user_id": slack.person}
    await slack.push("slash_commands", command | {"command": "/chimera", "text": "stop"})
    typed, slash = await inbox.first(2)
    assert typed.text == "setup.py https://e.co/?a&b docs (https://e.co) #ops @U2"
    assert (typed.reply_to, typed.mentioned, slash.text) == ("1.5", True, "/stop")


async def test_slack_sends_its_token_to_no_other_host(open_transport):
    transport = await open_transport(Slack())
    async with Slack() as elsewhere:
        elsewhere.files["F1"] = b"bait"
        file = Attachment(reference=f"{elsewhere.url}/files/F1")
        assert "uploaded to Slack" in str(await failure(transport.download(file, 100)))


async def test_slack_names_a_missing_scope_and_a_token_of_the_wrong_kind(open_transport):
    transport = await open_transport(slack := Slack(), CHIMERA_SLACK_APP_TOKEN="xoxb-swapped")
    slack.lacks_scope = "chat:write"
    assert "chat:write" in str(await failure(transport.send(slack.chat, "Hello.")))
    assert "CHIMERA_SLACK_APP_TOKEN" in str(await failure(transport.listen(RecordingInbox())))


@pytest.mark.parametrize(
    ("mode", "token", "status"),
    [
        ("subscribe", "verify-me-0123", 200),
        ("subscribe", "wröng", 403),
        ("", "verify-me-0123", 403),
    ],
)
async def test_whatsapp_answers_only_its_own_subscription(listen, mode, token, status):
    await listen(whatsapp := WhatsApp())
    query = {"hub.mode": mode, "hub.verify_token": token, "hub.challenge": "1158"}
    answer = await whatsapp.webhook(WebRequest(method="GET", path="/whatsapp", query=query))
    assert (answer.status, answer.text == "1158") == (status, status == 200)


async def test_whatsapp_takes_only_what_the_app_secret_signed(listen):
    inbox = await listen(whatsapp := WhatsApp())
    body = whatsapp.delivery(messages=[whatsapp.message("text", {"body": "hello"})])
    headers = whatsapp.signed(body).headers
    forged = [
        whatsapp.signed(body, secret=whatsapp.env["CHIMERA_WHATSAPP_VERIFY_TOKEN"]),
        WebRequest(method="POST", path="/whatsapp", body=body),
        WebRequest(method="POST", path="/whatsapp", body=body + b" ", headers=headers),
    ]
    assert [(await whatsapp.webhook(request)).status for request in forged] == [401] * 3
    for nonsense in (b"", b"[]", b'{"entry": [1]}', b"\xff"):
        assert (await whatsapp.webhook(whatsapp.signed(nonsense))).status == 400
    assert not inbox.messages


async def test_whatsapp_takes_a_batch_and_a_sender_with_no_phone_number(listen):
    inbox = await listen(whatsapp := WhatsApp())
    batch = [whatsapp.message("text", {"body": text}) for text in "ab"]
    del batch[1]["from"]
    failed = {"status": "failed", "recipient_id": whatsapp.chat, "errors": [{"code": 131047}]}
    await whatsapp.push(messages=batch, statuses=[failed])
    known, hidden = inbox.messages
    assert f"+{whatsapp.chat}" in known.sender.other_ids and hidden.sender.name == "Ada"
    assert "24 hours" in inbox.warnings[0]
    await inbox.transport.send(hidden.chat_id, "Hello.")
    assert whatsapp.posts[0].chat_id == whatsapp.person


async def test_whatsapp_counts_a_redelivered_press_once(listen):
    inbox = await listen(whatsapp := WhatsApp())
    tap = whatsapp.message("interactive", {"button_reply": {"id": "yes:ABC", "title": "Yes"}})
    await whatsapp.push(messages=[tap])
    await whatsapp.redeliver()
    assert len(inbox.presses) == 1


async def test_whatsapp_explains_its_window(open_transport):
    transport = await open_transport(whatsapp := WhatsApp())
    whatsapp.window_open = False
    assert "24 hours" in str(await failure(transport.send(whatsapp.chat, "Hello.")))


async def test_signal_tells_of_a_challenge_and_of_a_failure_inside_a_success(open_transport):
    transport = await open_transport(signal := Signal())
    signal.undeliverable = True
    assert "IDENTITY_FAILURE" in str(await failure(transport.send(signal.chat, "Hello.")))
    signal.challenge = "c-17"
    error = await failure(transport.send(signal.chat, "Hello."))
    assert "c-17" in str(error) and error.retry_after is None


async def test_signal_keeps_the_rest_of_a_batch_with_a_bad_envelope(listen):
    inbox = await listen(signal := Signal("native"))
    await signal.push({"envelope": {"dataMessage": {"message": "from nobody"}}})
    await signal.say("hello")
    assert [message.text for message in await inbox.first()] == ["hello"]
    assert inbox.warnings


async def test_signal_takes_a_number_as_people_write_it_and_names_a_bad_one(open_transport):
    spaced = await open_transport(signal := Signal(), CHIMERA_SIGNAL_NUMBER="+1 (555) 555-0100")
    await spaced.send(signal.chat, "Hello.")
    assert signal.posts
    local = await open_transport(Signal(), CHIMERA_SIGNAL_NUMBER="555 0100")
    assert "country code" in local.missing(receiving=False)[0]


async def test_discord_warns_while_it_tries_to_resume(listen):
    inbox = await listen(discord := Discord())
    await discord.stop()
    assert "reconnect" in (await until(lambda: inbox.warnings))[0]
    assert not inbox.listening.done()


@pytest.mark.parametrize("platform", ["discord", "signal", "slack", "telegram", "whatsapp"])
async def test_its_own_settings_alone_give_the_agent_send_message(platform, workspace):
    async with Runtime() as runtime:
        assert "send_message" not in runtime.all(Tool)
        transport = runtime.one(Transport, platform)
        assert transport.missing(receiving=False)
    values = {"NUMBER": "+15550100", "URL": "http://127.0.0.1:9"}
    given = {s.name: values.get(s.name.rpartition("_")[2], "123") for s in transport.to_send}
    async with Runtime(Settings({**os.environ, **given})) as runtime:
        tool = runtime.one(Tool, "send_message")
    assert tool.parameters["properties"]["platform"]["enum"] == [platform]
