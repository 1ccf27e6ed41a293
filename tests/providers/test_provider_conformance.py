"""Both built-in providers, against the same server."""

import json

import pytest

from chimera.errors import ContextError, MissingError
from chimera.events import ReasoningDelta, TextDelta
from chimera.models import Message, Request, ToolSpec, Usage
from chimera.providers import ProviderError
from chimera.testing import Reply, call

READ = ToolSpec(
    "read_file", "Read.", {"type": "object", "properties": {"path": {"type": "string"}}}
)


@pytest.fixture(params=["openai-compatible", "litellm"])
def runtime(request, server, make_runtime):
    forced = str(request.param == "litellm")
    made = make_runtime(
        env={**server.env, "CHIMERA_FORCE_LITELLM": forced, "CHIMERA_MAX_RETRIES": "0"}
    )
    assert made._gateway.provider("openai/scripted").name == request.param
    return made


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def part(id, name, arguments, index=0):
    function = {"name": name, "arguments": arguments}
    return delta(tool_calls=[{"index": index, "id": id, "type": "function", "function": function}])


END = [delta("tool_calls"), "data: [DONE]"]


async def test_text_streams_in_pieces(runtime, server, events):
    server.add("Ünïcode and 中文 arrive in several pieces.")
    reply = await runtime.complete(Request.of("hi", system="be brief"), stream=True)
    shown = [event.text for event in events if isinstance(event, TextDelta)]
    assert len(shown) > 1
    assert "".join(shown) == reply.text == "Ünïcode and 中文 arrive in several pieces."
    sent = server.requests[0]
    assert sent.headers["authorization"] == "Bearer sk-scripted-0000"
    assert sent.body["model"] == "scripted"
    assert [m["role"] for m in sent.body["messages"]] == ["system", "user"]


async def test_parallel_calls_and_their_results_make_the_round_trip(runtime, server):
    calls = [call("read_file", path="a long name.txt"), call("read_file", path="b")]
    server.add(Reply(calls=calls), "done")
    first = await runtime.complete(Request.of("go", tools=[READ]))
    assert [(c.id, c.name, c.arguments) for c in first.message.tool_calls] == [
        (c.id, c.name, c.arguments) for c in calls
    ]
    results = [Message("tool", "text", tool_call_id=c.id) for c in calls]
    second = await runtime.complete(Request([Message("user", "go"), first.message, *results]))
    assert second.text == "done"
    assert server.requests[0].body["tools"][0]["function"]["name"] == "read_file"


async def test_a_call_that_is_sent_twice_is_one_call(runtime, server):
    """https://github.com/NousResearch/hermes-agent/issues/6841"""
    twice = [part("c1", "read_file", '{"path":"a"}')] * 2
    server.add(Reply(chunks=[*twice, *END]))
    (only,) = (await runtime.complete(Request.of("go", tools=[READ]))).message.tool_calls
    assert (only.name, json.loads(only.arguments)) == ("read_file", {"path": "a"})


async def test_a_new_id_at_index_zero_starts_a_new_call(runtime, server):
    parts = [part("c1", "read_file", '{"path":"a"}'), part("c2", "read_file", '{"path":"b"}')]
    server.add(Reply(chunks=[*parts, *END]))
    calls = (await runtime.complete(Request.of("go", tools=[READ]))).message.tool_calls
    assert [json.loads(c.arguments)["path"] for c in calls] == ["a", "b"]


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_reasoning_is_kept_apart_from_the_answer(runtime, server, events, field):
    server.add(Reply(chunks=[delta(**{field: "hmm"}), delta("stop", content="4"), "data: [DONE]"]))
    reply = await runtime.complete(Request.of("2+2"), stream=True)
    assert (reply.text, reply.message.reasoning) == ("4", "hmm")
    assert ReasoningDelta("hmm") in events


async def test_reasoning_content_goes_back_with_the_calls(runtime, server):
    server.add(Reply(reasoning="I should read it", calls=[call("read_file", path="a")]), "done")
    first = (await runtime.complete(Request.of("go", tools=[READ]))).message
    result = Message("tool", "text", tool_call_id=first.tool_calls[0].id)
    await runtime.complete(Request([Message("user", "go"), first, result], tools=[READ]))
    assert server.requests[1].body["messages"][1]["reasoning_content"] == "I should read it"


