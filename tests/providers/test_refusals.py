"""A refused parameter is changed once and remembered, and an error names its cause."""

import json

import pytest

from chimera.models import Message, Request, ToolCall, ToolSpec
from chimera.providers import ProviderError
from chimera.testing import Reply
from chimera_providers import _errors

MODEL = "hosted_vllm/m"
DEEP = {"type": "object", "properties": {"deep": {"type": "integer", "minimum": 3}}}
TOOLS = [ToolSpec("fine", "", {"properties": {"n": {"maximum": 9}}}), ToolSpec("odd", "", DEEP)]
THOUGHT = {"model": MODEL, "fields": {"reasoning_content": ""}}
REQUEST = Request(
    [
        Message("system", "Be brief."),
        Message("user", "hi", images=("data:image/png;base64,AA==",)),
        Message(
            "assistant", reasoning="Hm.", tool_calls=(ToolCall("c1", "fine", "{}"),), extra=THOUGHT
        ),
        Message("tool", "text", tool_call_id="c1"),
    ],
    tools=TOOLS,
    max_tokens=8192,
    temperature=0.5,
    effort="max",
    schema=DEEP["properties"]["deep"] | {"minimum": 4},
)


def refusing(needle, words, status=400):
    def answer(request):
        return Reply(words, status=status) if needle in json.dumps(request.body) else "ok"

    return answer


@pytest.mark.parametrize(
    ("needle", "words", "instead"),
    [
        ('"max_tokens"', "Use 'max_completion_tokens' instead.", '"max_completion_tokens": 8192'),
        ("8192", "max_tokens is too large: 8192. It supports at most 4096.", '"max_tokens": 4096'),
        ("temperature", "Unsupported value: 'temperature' does not support 0.5", ""),
        ("stream_options", "Extra inputs are not permitted: stream_options", ""),
        ('"max"', "`reasoning_effort` must be one of `low` or `medium`", '"medium"'),
        ("reasoning_effort", "Model m does not support parameter reasoningEffort.", ""),
        ("chat_template_kwargs", "Unrecognized argument: chat_template_kwargs", '"max"'),
        ("reasoning_content", "property 'messages.1.reasoning_content' is unsupported", ""),
        ("response_format", "response_format is not available", "fits this schema"),
        ('"c1"', "Tool call id was c1 but must be a-z, A-Z, 0-9, with a length of 9.", ""),
        ('"minimum": 3', "Invalid schema for function 'odd': no minimum", '"maximum": 9'),
        ('"max_tokens"', "Unsupported parameter: 'max_tokens'", '"max_completion_tokens": 8192'),
        ("8192", "`max_tokens` must be at most `4096`, less than the `context_window`", "4096"),
        ('"stream"', "Your organization must be verified to stream this model.", ""),
        ('"system"', "'messages[0].role' does not support 'system' with this model.", "Be brief."),
        ("messages", "Tools are not supported here. Use /v1/responses.", "function_call_output"),
    ],
)
async def test_a_refused_parameter_costs_one_request_once(reach, server, needle, words, instead):
    server.otherwise = refusing(needle, words)
    for _ in range(2):  # The second runtime is a later command.
        assert (await reach(MODEL).complete(REQUEST)).text == "ok"
    assert len(server.requests) == 3
    assert instead in json.dumps(server.requests[-1].body)


async def test_a_lesson_is_for_one_model(reach, server):
    server.otherwise = refusing("temperature", "temperature is not supported")
    await reach(MODEL).complete(REQUEST)
    server.otherwise = "ok"
    await reach("hosted_vllm/another").complete(REQUEST)
    assert server.requests[-1].body["temperature"] == 0.5


async def test_a_change_that_does_not_help_is_tried_once_and_forgotten(reach, server):
    server.otherwise = Reply("Bad request: temperature, stream_options, anything", status=400)
    with pytest.raises(ProviderError, match="Bad request"):
        await reach(MODEL).complete(REQUEST)
    assert len(server.requests) == 2
    server.otherwise = "ok"
    await reach(MODEL).complete(REQUEST)
    assert server.requests[-1].body == server.requests[0].body


async def test_the_length_limit_is_never_given_up(reach, server):
    server.otherwise = refusing("_tokens", "max_tokens and max_completion_tokens are unknown")
    with pytest.raises(ProviderError):
        await reach(MODEL).complete(REQUEST)


async def test_a_gateway_that_knows_less_of_responses_gets_less(reach, server):
    server.otherwise = refusing("prompt_cache_key", "Unknown parameter: 'prompt_cache_key'.")
    assert (await reach("openai/gpt-6-luna").complete(Request.of("hi", tools=TOOLS))).text == "ok"


async def test_a_schema_that_is_refused_even_plain_is_put_into_words(reach, server):
    server.otherwise = refusing('"deep": {', "Invalid schema for function 'odd': 'temperature'")
    assert (await reach(MODEL).complete(REQUEST)).text == "ok"
    fine, odd = (tool["function"] for tool in server.requests[-1].body["tools"])
    assert fine["parameters"]["properties"] and '"minimum":3' in odd["description"]
    assert server.requests[-1].body["temperature"] == 0.5


