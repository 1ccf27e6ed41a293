"""Neither reasoning nor a tool call passes for an answer, however the model writes it."""

import json

import pytest

from chimera.agent import Agent
from chimera.errors import UsageError
from chimera.events import ModelCalled, TextDelta
from chimera.models import Message, Request, ToolSpec
from chimera.providers import ProviderError
from chimera.testing import Reply, call
from chimera.thoughts import Sorter
from chimera_providers._text_calls import recovered

ARGUMENTS = {"path": {"type": "string"}, "lines": {"type": "integer"}}
TOOLS = [ToolSpec("read_file", "", {"type": "object", "properties": ARGUMENTS})]
JSON = '{"name": "read_file", "arguments": {"path": "7", "lines": 2}}'
HARMONY = "<|channel|>analysis<|message|>secret<|end|><|start|>assistant"
QUOTED = [
    "Use the <think> tag.",
    "```\n<think>\na\n</think>\n```\n",
    "End with `</think>`\n",
    "<th",
]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>\nsecret\n</think>\n\nFour.", "Four."),
        ("\n<thinking>secret</thinking>Four.", "Four."),
        ("[THINK]secret[/THINK]Four.", "Four."),
        ("◁think▷secret◁/think▷ Four.", "Four."),
        ("<|channel>thought\nsecret<channel|>Four.", "Four."),
        ("<|channel|>analysis<|message|>secret<|end|><|channel|>final<|message|>Four.", "Four."),
        ("<think>secret</think>\n<think>secret</think>Four.", "Four."),
        ("Well,\n<think>secret</think>four.", "Well,\nfour."),
        ("<THINK>secret</THINK>Four.", "Four."),
        ("<scratchpad>secret</scratchpad>Four.", "Four."),
        ("Well,\n<thinking>secret</thinking>four.", "Well,\nfour."),
        (f"{HARMONY}<|channel|>final<|message|>Four.", "Four."),
        (f"{HARMONY}<|channel|>commentary to=read_file", "<|channel|>commentary to=read_file"),
        ("<think>secret, and cut sh", ""),
        *((text, text) for text in [*QUOTED, "  indented\n\n\nand spaced\n\n", "a </think> tag"]),
    ],
)
def test_marked_reasoning_is_taken_out_wherever_the_stream_is_cut(text, answer):
    for size in (1, 2, 3, 7, len(text)):
        sorter = Sorter()
        deltas = [d for at in range(0, len(text), size) for d in sorter.feed(text[at : at + size])]
        deltas += sorter.close(has_other_reasoning=False)
        shown = "".join(delta.text for delta in deltas if isinstance(delta, TextDelta))
        assert shown == sorter.answer == answer
        assert ("secret" in sorter.reasoning) == ("secret" in text)


@pytest.mark.parametrize("answer", ["Well,\n<think>a</think>\n", "a\n</think>\nb"])
def test_only_a_leading_thought_goes_when_the_answer_may_quote_a_file(answer):
    for thought in ("", "<think>secret</think>\n"):
        sorter = Sorter(only_leading=True)
        sorter.feed(thought + answer)
        sorter.close()
        assert sorter.answer == answer


async def test_a_thought_with_only_its_end_marked_is_held_back_once_seen(reach, server, events):
    server.otherwise = "Two and two make four.\n</think>\n\nFour."
    for _ in range(2):
        events.clear()
        reply = await reach("hosted_vllm/m").complete(Request.of("2+2"), stream=True)
        assert (reply.text, reply.message.reasoning) == ("Four.", "Two and two make four.")
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == "Four."


async def test_a_thinking_model_that_does_not_think_still_answers(reach, server):
    server.add("Four.")
    assert (await reach("hosted_vllm/qwq").complete(Request.of("2+2"))).text == "Four."


