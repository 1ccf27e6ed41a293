"""Registration, search and media, against stand-ins that answer as the services' docs say."""

import base64
import json
import time

import pytest

from chimera import prices
from chimera.executor import Executor
from chimera.testing._protocols.chat import request_type
from chimera.testing._protocols.rules import conform
from chimera.tools.base import Tool
from chimera_tools_builtin._optional import media
from chimera_tools_builtin._optional.media import _SPEECH_MODEL

PNG = b"\x89PNG\r\n\x1a\n picture"
MAIL = {"CHIMERA_EMAIL_USER": "me@example.org", "CHIMERA_EMAIL_PASSWORD": "p"}
NEEDS = {
    "web_search": {"TAVILY_API_KEY": "k"},
    "x_search": {"X_BEARER_TOKEN": "k"},
    "generate_image": {"OPENAI_API_KEY": "k"},
    "text_to_speech": {"CHIMERA_SPEECH_MODEL": "a/b"},
    "spotify_search": {"SPOTIFY_CLIENT_ID": "i", "SPOTIFY_CLIENT_SECRET": "s"},
    "read_email": {"CHIMERA_IMAP_HOST": "mail.test", **MAIL},
    "send_email": {"CHIMERA_SMTP_HOST": "mail.test", **MAIL},
}


@pytest.mark.parametrize("name", NEEDS)
async def test_a_tool_is_there_only_with_what_it_needs(make_runtime, name):
    assert name not in make_runtime().all(Tool)
    assert make_runtime(env=NEEDS[name]).one(Tool, name).effects is not None


def test_features_says_what_each_needs(chimera):
    env = {"X_BEARER_TOKEN": "k", "CHIMERA_BROWSER_PATH": "absent"}
    found = json.loads(chimera("features", "--json", env=env).stdout)["optional"]
    found = {finding["subject"]: finding for finding in found}
    assert found["x_search"]["state"] == found["read_document"]["state"] == "available"
    for name in NEEDS.keys() - {"x_search"}:
        assert next(iter(NEEDS[name])) in found[name]["remedy"]
    assert "CHIMERA_BROWSER_PATH" in found["browser"]["remedy"]
    assert found["mcp"]["state"] == found["openapi"]["state"] == "absent"


async def test_a_key_for_the_owners_own_server_brings_no_media_tool(make_runtime, server):
    assert not {"generate_image", "text_to_speech"} & make_runtime().all(Tool).keys()


@pytest.mark.parametrize("default", [media.image_model, media.speech_model])
def test_a_default_media_model_is_listed_and_has_no_end_date(make_runtime, default):
    listed = prices.entry(default(make_runtime(env={"OPENAI_API_KEY": "k"})))
    assert listed["litellm_provider"] == "openai" and "deprecation_date" not in listed


@pytest.fixture
def keys(web):
    addresses = dict.fromkeys(("CHIMERA_TAVILY_BASE_URL", "CHIMERA_X_BASE_URL"), web.url)
    return addresses | {"TAVILY_API_KEY": "tvly-1234567890", "X_BEARER_TOKEN": "x-1234567890"}


async def test_web_search(make_runtime, web, keys):
    result = {"title": "Kettles", "url": "https://example.org/k", "content": "They boil."}
    web.routes["POST /search"] = {"results": [result]}
    executor = await Executor.create(make_runtime(env=keys))
    done = await executor.call(
        "web_search", {"query": "kettle", "max_results": 99, "within": "day"}
    )
    assert done.output.startswith("<<external-data>>\nKettles\nhttps://example.org/k\nThey boil.")
    assert web.seen[0].json == {"query": "kettle", "max_results": 20, "time_range": "day"}
    assert web.seen[0].headers["Authorization"] == "Bearer tvly-1234567890"


def test_x_search(call, web, keys):
    long = {"id": "1", "author_id": "5", "text": "Cut…", "note_tweet": {"text": "Tea &amp; cake"}}
    web.routes["GET /2/tweets/search/recent"] = {
        "data": [long, {"id": "2", "text": "Second"}, {"id": "3", "text": "Third"}],
        "includes": {"users": [{"id": "5", "username": "ann"}]},
    }
    assert call("x_search", env=keys, query="tea lang:en", max_results=2) == (
        "@ann https://x.com/ann/status/1\nTea & cake\n\nhttps://x.com/i/status/2\nSecond"
    )
    assert (web.seen[0].query["query"], web.seen[0].query["max_results"]) == ("tea lang:en", "10")
    assert web.seen[0].headers["Authorization"] == "Bearer x-1234567890"


@pytest.mark.parametrize(
    ("tool", "reply", "said"),
    [
        ("x_search", {"meta": {"result_count": 0}}, "No results."),
        ("web_search", (401, {"detail": {"error": "Bad key."}}), "Bad key. Check TAVILY_API_KEY."),
        ("web_search", (432, {"detail": {"error": "Over the plan"}}), "HTTP 432: Over the plan."),
        ("web_search", "<html>", "not a JSON object"),
        (
            "x_search",
            (400, {"errors": [{"message": "Bad query"}], "detail": "Invalid"}),
            "Bad query",
        ),
        (
            "x_search",
            lambda _: (429, {}, {"x-rate-limit-reset": int(time.time()) + 650}),
            "again in 6",
        ),
    ],
)
def test_a_services_refusal_is_explained(call, web, keys, tool, reply, said):
    web.routes["*"] = reply
    assert said in call(tool, env=keys, query="a")