async def test_claude_is_told_of_an_argument_whose_name_it_refuses(reach, server):
    server.add("ok")
    tools = [ToolSpec("list", "", {"properties": {"page[size]": {"type": "integer"}}})]
    await reach("anthropic/claude-haiku-5-5").complete(Request.of("hi", tools=tools))
    (sent,) = server.requests[0].body["tools"]
    assert "page[size]" in sent["description"]


@pytest.mark.parametrize("model", ["openai/m", "openai/gpt-6-luna", "anthropic/claude-haiku-5-5"])
async def test_a_call_that_a_model_garbled_does_not_break_the_thread(reach, server, model):
    server.add("ok")
    made_up = Message(
        "assistant", tool_calls=(ToolCall("c1", "functions.fine tool", '{"n": NaN}'),)
    )
    request = Request([Message("user", "hi"), made_up], tools=TOOLS)
    assert (await reach(model).complete(request)).text == "ok"
    sent = json.dumps(server.requests[0].body)
    assert '"functions_fine_tool"' in sent and "NaN" not in sent


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (500, "image input is not supported"),
        (404, "No endpoints found that support image input"),
        (400, "messages.0.content.1: image exceeds 5 MB maximum"),
    ],
)
async def test_a_picture_is_left_out_for_a_model_that_cannot_see(reach, server, status, words):
    server.otherwise = refusing("image_url", words, status)
    await reach(MODEL).complete(REQUEST)
    assert "cannot see images" in server.requests[-1].text


async def test_reasoning_that_cannot_be_turned_off_can_still_be_raised(reach, server):
    server.otherwise = refusing(
        '"enabled": false', "Reasoning is mandatory and cannot be disabled."
    )
    runtime = reach("openrouter/a/b")
    await runtime.complete(Request.of("hi", thinking=False))
    await runtime.complete(Request.of("hi", effort="high"))
    assert [r.body.get("reasoning") for r in server.requests[1:]] == [None, {"effort": "high"}]


async def test_a_gateway_without_responses_gets_chat(reach, server):
    server.add(Reply("no such route", status=404), "ok")
    assert (await reach("openai/gpt-6-luna").complete(Request.of("hi"))).text == "ok"
    assert server.requests[1].path == "/v1/chat/completions"


async def test_without_the_beta_a_stale_thought_is_left_out(reach, server):
    server.add(Reply("block_binding: Extra inputs are not permitted", status=400))
    server.add(Reply("one", reasoning="Hm."), "two")
    runtime = reach("anthropic/claude-haiku-5-5")
    first = await runtime.complete(Request.of("hi"))
    changed = [Message("user", "changed"), first.message, Message("user", "more")]
    assert (await runtime.complete(Request(changed))).text == "two"
    assert "anthropic-beta" not in server.requests[-1].headers and len(server.refusals) == 1


@pytest.mark.parametrize("content", ["{", "[]", '{"version": 1, "changes": {"protocol": "x"}}'])
async def test_a_damaged_lesson_is_ignored(reach, server, content):
    server.otherwise = refusing("temperature", "temperature is not supported")
    runtime = reach(MODEL)
    await runtime.complete(REQUEST)
    (lesson,) = (runtime.home / "cache/dialects").iterdir()
    lesson.write_text(content)
    assert (await reach(MODEL).complete(REQUEST)).text == "ok"


def said(message, **more):
    return {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    ("status", "body", "kind", "wait"),
    [
        (
            400,
            said("This model's maximum prompt length is 131072 but it has more"),
            "context",
            None,
        ),
        (400, said("Your request exceeded model token limit: 262144"), "context", None),
        (400, said("Input tokens exceed the configured limit of 272000 tokens."), "context", None),
        (400, said("Input length 9 exceeds the maximum allowed input length"), "context", None),
        (400, said("The prompt (length 9) is longer than the model length"), "context", None),
        (400, said("Invalid 'input[3].call_id': string too long."), "request", None),
        (500, said("Context size has been exceeded."), "context", None),
        (429, said("Request too large for m on tokens per min (TPM)"), "context", None),
        (429, said("Please retry after 7 seconds."), "rate_limit", 7),
        (429, said("Try again in 1 minute 5 seconds."), "rate_limit", 65),
        (400, said("API key not valid. Please pass a valid API key."), "key", None),
        (400, said("Failed to call a function.", code="tool_use_failed"), "transient", None),
        (429, said("Quota exceeded.", details=[{"retryDelay": "15s"}]), "rate_limit", 15),
        (429, said("Rate limit reached. Please try again in 1m2.5s."), "rate_limit", 62.5),
        (429, said("Rate limit reached. Please try again in 250ms."), "rate_limit", 0.25),
        (429, said("Check your plan.", code="insufficient_quota"), "key", None),
    ],
)
def test_each_providers_words_are_understood(status, body, kind, wait):
    error = _errors.failure(status, body)
    assert (error.kind, error.retry_after) == (kind, wait)


def test_a_wait_in_milliseconds_is_the_more_exact():
    headers = {"retry-after": "2", "retry-after-ms": "1500"}
    assert _errors.failure(429, said("Slow down."), headers).retry_after == 1.5


def test_a_routers_error_names_the_cause_behind_it():
    body = said("Provider returned error", metadata={"raw": json.dumps(said("prompt is too long"))})
    error = _errors.failure(400, body)
    assert (error.kind, str(error).endswith("prompt is too long")) == ("context", True)
