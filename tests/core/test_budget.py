import asyncio
import json
import subprocess
from datetime import date

import pytest

from chimera._gateway.store import FileSpendStore
from chimera.errors import BudgetError, UsageError
from chimera.models import Message, ModelInfo, Reasoning, Receipt, Request, Text, Usage
from chimera.testing import Reply

HI = Request.of("hi")


def talkative(request):
    """Use every token allowed, as a model that never stops would."""
    usage = Usage(input_tokens=request.tokens, output_tokens=request.max_tokens)
    return Reply("…", usage=usage, finish="length", delay=0.01)


async def test_the_reply_is_capped_to_what_is_left(model, make_runtime):
    model.otherwise = talkative
    runtime = make_runtime(max_usd=0.001)
    reply = await runtime.complete(HI)
    assert model.requests[0].max_tokens == (1000 - HI.tokens) // 2
    assert "spending ceiling" in reply.shortfall
    with pytest.raises(BudgetError, match="not sent"):
        await runtime.complete(HI)
    assert len(model.requests) == 1


@pytest.mark.parametrize("daily", [False, True])
async def test_concurrent_calls_stay_under_one_ceiling(model, make_runtime, daily):
    model.otherwise = talkative
    root = (
        make_runtime(env={"CHIMERA_DAILY_USD_CAP": "0.04"}) if daily else make_runtime(max_usd=0.04)
    )
    calls = (root.derive(max_usd=5).complete(HI) for _ in range(8))
    results = await asyncio.gather(*calls, return_exceptions=True)
    # How the last cents are shared out depends on which call asks first.
    assert 0 < sum(isinstance(result, BudgetError) for result in results) <= 5
    assert 0.039 < root.budget.spent <= 0.04


async def test_a_call_waits_for_money_that_another_only_holds(model, make_runtime):
    model.otherwise = Reply("ok", delay=0.01)
    runtime = make_runtime(max_usd=0.005)
    replies = await asyncio.gather(*(runtime.complete(HI) for _ in range(3)))
    assert [reply.text for reply in replies] == ["ok"] * 3


async def test_a_cancelled_call_counts_its_longest_reply_and_frees_its_hold(model, make_runtime):
    model.add(Reply("never", delay=60), "ok")
    runtime = make_runtime(env={"CHIMERA_DAILY_USD_CAP": "0.02"})
    task = asyncio.ensure_future(runtime.complete(HI))
    while not model.requests:
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    await runtime.complete(HI)
    cancelled, answered = runtime.spending.receipts()
    assert (cancelled.outcome, cancelled.estimated, answered.outcome) == ("interrupted", True, "ok")
    assert cancelled.output_tokens == model.requests[0].max_tokens
    assert "of it estimated" in runtime.budget.total.cost


async def test_a_ceiling_on_an_unpriced_model_says_how_to_price_it(model, make_runtime):
    model.model_info = ModelInfo()
    with pytest.raises(UsageError, match="CHIMERA_PRICES='scripted/model=INPUT/OUTPUT'"):
        await make_runtime(max_usd=1).complete(HI)
    assert not model.requests


async def test_openrouters_catalogue_prices_a_ceiling(server, make_runtime):
    server.add("ok")
    priced = {"id": "a/b", "pricing": {"prompt": "0", "completion": "0.00001"}}
    server.pages = {"/v1/models": {"data": [priced]}}
    env = {"CHIMERA_DEFAULT_MODEL": "openrouter/a/b", "OPENROUTER_API_KEY": "k"}
    await make_runtime(env=env, max_usd=0.01).complete(HI)
    assert server.requests[0].body["max_tokens"] == 1000


def test_the_daily_cap_holds_across_processes(server, workspace, monkeypatch):
    def spend_it_all(request):
        usage = Usage(input_tokens=1, output_tokens=request.body["max_tokens"])
        return Reply("ok", usage=usage, delay=0.2)

    server.otherwise = spend_it_all
    monkeypatch.setenv("CHIMERA_DAILY_USD_CAP", "0.02")
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    running = [subprocess.Popen(["chimera", "run", "hi"], **quiet) for _ in range(4)]
    assert sorted(process.wait() for process in running) == [0, 0, 1, 1]
    lines = (workspace / ".chimera/usage.jsonl").read_text().splitlines()
    assert 0.019 < sum(json.loads(line)["usd"] for line in lines) <= 0.02


def test_the_days_total_survives_a_torn_line_and_ignores_other_days(tmp_path):
    store, today = FileSpendStore(tmp_path), date.today().isoformat()
    store.settle(None, Receipt(time="2001-01-01T10:00:00", model="m", usd=5))
    store.settle(None, Receipt(time=f"{today}T10:00:00", model="m", usd=1))
    with (tmp_path / "usage.jsonl").open("a") as file:
        file.write(f'{{"time": "{today}')
    assert store.spent(today) == 1
    store.settle(None, Receipt(time=f"{today}T11:00:00", model="m", usd=2))
    (tmp_path / "spending.json").write_text("{")
    assert store.spent(today) == 3
    assert len(list(store.receipts())) == 3


async def test_reasoning_that_goes_back_encrypted_is_reserved_for(model, make_runtime):
    thought = Reasoning("A short summary.", extra={"encrypted_content": "QUJD" * 2000})
    earlier = Message.of("assistant", [thought, Text("Hello.")], author="scripted/model")
    request = Request([*HI.messages, earlier, Message("user", "Go on.")])
    with pytest.raises(BudgetError, match="not sent"):
        await make_runtime(max_usd=0.001).complete(request)
    assert model.requests == []
