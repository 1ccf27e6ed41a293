"""However a reply breaks, what is billed stays within the receipts, and they within the ceiling."""

import asyncio
import http.client
import random
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from chimera.errors import BudgetError
from chimera.models import Request, ToolSpec, Usage
from chimera.providers import ProviderError
from chimera.testing import Reply, call

TOOL = ToolSpec("write", "Write.", {"type": "object", "properties": {"text": {"type": "string"}}})
ASKED = Request.of("Write a long text.", tools=[TOOL], max_tokens=1000)
PROMPT_TOKENS = 20
CEILING = 0.25
MODELS = {
    "chat": "openai/scripted",
    "responses": "openai/gpt-6-luna",
    "messages": "anthropic/claude-haiku-5-5",
    "litellm-chat": "deepseek/deepseek-flash",
    "litellm-gemini": "gemini/gemini-3.5-flash-lite",
}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("chimera._gateway.gateway._FIRST_WAIT", 0)


@contextmanager
def relay(server, deliver):
    """Stand before a server. `deliver` gets each reply's head and body, and gives what to send."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            upstream = http.client.HTTPConnection(urlsplit(server.url).netloc)
            content = self.rfile.read(int(self.headers["Content-Length"]))
            upstream.request("POST", self.path, content, dict(self.headers))
            reply = upstream.getresponse()
            head = (
                f"HTTP/1.1 {reply.status} OK\r\nContent-Type: {reply.headers['Content-Type']}\r\n"
            )
            sent = deliver(f"{head}Connection: close\r\n".encode(), reply.read())
            upstream.close()
            with suppress(ConnectionError):
                self.wfile.write(sent)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}/v1"
        running.shutdown()


def settings(model, address):
    return {
        "CHIMERA_DEFAULT_MODEL": model,
        "CHIMERA_API_BASE": address,
        "CHIMERA_PRICES": f"{model}=10/100",
        f"{model.partition('/')[0].upper()}_API_KEY": "sk-scripted-0000",
    }


def limit_of(body):
    fields = body | body.get("generationConfig", {})
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
    return next(fields[name] for name in names if name in fields)


@pytest.mark.parametrize("protocol", MODELS)
async def test_a_stream_that_breaks_at_any_byte(server, make_runtime, protocol):
    dice, bills = random.Random(protocol), []

    def work(request):
        """Bill for far more than is shown, as a model that reasons in secret does."""
        limit = limit_of(request.body)
        output = dice.choice([limit, dice.randint(1, limit)])
        bills.append((PROMPT_TOKENS * 10 + output * 100) / 1e6)
        usage = Usage(input_tokens=PROMPT_TOKENS, output_tokens=output)
        calls = dice.choice([[], [call("write", text="word word")]])
        return Reply(dice.choice(["", "é ok"]) if calls else "é ok", calls=calls, usage=usage)

    def break_somewhere(head, body):
        length = dice.choice([b"", b"Content-Length: %d\r\n" % len(body)])
        whole = head + length + b"\r\n" + body
        between_events = [at + 2 for at in range(len(whole)) if whole[at : at + 2] == b"\n\n"]
        return whole[
            : dice.choice([dice.randint(0, len(whole)), dice.choice(between_events), None])
        ]

    server.otherwise, outcomes = work, set()
    with relay(server, break_somewhere) as address:
        root = make_runtime(env=settings(MODELS[protocol], address))
        for _ in range(8):
            bills.clear()
            runtime = root.derive(max_usd=CEILING)
            while "not sent" not in (outcome := await outcome_of(runtime)):
                outcomes.add(outcome)
            assert bills
            assert round(sum(bills), 9) <= round(runtime.budget.spent, 9) <= CEILING
    assert "answered" in outcomes
    assert root.budget.total.estimated_usd > 0
    stored = sum(receipt.usd or 0 for receipt in root.spending.receipts())
    assert stored == pytest.approx(root.budget.spent)


async def outcome_of(runtime):
    try:
        await runtime.complete(ASKED)
    except (BudgetError, ProviderError) as error:
        return str(error)
    return "answered"


@pytest.mark.parametrize("protocol", MODELS)
async def test_a_reply_with_only_a_head_is_counted_and_is_no_answer(server, make_runtime, protocol):
    server.add("never seen")
    with relay(server, lambda head, _: head + b"\r\n") as address:
        env = settings(MODELS[protocol], address) | {"CHIMERA_MAX_RETRIES": "0"}
        runtime = make_runtime(env=env)
        with pytest.raises(ProviderError):
            await runtime.complete(ASKED)
    assert runtime.budget.total.output_tokens == ASKED.max_tokens


async def test_a_retry_that_cannot_be_paid_for_names_both_causes(server, make_runtime):
    server.otherwise = Reply(chunks=[{"choices": [{"delta": {"role": "assistant"}}]}])
    runtime = make_runtime(env=server.env, max_usd=0.001)
    with pytest.raises(BudgetError, match=r"stream ended.*--max-usd leaves"):
        await runtime.complete(ASKED)
    assert len(server.requests) == 1


async def test_a_timeout_is_counted(server, make_runtime):
    server.otherwise = Reply("late", delay=60)
    env = {**server.env, "CHIMERA_TIMEOUT": "0.05", "CHIMERA_MAX_RETRIES": "1"}
    runtime = make_runtime(env=env)
    with pytest.raises(ProviderError, match="silent"):
        await runtime.complete(ASKED)
    assert runtime.budget.total.output_tokens == 2 * ASKED.max_tokens


@pytest.mark.parametrize(("status", "billed"), [(400, 0), (429, 0), (503, 0), (504, 1), (524, 1)])
async def test_only_a_proxys_timeout_counts_among_statuses(server, make_runtime, status, billed):
    server.otherwise = Reply("no", status=status)
    runtime = make_runtime(env={**server.env, "CHIMERA_MAX_RETRIES": "0"})
    with pytest.raises(ProviderError):
        await runtime.complete(ASKED)
    assert runtime.budget.total.calls == billed


async def test_a_server_that_is_not_there_costs_nothing(server, make_runtime):
    with relay(server, None) as closed:
        pass
    runtime = make_runtime(env=settings("openai/scripted", closed), max_usd=0.01)
    with pytest.raises(ProviderError, match="nothing is listening"):
        await runtime.complete(ASKED)
    assert runtime.budget.spent == 0


async def test_without_a_ceiling_a_cut_tool_call_counts_what_was_sent(server, make_runtime):
    function = {"name": "write", "arguments": '{"text": "' + "word " * 30_000}
    server.add(Reply(chunks=[{"choices": [{"delta": {"tool_calls": [{"function": function}]}}]}]))
    runtime = make_runtime(env={**server.env, "CHIMERA_MAX_RETRIES": "0"})
    with pytest.raises(ProviderError):
        await runtime.complete(Request.of("hi", tools=[TOOL]))
    assert runtime.budget.total.output_tokens > 30_000


async def test_a_server_that_never_reports_usage_counts_what_it_wrote(server, make_runtime):
    server.add(Reply("Ten short words, or so, are all that it wrote.", usage=None))
    runtime = make_runtime(env=server.env, max_usd=1)
    await runtime.complete(ASKED)
    assert 12 <= runtime.budget.total.output_tokens < 30
    assert "estimated" in str(runtime.budget.total)


async def test_every_cancelled_rival_is_counted(model, make_runtime):
    model.add(Reply("slow", delay=60), Reply("slow", delay=60), "first")
    runtime = make_runtime(env={"CHIMERA_DAILY_USD_CAP": "1"})
    rivals = [asyncio.ensure_future(runtime.derive().complete(ASKED)) for _ in range(3)]
    _, losers = await asyncio.wait(rivals, return_when=asyncio.FIRST_COMPLETED)
    for loser in losers:
        loser.cancel()
    await asyncio.wait(losers)
    outputs = [receipt.output_tokens for receipt in runtime.spending.receipts()]
    assert outputs == [10, 1000, 1000]
