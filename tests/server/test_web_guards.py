"""Who may call the gateway, what it refuses, and how it fills up and drains."""

import asyncio
import socket

import pytest

from chimera_server import _web
from chimera_server._limits import Rates
from chimera_server._web import Refusal
from server_kit import until

TOKEN = {"CHIMERA_SERVER_TOKEN": "a-long-random-token"}
BEARER = {"Authorization": "Bearer a-long-random-token"}
GUARDED = [
    ("POST", "/chat"),
    ("GET", "/v1/models"),
    ("GET", "/v1/models/chimera"),
    ("POST", "/v1/chat/completions"),
    ("POST", "/webhook/any"),
]


async def statuses(gateway, headers):
    asked = (gateway.http.request(*r, headers=headers, json={"text": "hi"}) for r in GUARDED)
    return {response.status_code for response in await asyncio.gather(*asked)}


async def test_a_web_page_or_a_proxy_cannot_drive_it(serve, model):
    gateway = await serve()
    for headers in (
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "evil.example", "Origin": "http://evil.example"},
        {"Host": "127.0.0.1.evil.example"},
        {"Host": "localhost.evil.example:8765"},
        {"X-Forwarded-For": "203.0.113.7"},
    ):
        assert await statuses(gateway, headers) == {403}, headers
        assert (await gateway.http.get("/health", headers=headers)).status_code == 403
    assert not model.requests
    for headers in ({"Origin": gateway.url}, {"Host": "localhost:8765"}, {"Host": "[::1]:8765"}):
        response = await gateway.http.post("/chat", json={"text": "hi"}, headers=headers)
        assert response.status_code == 200


async def test_a_token_is_needed_once_it_is_set(serve, model):
    gateway = await serve(env=TOKEN)
    for given in ("", "Bearer", "Bearer wrong", "Basic a-long-random-token", b"Bearer \xff"):
        assert await statuses(gateway, {"Authorization": given}) == {401}, given
    assert await statuses(gateway, {**BEARER, "Origin": "https://evil.example"}) == {403}
    assert not model.requests
    assert (await gateway.http.get("/health")).status_code == 200
    proxied = {**BEARER, "Host": "bot.example", "X-Forwarded-For": "203.0.113.7"}
    assert (await gateway.http.post("/chat", json={"text": "hi"}, headers=proxied)).is_success


async def test_a_listed_page_may_call_with_the_token(serve):
    gateway = await serve(env={**TOKEN, "CHIMERA_SERVER_ORIGINS": "https://chat.example/"})
    page = {"Origin": "https://chat.example"}
    asked = {**page, "Access-Control-Request-Method": "POST"}
    assert (await gateway.http.options("/chat", headers=asked)).is_success
    response = await gateway.http.post("/chat", json={"text": "hi"}, headers=page | BEARER)
    assert response.is_success and response.headers["access-control-allow-origin"] == page["Origin"]
    assert await statuses(gateway, page) == {401}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1"])
def test_it_will_not_listen_off_loopback_without_a_token(chimera, server, host, monkeypatch):
    monkeypatch.setattr(_web, "bind", lambda *_: pytest.fail("it tried to listen"))
    result = chimera("serve", "--host", host, "--port", 0)
    assert result.exit_code == 2 and "CHIMERA_SERVER_TOKEN" in result.stderr