@pytest.fixture
def studio(make_runtime, web):
    """An executor whose image and speech models are at the stand-in."""

    async def make(image="openai/gpt-image-2.6-flare", speech="openai/tts-1", **given):
        env = {"OPENAI_API_KEY": "sk-1234567890", "OPENAI_API_BASE": f"{web.url}/v1"}
        env |= {"CHIMERA_IMAGE_MODEL": image, "CHIMERA_SPEECH_MODEL": speech}
        runtime = make_runtime(env=env, **given)
        return runtime, await Executor.create(runtime)

    return make


async def test_a_picture_is_saved_and_receipted(studio, web, workspace):
    details = {"image_tokens": 0, "text_tokens": 10}
    usage = {"input_tokens": 10, "output_tokens": 1000, "total_tokens": 1010}
    web.routes["POST /v1/images/generations"] = {
        "created": 1,
        "data": [{"b64_json": base64.b64encode(PNG).decode()}],
        "usage": usage | {"input_tokens_details": details},
    }
    runtime, executor = await studio()
    given = {"prompt": "a kettle", "path": "art/k.png", "size": "1024x1024"}
    assert "art/k.png" in (await executor.call("generate_image", given)).changed
    assert (workspace / "art/k.png").read_bytes() == PNG
    assert (web.seen[0].json["prompt"], web.seen[0].json["size"]) == ("a kettle", "1024x1024")
    (receipt,) = runtime.spending.receipts()
    assert (receipt.stage, receipt.estimated, receipt.output_tokens) == ("image", False, 1000)
    assert runtime.budget.total.usd == receipt.usd > 0


async def test_a_picture_given_by_address_is_fetched_without_the_key(studio, web, workspace):
    web.routes["POST /v1/images/generations"] = {"created": 1, "data": [{"url": f"{web.url}/k"}]}
    web.routes["GET /k"] = PNG
    _, executor = await studio("openai/my-own")
    done = await executor.call("generate_image", {"prompt": "a", "path": "k.jpg"})
    assert done.output.endswith("It is in PNG format.")
    assert (workspace / "k.jpg").read_bytes() == PNG
    assert "Authorization" not in web.seen[1].headers


async def test_speech(studio, web, workspace):
    web.routes["POST /v1/audio/speech"] = b"RIFF sound"
    runtime, executor = await studio()
    assert (await executor.call("text_to_speech", {"text": "Hello", "path": "a.wav"})).ok
    assert (workspace / "a.wav").read_bytes() == b"RIFF sound"
    asked = {"model": "tts-1", "input": "Hello", "voice": "alloy", "response_format": "wav"}
    assert web.seen[0].json == asked
    assert [receipt.stage for receipt in runtime.spending.receipts()] == ["speech"]


@pytest.mark.parametrize("finish", ["stop", "length"])
async def test_the_default_speech_model_reads_aloud_in_a_chat(studio, web, workspace, finish):
    audio = {"id": "a", "expires_at": 1, "transcript": "Hello", "data": "UklGRg=="}
    choice = {"finish_reason": finish, "message": {"role": "assistant", "audio": audio}}
    usage = {"prompt_tokens": 30, "completion_tokens": 20, "total_tokens": 50}
    web.routes["POST /v1/chat/completions"] = {"choices": [choice], "usage": usage}
    runtime, executor = await studio(speech=_SPEECH_MODEL, max_usd=0.01)
    done = await executor.call("text_to_speech", {"text": "Hello", "path": "a.wav"})
    asked = web.seen[0].json
    conform(asked, request_type())
    assert asked["audio"] == {"voice": "alloy", "format": "wav"}
    assert asked["max_completion_tokens"] * 64e-6 < 0.01
    assert runtime.budget.spent >= 30 * 2.5e-6 + 19.9 * 64e-6
    if finish == "stop":
        assert (workspace / "a.wav").read_bytes() == b"RIFF"
    else:
        assert "cut short" in done.reason
        assert not (workspace / "a.wav").exists()


@pytest.mark.parametrize(
    ("given", "path", "why"),
    [
        ({"max_usd": 0.01}, "k.png", "ceiling"),
        ({"max_usd": 9, "image": "openai/my-own"}, "k.png", "price of openai/my-own is unknown"),
        ({}, "../k.png", "outside the workspace"),
        ({}, "main.py", "ends in .png"),
    ],
)
async def test_nothing_is_bought_that_cannot_be_kept_or_paid(studio, web, given, path, why):
    _, executor = await studio(**given)
    assert why in (await executor.call("generate_image", {"prompt": "a", "path": path})).output
    assert web.seen == []


async def test_a_failure_is_not_retried_or_charged(studio, web, workspace):
    web.routes["*"] = 500, {"error": {"message": "The easel fell"}}
    runtime, executor = await studio()
    done = await executor.call("generate_image", {"prompt": "a", "path": "k.png"})
    assert "The easel fell" in done.reason
    assert len(web.seen) == 1
    assert [(r.outcome, r.usd) for r in runtime.spending.receipts()] == [("failed", None)]
    assert not (workspace / "k.png").exists()
