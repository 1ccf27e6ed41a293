import math

import pytest

pytestmark = pytest.mark.model

MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"


def test_run_answers_and_costs_nothing(chimera):
    result = chimera("run", "What is the capital of France?", "-m", MODEL, "--max-usd", "0.01")
    assert result.exit_code == 0
    assert "Paris" in result.stdout
    assert "unavailable" not in result.stderr


async def test_logprobs_are_a_distribution_led_by_the_reply(ask):
    done = (await ask("What is the capital of France?", model=MODEL, top_logprobs=20))[-1]
    assert "".join(max(step, key=step.get) for step in done.logprobs) == done.text
    assert all(0.5 < sum(map(math.exp, step.values())) <= 1 for step in done.logprobs)


async def test_a_second_call_reuses_the_shared_prefix(ask):
    system = "You answer questions on geography, briefly. " * 20
    await ask("Where is Rome?", system=system, model=MODEL)
    usage = (await ask("Where is Lima?", system=system, model=MODEL))[-1].usage
    assert usage.cached_tokens > 0.9 * usage.input_tokens
