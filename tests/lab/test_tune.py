import re

import pytest

from chimera.models import Usage
from chimera.settings import Settings
from chimera.testing import Reply, call
from chimera_memory._options import RECALL
from lab_scripts import asked, numbered, result_of, suite

ADVICE = "Check your work."


def agent(right):
    """A model for `numbered` that proposes ADVICE, and is right if `right(n, request)`."""

    def reply(request):
        if "standing instructions" in request.text:
            return ADVICE
        n = int(re.search(r"Say (\d)", asked(request))[1])
        return f"ANSWER: {n if right(n, request) else 0}"

    return reply


def needs_advice(n, request):
    return n != 1 or ADVICE in request.text


@pytest.fixture
def tune(chimera):
    def run(*flags, tasks=None, **options):
        tasks = tasks or numbered(3)
        return result_of(chimera, "evolve", "tune", "--tasks", tasks, *flags, **options)

    return run


def test_a_better_prompt_is_kept_used_and_undone(chimera, server, tune):
    server.otherwise = agent(needs_advice)
    found = tune("--rounds", 2)
    assert found["changes"] == {"CHIMERA_TUNED_PROMPT": ADVICE}
    assert [found["searched"][when]["hits"] for when in ("before", "after")] == [1, 2]
    assert "ANSWER: 1" in chimera("agent", "Say 1").stdout
    assert chimera("evolve", "tune", "--undo").exit_code == 0
    assert "ANSWER: 0" in chimera("agent", "Say 1").stdout
    assert chimera("evolve", "tune", "--undo").exit_code == 1


def test_a_held_out_scenario_can_veto_but_never_guides(server, tune):
    server.otherwise = agent(lambda n, r: n in ((1, 2) if ADVICE in r.text else (2, 3)))
    found = tune(tasks=numbered(6))
    assert not found["changes"] and found["vetoed"][0]["regressed"] == ["3"]
    assert not Settings().raw("CHIMERA_TUNED_PROMPT")
    coached = [r.text for r in server.requests if "standing instructions" in r.text]
    assert "Say 4" in coached[0] and not any("Say 6" in text for text in coached)


def test_a_dry_run_saves_nothing(server, tune):
    server.otherwise = agent(needs_advice)
    found = tune("--dry-run")
    assert found["changes"] and not found["applied"]
    assert not Settings().raw("CHIMERA_TUNED_PROMPT")


def test_undo_spares_what_the_user_changed_since(chimera, server, tune):
    server.otherwise = agent(needs_advice)
    tune()
    Settings().save("CHIMERA_TUNED_PROMPT", "My own.")
    assert "left alone" in chimera("evolve", "tune", "--undo").stdout
    assert Settings().raw("CHIMERA_TUNED_PROMPT") == "My own."


def test_the_model(chimera, server):
    server.otherwise = agent(lambda n, request: request.body["model"] == "better")
    result = chimera("evolve", "tune", "--tasks", numbered(3), "--models", "openai/a,openai/better")
    assert "Kept CHIMERA_DEFAULT_MODEL=openai/better" in result.stdout
    assert "is also set in" in result.stderr


def test_another_providers_key_never_goes_to_the_default_models_address(chimera, server):
    result = chimera("evolve", "tune", "--models", "groq/a", env={"GROQ_API_KEY": "gsk-00000000"})
    assert result.exit_code == 2 and not server.requests


def test_the_step_budget(chimera, server, tune):
    def reply(request):
        looked = any(message["role"] == "tool" for message in request.body["messages"])
        ready = looked or "standing instructions" in request.text
        return agent(lambda n, r: True)(request) if ready else call("list_dir")

    server.otherwise = reply
    Settings().save("CHIMERA_MAX_STEPS", "1")
    assert chimera("agent", "Say 1").exit_code == 1
    assert tune("--rounds", 1)["changes"] == {"CHIMERA_MAX_STEPS": "2"}
    assert chimera("agent", "Say 1").exit_code == 0
    chimera("evolve", "tune", "--undo")
    assert Settings().raw("CHIMERA_MAX_STEPS") == "1"


def test_the_memory_depth(chimera, server, tune):
    server.otherwise = lambda r: f"ANSWER: {len(re.findall('van of the depot has', r.text))}"
    vans = ["The red van of the depot has 3 seats.", "The old van of the depot has a dent."]
    task = {"prompt": "Describe each van of the depot.", "answer": 2, "memories": vans}
    Settings().save("CHIMERA_MEMORY_K", "1")
    assert tune("--rounds", 1, tasks=suite([task] * 3))["changes"] == {"CHIMERA_MEMORY_K": "3"}
    assert "van" not in chimera("memory", "list").stdout


def test_the_present_depth_is_the_one_that_memory_really_uses(server, tune):
    server.otherwise = agent(lambda n, request: True)
    assert tune("--rounds", 1)["spec"]["memory_depth"] == RECALL.default


def test_the_panel(server, tune):
    server.otherwise = agent(lambda n, request: request.body["model"] != "weak")
    Settings().save("CHIMERA_FUSION_PANEL", "openai/weak,openai/b,openai/c")
    found = tune("--fuse", "--rounds", 1)
    assert found["changes"] == {"CHIMERA_FUSION_PANEL": "openai/b,openai/c"}


def test_a_ceiling_ends_the_search_and_keeps_nothing_unchecked(server, tune):
    usage = Usage(input_tokens=100_000, output_tokens=0)
    server.otherwise = lambda request: Reply(agent(needs_advice)(request), usage=usage)
    found = tune("--max-usd", 0.6, code=1)
    assert len(server.requests) == 6 and "stopped early" in found["reason"]
    assert not found["changes"]


def test_too_few_scenarios(chimera, server):
    assert chimera("evolve", "tune", "--limit", 2).exit_code == 2