def test_start_up_names_what_is_wrong(chimera, server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = chimera("serve", "--port", taken.getsockname()[1])
    assert result.exit_code == 2 and "in use" in result.stderr
    result = chimera("serve", "--port", 0, env={"CHIMERA_SERVER_ORIGINS": "https://a.example"})
    assert result.exit_code == 2 and "CHIMERA_SERVER_TOKEN" in result.stderr
    result = chimera("serve", "--slack", env={"CHIMERA_PLUGINS_DENY": "slack"})
    assert result.exit_code == 3 and "slack" in result.stderr
    assert chimera("serve", "--mcp", "--slack").exit_code == 2


async def test_a_bad_body_gets_a_4xx_that_names_the_cause(serve, model):
    gateway = await serve()
    for body, cause in {
        b"": "not valid JSON",
        b"text=hi": "not valid JSON",
        b"\xff\xfe\xfd": "not valid JSON",
        b"[" * 100_000: "not valid JSON",
        b'["hi"]': "one JSON object",
        b"{}": "text: Field required",
        b'{"text": 5}': "text: Input should be a valid string",
        b'{"text": "  "}': "text is empty",
        b'{"text": "hi", "chatid": "a"}': "Did you mean chat_id?",
        b'{"text": "hi", "chat_id": ""}': "chat_id",
        b'{"text": "hi", "chat_id": ["a"]}': "chat_id",
        b'{"text": "hi", "chat_id": "%s"}' % (b"a" * 151): "at most 150",
        b'{"text": "hi", "images": ["private.png"]}': "images",
        b'{"text": "%s"}' % (b"a" * 1_000_001): "1,000,000 characters",
    }.items():
        response = await gateway.http.post("/chat", content=body)
        assert response.status_code == 400 and cause in response.json()["error"], response.text
    assert not model.requests
    wrong = await gateway.http.get("/chat")
    assert (wrong.status_code, wrong.headers["allow"]) == (405, "POST")
    assert "/health" in (await gateway.http.get("/")).json()["error"]


async def test_a_large_body_is_refused_however_it_is_sent(serve):
    gateway = await serve(env={"CHIMERA_SERVER_MAX_BODY": "1000"})

    async def chunks():
        for _ in range(3):
            yield b" " * 500

    for content in (b" " * 1001, chunks()):
        response = await gateway.http.post("/chat", content=content)
        assert response.status_code == 413 and "1,000 bytes" in response.text


async def test_the_rate_limit_is_each_chats_own(serve):
    gateway = await serve(env={"CHIMERA_SERVER_RATE": "1"})
    await gateway.say("one")
    refused = await gateway.post("two")
    assert refused.status_code == 429 and 1 <= int(refused.headers["retry-after"]) <= 60
    assert await gateway.say("one", "b") == "echo: one"


def test_a_bucket_refills_and_quiet_keys_are_forgotten():
    now = [0.0]
    rates = Rates(2, lambda: now[0])
    rates.take("a")
    rates.take("a")
    with pytest.raises(Refusal) as refusal:
        rates.take("a")
    now[0] += int(refusal.value.headers["Retry-After"])
    rates.take("a")
    assert now == [30] and list(rates.recent()) == ["a"]
    now[0] += 301
    assert not rates.recent()


async def test_a_full_gateway_says_503_but_can_be_stopped(serve, model):
    gateway = await serve(env={"CHIMERA_SERVER_MAX_TURNS": "2"})
    turns = [asyncio.create_task(gateway.say("hold", chat)) for chat in "ab"]
    await until(lambda: model.held == 2)
    refused = await gateway.post("hi", "c")
    assert refused.status_code == 503 and int(refused.headers["retry-after"])
    assert await gateway.say("/stop", "a") == "Stopped."
    assert await gateway.say("hi", "c") == "echo: hi"
    model.release.set()
    assert await asyncio.gather(*turns) == ["Stopped.", "echo: hold"]


async def test_a_drain_finishes_what_runs_and_takes_no_more(serve, model):
    gateway = await serve(env={"CHIMERA_SERVER_DRAIN": "90"})
    turn = asyncio.create_task(gateway.say("hold"))
    await until(lambda: model.held)
    stopping = asyncio.create_task(gateway.stop())
    health = await gateway.http.get("/health")
    assert (health.status_code, health.json()["status"]) == (503, "draining")
    refused = await gateway.post("hi", "b")
    assert refused.status_code == 503 and "retry-after" in refused.headers
    model.release.set()
    assert await turn == "echo: hold"
    await stopping


async def test_a_turn_that_outlasts_the_drain_gets_a_503(serve, model):
    gateway = await serve()
    turn = asyncio.create_task(gateway.post("hold"))
    await until(lambda: model.held)
    await gateway.stop()
    assert (await turn).status_code == 503
