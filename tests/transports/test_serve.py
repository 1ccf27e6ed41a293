"""The adapters behind a real `chimera serve`, in a process of its own."""

import asyncio
import os
import re
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager

import httpx
import pytest

from chat_platforms import ALL, loopback
from chimera.testing import call
from chimera.testing.conformance import until
from chimera.transports import WebResponse


@pytest.fixture
async def platforms():
    async with AsyncExitStack() as stack:
        yield {each.name: await stack.enter_async_context(each()) for each in ALL}


@pytest.fixture
def serve(server, tmp_path):
    """`async with serve(*stand_ins) as log`. WhatsApp starts with no flag."""

    @asynccontextmanager
    async def start(*platforms, connected=None, **env):
        for each in platforms:
            env = {f"CHIMERA_{each.name.upper()}_ALLOW": each.person} | each.env | env
        flags = [f"--{each.name}" for each in platforms if each.name != "whatsapp"]
        command = [sys.executable, loopback.__file__, "serve", "--port=0", "--no-cron", *flags]
        with (log := tmp_path / "log").open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, env=os.environ | env, **streams)

        def ready():
            assert process.poll() is None, log.read_text()
            return log.read_text().count("connected as") >= (connected or len(platforms))

        async def webhook(request):
            address = re.search(r"Listening on (\S+)", log.read_text())[1]
            async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as client:
                headers = {**request.headers, "host": "tunnel.example"}
                url = address + request.path
                answer = await client.post(url, content=request.body, headers=headers)
            return WebResponse(answer.status_code, answer.text)

        try:
            await until(ready, 120)
            for each in platforms:
                each.webhook = webhook
            yield log.read_text
            process.terminate()
            assert await asyncio.to_thread(process.wait, 60) == 0
        finally:
            process.kill()
            process.wait()
            print(log.read_text())
        assert not re.search("Traceback|Unclosed|off loopback|stand-in", log.read_text())

    return start


def said(request):
    return request.body["messages"][-1]


async def test_approvals_by_button_and_by_code_on_every_platform(serve, server, platforms):
    """A document taints the thread, so a message to a chat that nobody named needs approval."""
    slack = platforms["slack"]

    def model(request):
        if said(request)["role"] == "tool":
            return "Finished."
        word = re.search(r"pass on (\S+)", str(said(request)["content"]))[1]
        return call("send_message", platform="slack", chat_id=slack.group, text=f"**{word}**!")

    async def question(platform, word):
        before = len(platform.posts)
        await platform.say_with_file(f"pass on {word} now", "a.txt", "text/plain", b"A note.")
        post = await until(
            lambda: next((p for p in platform.posts[before:] if "/yes" in p.text), 0)
        )
        # Meanwhile the other platforms' approved messages arrive in Slack's group.
        first = next(p for p in platform.posts[before:] if p.chat_id == post.chat_id)
        assert word in first.text and word + "!" not in passed_on()
        return post

    def passed_on():
        return {post.text for post in slack.posts if post.chat_id == slack.group}

    async def converse(platform):
        name, asked = platform.name, await question(platform, f"{platform.name}-by-code")
        await platform.say(re.search(r"/yes \w+", asked.text)[0])
        await platform.shown("1 approved")
        asked = await question(platform, f"{name}-refused")
        if not asked.buttons:
            await platform.say(re.search(r"/no \w+", asked.text)[0])
            await platform.shown("1 refused")
            return
        no, yes, _ = asked.buttons
        await platform.press(asked, no)
        await platform.shown("1 refused")
        assert "not open" in await platform.press(asked, yes)
        asked = await question(platform, f"{name}-by-button")
        await platform.press(asked, asked.buttons[1])
        await until(lambda: sum("1 approved" in post.text for post in platform.posts) == 2)

    server.otherwise = model
    async with serve(*platforms.values(), CHIMERA_PLUGINS_DENY="chimera-fusion"):
        await asyncio.gather(*map(converse, platforms.values()))
    by_button = {f"{name}-by-button!" for name in platforms if name != "signal"}
    assert passed_on() == by_button | {f"{name}-by-code!" for name in platforms}


async def test_field_reports_and_a_redelivery_after_a_restart(serve, server, platforms):
    """https://github.com/openclaw/openclaw/issues/23103
    https://github.com/NousResearch/hermes-agent/issues/52093
    """
    slack, telegram, discord = (platforms[name] for name in ("slack", "telegram", "discord"))
    letters, phrase = "a" * 4080, ("bold words " * 10)[:99] + "."
    server.add("One reply.", f"{letters} **{phrase}**", "The next.")
    discord.has_intent = False
    async with serve(slack, telegram, discord, connected=2) as log:
        await slack.say_in_group("hello", mention=True)
        await slack.redeliver()
        await until(lambda: len(slack.acknowledged) == 3)
        assert (await slack.shown("One reply.")).reply_to == slack.last["ts"]
        await telegram.say("Go on at length.")
        await telegram.shown(phrase)
        await until(lambda: "Message Content Intent" in log())
    assert [post.text for post in telegram.posts] == [letters, phrase]
    async with serve(slack):
        await slack.redeliver()
        await slack.say_in_group("and now?", mention=True)
        await slack.shown("The next.")
    assert [post.text for post in slack.posts] == ["One reply.", "The next."]
    assert len(server.requests) == 3 and not slack.unacknowledged


def test_start_up_names_each_missing_setting(chimera, server):
    flags = ["--discord", "--telegram", "--slack", "--signal"]
    result = chimera("serve", *flags, env={"CHIMERA_WHATSAPP_PHONE_NUMBER_ID": "1"})
    assert result.exit_code == 3
    for name in (
        *("DISCORD_BOT_TOKEN", "TELEGRAM_BOT_TOKEN", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"),
        *("SIGNAL_API_URL", "SIGNAL_NUMBER", "WHATSAPP_ACCESS_TOKEN", "WHATSAPP_APP_SECRET"),
    ):
        assert f"CHIMERA_{name}: " in result.stderr
