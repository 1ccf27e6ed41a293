"""The strict stand-ins, as the official SDKs see them."""

import json

import httpx
import pytest

from chimera.testing import Reply, StrictServer, call

REPLY = Reply("Reading it now.", reasoning="It is in a.txt.", calls=[call("read", path="a.txt")])
HI = [{"role": "user", "content": "hi"}]


@pytest.fixture
def strict():
    with StrictServer(otherwise=REPLY) as running:
        yield running


@pytest.fixture
def options(strict):
    return {"api_key": "k", "max_retries": 0, "_strict_response_validation": True}


def test_openai_reads_a_chat(strict, options):
    import openai

    chat = openai.OpenAI(base_url=strict.url, **options).chat.completions
    with chat.stream(model="m", messages=HI) as stream:
        streamed = stream.get_final_completion()
    for reply in (streamed, chat.create(model="m", messages=HI)):
        message = reply.choices[0].message
        assert message.content == REPLY.text
        assert message.tool_calls[0].function.arguments == REPLY.calls[0].arguments


def test_openai_reads_a_response_and_may_send_it_back(strict, options):
    import openai

    responses = openai.OpenAI(base_url=strict.url, **options).responses
    with responses.stream(model="gpt-6-luna", input=HI) as stream:
        assert stream.get_final_response().output_text == REPLY.text
    thought, _, made = output = responses.create(model="gpt-6-luna", input=HI).output
    assert (thought.summary[0].text, made.name) == (REPLY.reasoning, "read")
    result = {"type": "function_call_output", "call_id": made.call_id, "output": "text"}
    assert responses.create(model="gpt-6-luna", input=[*HI, *output, result]).usage.input_tokens


def test_anthropic_reads_a_message_and_may_send_it_back_only_unchanged(strict, options):
    import anthropic

    messages = anthropic.Anthropic(base_url=strict.url.removesuffix("/v1"), **options).messages
    asked = {"model": "claude-haiku-5-5", "max_tokens": 99}
    with messages.stream(**asked, messages=HI) as stream:
        thought, text, made = stream.get_final_message().content
    assert (thought.thinking, text.text) == (REPLY.reasoning, REPLY.text)
    assert made.input == {"path": "a.txt"}
    said = {"role": "assistant", "content": messages.create(**asked, messages=HI).content}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": made.id}]}
    messages.create(**asked, messages=[*HI, said, result])
    with pytest.raises(anthropic.BadRequestError, match="different conversation"):
        messages.create(**asked, system="changed", messages=[*HI, said, result])


def function(**parameters):
    return [{"type": "function", "function": {"name": "t", "parameters": parameters}}]


LIST = {"type": "object", "properties": {"a": {"type": "array"}}}
THOUGHT = {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "another's"}
BMP = {"type": "image", "source": {"type": "base64", "media_type": "image/bmp", "data": ""}}


@pytest.mark.parametrize(
    ("path", "fields", "why"),
    [
        ("chat/completions", {"colour": 1}, "Unknown parameter: 'colour'"),
        ("chat/completions", {"messages": [{"role": "user"}]}, "'messages.0.content'"),
        ("chat/completions", {"temperature": "hot"}, "Invalid value for 'temperature'"),
        ("chat/completions", {"tools": function(anyOf=[])}, "top level"),
        ("chat/completions", {"tools": function(**LIST)}, "missing items"),
        ("chat/completions", {"model": "gpt-6-luna", "max_tokens": 9}, "max_completion_tokens"),
        ("responses", {"input": [THOUGHT, *HI]}, "could not be verified"),
        ("responses", {"input": HI, "max_tokens": 99}, "Unknown parameter"),
        ("messages", {}, "'max_tokens'"),
        (
            "messages",
            {"max_tokens": 9, "messages": [{"role": "user", "content": " "}]},
            "whitespace",
        ),
        ("messages", {"max_tokens": 9, "messages": [{"role": "user", "content": [BMP]}]}, "media_"),
    ],
)
def test_what_the_real_service_refuses_never_reaches_the_script(strict, path, fields, why):
    body = {"model": "m"} | ({} if path == "responses" else {"messages": HI}) | fields
    headers = {"anthropic-version": "2023-06-01"}
    answer = httpx.post(
        f"{strict.url}/{path}", content=json.dumps(body), headers=headers, verify=False
    )
    assert (answer.status_code, strict.requests) == (400, [])
    assert why in answer.json()["error"]["message"]
