import contextlib
import json

from hypothesis import given
from hypothesis import strategies as st

from chimera.models import Message, Request, ToolCall, ToolSpec
from chimera.providers import ProviderError
from chimera_providers import _chat
from chimera_providers._assembly import Assembly
from chimera_providers._dialect import known_dialect

KEYS = st.sampled_from(
    [
        *("choices", "delta", "content", "tool_calls", "function", "name", "arguments", "id"),
        *("index", "usage", "prompt_tokens", "cost", "error", "finish_reason", "logprobs"),
        *("reasoning", "reasoning_details", "text", "signature"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)


def body(request):
    return _chat.body(request, "m", known_dialect(request.model, None))


def assemble(*deltas, model="m"):
    assembly = Assembly(model)
    for delta in deltas:
        assembly.add({"choices": [{"delta": delta}]})
    assembly.ended = True
    return assembly.completion().message


@given(st.lists(VALUES | st.builds(lambda d: {"choices": [{"delta": d}]}, VALUES), max_size=4))
def test_any_stream_gives_a_storable_reply_or_a_provider_error(chunks):
    assembly = Assembly("m")
    with contextlib.suppress(ProviderError):
        for chunk in chunks:
            assembly.add(chunk)
        assembly.ended = True
        message = assembly.completion().message
        assert (
            Message.from_dict(json.loads(json.dumps(message.to_dict()))).content == message.content
        )


@given(st.lists(st.dictionaries(st.text(max_size=4), VALUES, max_size=3), max_size=3), st.data())
def test_calls_survive_any_cutting_and_interleaving(all_arguments, data):
    texts = [json.dumps(arguments) for arguments in all_arguments]
    deltas = [
        {"tool_calls": [{"index": i, "id": f"c{i}", "function": {"name": "t"}}]}
        for i in range(len(texts))
    ]
    rest = dict(enumerate(texts))
    while rest:
        index, size = data.draw(st.sampled_from(sorted(rest))), data.draw(st.integers(1, 9))
        piece, rest[index] = rest[index][:size], rest[index][size:]
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        rest = {i: text for i, text in rest.items() if text}
    assert [call.arguments for call in assemble(*deltas).tool_calls] == texts


def test_opaque_fields_go_back_to_their_own_model_only():
    signed = {"index": 0, "id": "c", "function": {"name": "t"}, "extra_content": {"sig": "s"}}
    message = assemble(
        {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "one "}]},
        {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "two"}]},
        {"reasoning_details": [{"type": "reasoning.encrypted", "data": "xyz"}]},
        {"tool_calls": [signed]},
    )
    own, _ = json.loads(body(Request([message], model="m")))["messages"]
    assert [block.get("text") for block in own["reasoning_details"]] == ["one two", None]
    assert own["tool_calls"][0]["extra_content"] == {"sig": "s"}
    other, _ = json.loads(body(Request([message], model="another")))["messages"]
    assert "reasoning_details" not in other
    assert "extra_content" not in other["tool_calls"][0]


def test_an_emoji_split_between_chunks_is_joined():
    assert assemble({"content": "\ud83d"}, {"content": "\ude00"}).content == "😀"


def test_malformed_arguments_are_not_replayed():
    message = Message("assistant", tool_calls=(ToolCall("c", "t", '{"path": '),))
    sent, _ = json.loads(body(Request([message])))["messages"]
    assert sent["tool_calls"][0]["function"]["arguments"] == "{}"


def test_cache_markers_go_only_to_models_that_need_them():
    def marked(model):
        request = Request.of("hi", system="s", model=model, tools=[ToolSpec("t", "", {})])
        return body(request).count(b"cache_control")

    assert (marked("openrouter/anthropic/claude-haiku-4-5"), marked("openai/gpt-6-luna")) == (2, 0)