@pytest.mark.parametrize(
    "text",
    [
        JSON,
        f"```json\n{JSON}\n```",
        f"I will look.\n<tool_call>\n{JSON}\n</tool_call>",
        f"[TOOL_CALLS] [{JSON}]",
        f"```json\n{JSON}\n```\nNow I wait.",
        f"<tools>\n{JSON}\n</tools>",
        f"It`s next. <tool_call>{JSON}</tool_call>",
        JSON.replace('"read', '"functions.read'),
        f"<|START_ACTION|>[{JSON.replace('name', 'tool_name')}]<|END_ACTION|>",
        f"<|python_tag|>{JSON.replace('arguments', 'parameters')}",
        '<function=read_file>{"path": "7", "lines": 2}</function>',
        "<tool_call>\n<function=read_file>\n<parameter=path>\n7\n</parameter>\n"
        "<parameter=lines>\n2\n</parameter>\n</function>\n</tool_call>",
        '<invoke name="read_file"><parameter name="path">7</parameter>'
        '<parameter name="lines">2</parameter></invoke>',
    ],
)
def test_a_call_that_can_be_read_becomes_one(text):
    message = recovered(Message("assistant", text), TOOLS)
    (made,) = message.tool_calls
    assert (made.name, json.loads(made.arguments)) == ("read_file", {"path": "7", "lines": 2})
    assert "read_file" not in message.content


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{JSON[:-5]}",
        f"It would look like this:\n```json\n{JSON}\n```",
        '[read_file(path="7")]',
        f"Let me read it: {JSON}",
        f"I will look.\n```json\n{JSON}\n```\nThat shows the file.",
        JSON.replace('"', "'"),
        '{"name": "read_file"}',
        "<read_file>\n<path>7</path>\n</read_file>",
        'Action: read_file\nAction Input: {"path": "7"}',
        '```tool_code\nprint(default_api.read_file(path="7"))\n```',
        '(I called read_file with {"path": "7"}.)',
        "<tool_call>read_file\n<arg_key>path</arg_key><arg_value>7</arg_value></tool_call>",
        '<|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>{"path": "7"}',
        "<function=read_file><parameter=path>7",
    ],
)
def test_any_other_becomes_a_call_that_cannot_run(text):
    (made,) = recovered(Message("assistant", text), TOOLS).tool_calls
    assert made.name == "read_file" and made.arguments.startswith("(written as text)")


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps each call in `<tool_call>` tags.",
        'I ran `read_file(path="7")`, and read_file with path: 8.',
        '{"name": "read_file", "size": 3}',
        "```\ndef read_file(path: str): ...\n```",
        '{"name": "Ann", "arguments": {"for": 1}}',
        '{"name": "read_file", "parameters": {"type": "object"}}',
        "I used read_file (twice)",
        'Fixed. Use it like this:\n```python\nread_file("notes.txt")\n```',
    ],
)
def test_an_answer_about_calls_stays_an_answer(text):
    assert recovered(Message("assistant", text), TOOLS) == Message("assistant", text)


async def test_an_example_amid_prose_is_never_run_and_is_asked_about_once(reach, server):
    server.otherwise = f"Such as:\n```\n<tool_call>{JSON}</tool_call>\n```\nThat is the format."
    finished = await Agent(reach("hosted_vllm/m")).run("how does Qwen call a tool?")
    assert ([done.ok for done in finished.calls], finished.text) == ([False], server.otherwise)


async def test_an_agent_runs_a_written_call_and_has_a_broken_one_repaired(reach, server, workspace):
    (workspace / "a.txt").write_text("blue")
    written = '<tool_call>{"name": "read_file", "arguments": {"path": "a.txt"}}</tool_call>'
    server.add(written, written[:40], call("read_file", path="a.txt"), "It is blue.")
    finished = await Agent(reach("hosted_vllm/m")).run("read a.txt")
    assert ([done.ok for done in finished.calls], finished.text) == (
        [True, False, True],
        "It is blue.",
    )
    assert "wrote this call as text" in server.requests[2].text


def streamed(*deltas, finish="stop", usage=None):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    end = {"choices": [{"delta": {}, "finish_reason": finish}], "usage": usage}
    return Reply(chunks=[*chunks, end, "data: [DONE]"])


@pytest.mark.parametrize(
    "delta",
    [
        {"thinking": "secret"},
        {"content": [{"type": "reasoning", "text": "secret"}]},
        {"content": [{"type": "text", "text": "secret", "thought": True}]},
    ],
)
async def test_reasoning_under_any_name_stays_apart(reach, server, delta):
    server.add(streamed(delta, {"content": "Four."}))
    reply = await reach("hosted_vllm/m").complete(Request.of("2+2"))
    assert (reply.text, reply.message.reasoning) == ("Four.", "secret")