async def test_images_are_sent_as_parts(runtime, server):
    server.add("a dot")
    url = "data:image/png;base64,iVBORw0KGgo="
    await runtime.complete(Request([Message("user", "what?", images=(url,))]))
    text, image = server.requests[0].body["messages"][0]["content"]
    assert (text["text"], image["image_url"]["url"]) == ("what?", url)


async def test_cached_tokens_are_charged_once(runtime, server):
    """https://github.com/Aider-AI/aider/issues/5516"""
    server.add(
        Reply("ok", usage=Usage(input_tokens=10_000, cached_tokens=9_000, output_tokens=100))
    )
    await runtime.complete(Request.of("hi"))
    (receipt,) = runtime.spending.receipts()
    assert receipt.usd == pytest.approx(0.0021)


async def test_usage_on_a_last_chunk_that_has_a_choice(runtime, server):
    """https://github.com/BerriAI/litellm/issues/36168"""
    usage = {
        "prompt_tokens": 16_111,
        "completion_tokens": 7,
        "total_tokens": 16_118,
        "prompt_tokens_details": {"cached_tokens": 15_872},
    }
    last = {"choices": [{"index": 0, "delta": {}}], "usage": usage}
    server.add(Reply(chunks=[delta(content="ok"), delta("stop"), last, "data: [DONE]"]))
    await runtime.complete(Request.of("hi"))
    (receipt,) = runtime.spending.receipts()
    assert (receipt.input_tokens, receipt.cached_tokens, receipt.output_tokens) == (
        16_111,
        15_872,
        7,
    )


async def test_a_cut_reply_says_so(runtime, server):
    server.add(Reply("half", finish="length"))
    reply = await runtime.complete(Request.of("hi", max_tokens=5))
    assert "length limit" in reply.shortfall


async def test_logprobs(runtime, server):
    server.add(Reply("yes", logprobs=[{"yes": -0.1, "no": -2.4}]))
    reply = await runtime.complete(Request.of("hi", top_logprobs=2))
    assert list(reply.logprobs) == [{"yes": -0.1, "no": -2.4}]


@pytest.mark.parametrize(
    ("status", "kind"),
    [(401, "key"), (402, "key"), (429, "rate_limit"), (500, "transient"), (400, "request")],
)
async def test_errors_are_classified(runtime, server, status, kind):
    server.add(Reply("the server's own words", status=status, headers={"Retry-After": "7"}))
    with pytest.raises(ProviderError, match="the server's own words") as caught:
        await runtime.complete(Request.of("hi"))
    assert caught.value.kind == kind
    assert len(server.requests) == 1
    if status == 429:
        assert caught.value.retry_after == 7


async def test_an_unknown_model_and_an_overflow_have_their_own_errors(runtime, server):
    server.add(Reply("no such model", status=404))
    server.add(Reply("This model's maximum context length is 8192 tokens", status=400))
    with pytest.raises(MissingError):
        await runtime.complete(Request.of("hi"))
    with pytest.raises(ContextError):
        await runtime.complete(Request.of("hi"))


async def test_an_error_inside_a_200_stream(runtime, server):
    broken = {"error": {"code": 502, "message": "upstream went away"}, "choices": []}
    server.add(Reply(chunks=[": keep-alive", delta(content="par"), broken]))
    with pytest.raises(ProviderError, match="upstream went away"):
        await runtime.complete(Request.of("hi"))


async def test_a_stream_that_just_stops_is_no_answer(runtime, server):
    server.add(Reply(chunks=[delta(content="half an ans")]))
    with pytest.raises(ProviderError):
        await runtime.complete(Request.of("hi"))


async def test_silence_times_out(server, make_runtime, runtime):
    impatient = make_runtime(env={**runtime.settings.environ, "CHIMERA_TIMEOUT": "0.2"})
    server.add(Reply("late", delay=60))
    with pytest.raises(ProviderError) as caught:
        await impatient.complete(Request.of("hi"))
    assert caught.value.kind == "transient"
