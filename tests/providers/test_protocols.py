"""What the three native protocols have in common, and what each has of its own."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chimera.errors import ContextError
from chimera.events import ReasoningDelta, TextDelta
from chimera.models import Message, Reasoning, Request, Text, ToolCall, ToolSpec, Usage
from chimera.providers import ProviderError
from chimera.testing import Received, Reply, call
from chimera.testing._protocols import chat, messages, responses
from chimera_providers import _chat, _messages, _responses
from chimera_providers._dialect import known_dialect

GPT, CLAUDE, OLD_CLAUDE = "openai/gpt-6-luna", "anthropic/claude-haiku-5-5", "claude-haiku-4-5"
READ = ToolSpec("read", "Read.", {"type": "object", "properties": {"path": {"type": "string"}}})
PNG = "data:image/png;base64,iVBORw0KGgo="
ASK = [Message("system", "Be brief."), Message("user", "go")]

every_protocol = pytest.mark.parametrize("model", ["openai/other", GPT, CLAUDE])


@pytest.fixture(autouse=True)
def _nothing_is_refused(server):
    yield
    assert server.refusals == []


def results(reply, **more):
    return [Message("tool", "text", tool_call_id=c.id, **more) for c in reply.message.tool_calls]


@every_protocol
async def test_text_and_reasoning_stream_apart(reach, server, events, model):
    server.add(Reply("Ünïcode and 中文 arrive in pieces.", reasoning="Let me think about it."))
    reply = await reach(model).complete(Request(ASK, temperature=0.2), stream=True)
    shown = [event.text for event in events if isinstance(event, TextDelta)]
    thought = "".join(event.text for event in events if isinstance(event, ReasoningDelta))
    assert len(shown) > 1 and "".join(shown) == reply.text == "Ünïcode and 中文 arrive in pieces."
    assert thought == reply.message.reasoning == "Let me think about it."


@every_protocol
async def test_parallel_calls_go_back_with_reasoning_and_pictures(reach, server, model):
    calls = [call("read", path="a long name.txt"), call("read", path="b")]
    server.add(Reply("Both.", reasoning="I need both.", calls=calls), "done")
    runtime = reach(model)
    first = await runtime.complete(Request(ASK, tools=[READ]))
    assert list(first.message.tool_calls) == calls
    stored = Message.from_dict(json.loads(json.dumps(first.message.to_dict())))
    await runtime.complete(Request([*ASK, stored, *results(first, images=(PNG,))], tools=[READ]))
    sent = json.dumps(server.requests[1].body)
    assert "I need both." in sent and sent.count("iVBORw0KGgo=") == 2


@every_protocol
async def test_cached_input_is_part_of_the_input(reach, server, model):
    usage = Usage(input_tokens=1000, cached_tokens=900, output_tokens=7)
    server.add(Reply("half", usage=usage, finish="length"))
    reply = await reach(model).complete(Request(ASK, max_tokens=7))
    assert (reply.usage, reply.finish, reply.text) == (usage, "length", "half")


@every_protocol
async def test_structured_output(reach, server, model):
    server.add('{"n": 4}')
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    await reach(model).complete(Request(ASK, schema=schema))
    assert json.dumps(schema | {"additionalProperties": False}) in json.dumps(
        server.requests[0].body
    )


async def test_log_probabilities_by_responses(reach, server):
    server.add(Reply("yes", logprobs=[{"yes": -0.1, "no": -2.4}]))
    reply = await reach(GPT).complete(Request(ASK, top_logprobs=2, thinking=False))
    assert list(reply.logprobs) == [{"yes": -0.1, "no": -2.4}]


@pytest.mark.parametrize(
    ("model", "setting", "path"),
    [
        ("openai/gpt-5.5", "auto", "/v1/chat/completions"),
        ("openai/gpt-5.6-luna", "auto", "/v1/responses"),
        ("openai/gpt-7.1-unheard-of", "auto", "/v1/responses"),
        ("openai/gpt-oss-20b", "auto", "/v1/chat/completions"),
        ("openai/other", "responses", "/v1/responses"),
        (GPT, "chat", "/v1/chat/completions"),
    ],
)
async def test_the_protocol_at_the_users_own_address(reach, server, model, setting, path):
    server.add("ok")
    await reach(model, CHIMERA_OPENAI_PROTOCOL=setting).complete(Request(ASK, max_tokens=99))
    assert server.requests[0].path == path


def test_openai_itself_is_called_by_responses_where_the_model_has_it():
    models = ("openai/gpt-5.5", "openai/gpt-5-search-api")
    assert [known_dialect(model, None).protocol for model in models] == ["responses", "chat"]


@pytest.mark.parametrize(
    ("model", "effort", "sent"),
    [
        (GPT, "max", '"effort": "max"'),
        (GPT, "minimal", '"effort": "low"'),
        (GPT, "none", '"reasoning": {"effort": "none"}'),
        (CLAUDE, "high", '"output_config": {"effort": "high"}'),
        (CLAUDE, "none", '"thinking": {"type": "disabled"}'),
        ("anthropic/claude-opus-5-5", "none", '"output_config": {"effort": "low"}'),
        (OLD_CLAUDE, "low", '"thinking": {"type": "enabled", "budget_tokens": 2048}'),
        ("openrouter/a/b", "high", '"reasoning": {"effort": "high"}'),
        ("openrouter/a/b", "none", '"reasoning": {"enabled": false}'),
        ("hosted_vllm/qwen", "none", '"enable_thinking": false'),
        ("hosted_vllm/gpt-oss-20b", "max", '"reasoning_effort": "high"'),
        ("groq/openai/gpt-oss-120b", "none", '"reasoning_effort": "low"'),
    ],
)
async def test_effort_in_each_providers_terms(reach, server, model, effort, sent):
    server.add("ok")
    await reach(model, CHIMERA_EFFORT=effort).complete(Request(ASK))
    assert sent in json.dumps(server.requests[0].body)


async def test_anthropic_caches_the_system_prompt_and_the_conversation(reach, server):
    server.add("ok")
    await reach(CLAUDE).complete(Request(ASK, tools=[READ]))
    sent = server.requests[0]
    assert sent.headers["x-api-key"] == "sk-scripted-0000" and "authorization" not in sent.headers
    assert "cache_control" in sent.body["system"][-1]
    assert "cache_control" in sent.body["messages"][-1]["content"][-1]


@pytest.mark.parametrize("thinking", [None, False])
async def test_a_signed_thought_outlives_a_changed_prompt(reach, server, thinking):
    server.add(Reply("one", reasoning="Hm."), "two")
    runtime = reach(CLAUDE)
    first = await runtime.complete(Request(ASK))
    changed = [Message("system", "Use tabs."), ASK[1], first.message, Message("user", "more")]
    assert (await runtime.complete(Request(changed, tools=[READ], thinking=thinking))).text == "two"


def stream_error(model, name, message):
    if model == CLAUDE:
        return Reply(chunks=[{"type": "error", "error": {"type": name, "message": message}}])
    failed = {"status": "failed", "error": {"code": name, "message": message}}
    return Reply(chunks=[{"type": "response.failed", "response": failed}])


@pytest.mark.parametrize(
    ("model", "name", "kind"),
    [
        (CLAUDE, "overloaded_error", "transient"),
        (CLAUDE, "rate_limit_error", "rate_limit"),
        (GPT, "server_error", "transient"),
        (GPT, "invalid_prompt", "request"),
    ],
)
async def test_an_error_inside_a_stream(reach, server, model, name, kind):
    server.add(stream_error(model, name, "its own words"))
    with pytest.raises(ProviderError, match="its own words") as caught:
        await reach(model).complete(Request(ASK))
    assert caught.value.kind == kind


async def test_an_overflow_inside_a_stream(reach, server):
    server.add(stream_error(GPT, "context_length_exceeded", "Too much."))
    with pytest.raises(ContextError):
        await reach(GPT).complete(Request(ASK))


@pytest.mark.parametrize(("protocol", "stand_in"), [(_responses, responses), (_messages, messages)])
def test_a_stream_that_stops_early_is_no_answer(protocol, stand_in):
    reply = Reply("An answer.", reasoning="Hm.", calls=[call("read", path="a")])
    asked = Received("", {}, {"model": "m", "messages": []}, 0)
    events = [e for e in stand_in.events(reply, asked, "") if e["type"] != "message_stop"]
    reader = protocol.Reader("m")
    for event in events:
        with pytest.raises(ProviderError, match="ended before"):
            reader.completion()
        reader.add(event)
    unstreamed = protocol.Reader("m")
    unstreamed.add(stand_in.whole(reply, asked))
    assert reader.completion() == unstreamed.completion()


TEXTS = st.sampled_from(["", " \n", "words"])
IDS = st.sampled_from(["a", "call_0", "functions.read:0", "x" * 90])
IMAGES = st.sampled_from([(), (PNG,)])
CALLS = st.builds(ToolCall, IDS, st.just("read"), st.sampled_from(["{}", '{"path": ', ""]))
THOUGHTS = st.builds(Reasoning, TEXTS, extra=st.just({"signature": "s", "encrypted_content": "e"}))
MESSAGES = st.one_of(
    st.builds(Message, st.just("system"), TEXTS),
    st.builds(Message, st.just("user"), TEXTS, images=IMAGES),
    st.builds(Message, st.just("tool"), TEXTS, tool_call_id=IDS, images=IMAGES),
    st.lists(st.builds(Text, TEXTS) | CALLS | THOUGHTS, max_size=3).map(
        lambda parts: Message.of("assistant", parts, author="another/model")
    ),
)


@pytest.mark.parametrize(
    ("model", "protocol", "stand_in"),
    [
        (CLAUDE, _messages, messages),
        (GPT, _responses, responses),
        ("openai/other", _chat, chat),
        ("mistral/mistral-small-latest", _chat, chat),
        ("deepseek/deepseek-flash", _chat, chat),
    ],
)
@settings(max_examples=60)
@given(thread=st.lists(MESSAGES, max_size=6), tools=st.sampled_from([[], [READ]]))
def test_any_thread_goes_on_with_any_model(model, protocol, stand_in, thread, tools):
    request = Request([*thread, Message("user", "more")], model=model, tools=tools)
    before = [replace(message) for message in request.messages]
    provider, _, name = model.partition("/")
    dialect = known_dialect(model, None)
    body = json.loads(protocol.body(request, name, dialect))
    stand_in.check(Received("", protocol.headers("k", dialect), body, 0), provider)
    if stand_in is chat:
        chat.check_pairs(body["messages"])
    assert request.messages == before