async def test_a_call_in_the_older_form_is_a_call(reach, server):
    server.add(streamed({"function_call": {"name": "read_file", "arguments": "{}"}}))
    reply = await reach("hosted_vllm/m").complete(Request.of("read", tools=TOOLS))
    assert [made.name for made in reply.message.tool_calls] == ["read_file"]


async def test_a_call_that_the_server_lost_is_asked_for_again(reach, server):
    server.add(streamed({"content": "I will look."}, finish="tool_calls"), "It is blue.")
    assert (await Agent(reach("hosted_vllm/m")).run("read a.txt")).text == "It is blue."


async def test_a_reply_that_the_server_gave_up_is_no_answer(reach, server):
    server.add(streamed({"content": "Fo"}, finish="insufficient_system_resource"))
    with pytest.raises(ProviderError, match="broke off"):
        await reach("hosted_vllm/m").complete(Request.of("2+2"))


@pytest.mark.parametrize("usage", [{"prompt_tokens": 9}, {"completion_tokens": 9}])
async def test_half_of_the_usage_is_not_taken_for_the_whole(reach, server, events, usage):
    server.add(streamed({"content": "word " * 50}, usage=usage))
    await reach("hosted_vllm/m").complete(Request.of("hi " * 50))
    (receipt,) = (event.receipt for event in events if isinstance(event, ModelCalled))
    assert receipt.estimated and min(receipt.input_tokens, receipt.output_tokens) >= 50


FLAGGED = {"code": 400, "message": "The output was flagged."}
FAILED = {"error": FLAGGED, "usage": {"input_tokens": 9, "output_tokens": 500}}


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("openai/gpt-6-luna", Reply(chunks=[{"type": "response.failed", "response": FAILED}])),
        ("openai/m", Reply(chunks=[{"error": FLAGGED, "usage": {"completion_tokens": 500}}])),
        ("openai/m", Reply(chunks=[{"choices": [{"delta": {}}]}, {"error": FLAGGED}])),
        ("openai/m", Reply("See 'failed_generation' for details.", status=400)),
    ],
)
async def test_work_that_gave_no_answer_is_counted(reach, server, model, reply):
    server.add(reply)
    runtime = reach(model, CHIMERA_PRICES=f"{model}=1/100")
    with pytest.raises(ProviderError):
        await runtime.complete(Request.of("hi", tools=TOOLS, max_tokens=500))
    assert runtime.budget.total.usd >= 0.05


async def test_reasoning_that_is_counted_apart_is_added(reach, server):
    usage = {"prompt_tokens": 9, "completion_tokens": 2}
    usage["completion_tokens_details"] = {"reasoning_tokens": 300}
    server.add(streamed({"content": "Four."}, usage=usage))
    assert (await reach("openai/m").complete(Request.of("2+2"))).usage.output_tokens == 302


async def test_a_json_reply_is_read_under_any_content_type(reach, server, monkeypatch):
    choice = {"message": {"role": "assistant", "content": "Four."}, "finish_reason": "stop"}
    body = json.dumps({"choices": [choice]}, indent=1)
    monkeypatch.setattr("chimera.testing._server._framed", str)
    server.add(Reply(chunks=[body], headers={"Content-Type": "text/plain"}))
    assert (await reach("openai/m").complete(Request.of("2+2"))).text == "Four."


async def test_a_web_page_is_named_as_one(reach, server):
    server.add(Reply(chunks=["<html>"], headers={"Content-Type": "text/html"}))
    with pytest.raises(ProviderError, match="web page"):
        await reach("openai/m").complete(Request.of("hi"))


async def test_a_new_key_is_not_sent_to_the_address_of_your_own_server(reach, server):
    keys = {"OPENAI_API_KEY": "", "OPENROUTER_API_KEY": "sk-or-0000"}
    runtime = reach("hosted_vllm/m", CHIMERA_DEFAULT_MODEL="", **keys)
    with pytest.raises(UsageError, match="OPENROUTER_API_KEY and HOSTED_VLLM_API_KEY"):
        await runtime.complete(Request.of("hi"))
    assert not server.requests
