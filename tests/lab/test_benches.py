"""The benches that ask questions, over a real socket."""

import json
import re
from pathlib import Path

import pytest

from chimera.models import Usage
from chimera.testing import Reply
from chimera_lab import _suites
from chimera_lab._benches import cards
from chimera_lab._benches.report import Report
from lab_scripts import asked, numbered, result_of, right_when, suite

PANEL = {
    "CHIMERA_FUSION_PANEL": "openai/a,openai/b,openai/c",
    "CHIMERA_FUSION_JUDGE": "openai/judge",
    "CHIMERA_FUSION_SYNTHESIZER": "openai/synthesizer",
}
CARD = {"trigger": "Counting letters in a word", "do": "Spell it.", "keywords": ["count"]}


@pytest.mark.parametrize(
    ("count", "condition", "flag", "streak"),
    [
        (20, lambda n: n <= 12, 1.0, 12),
        (20, lambda n: n <= 18, 0.0, 18),
        (20, lambda n: n > 10, 0.0, 10),
        (6, lambda n: n <= 3, -1.0, 3),
        (1, lambda n: True, -1.0, 1),
    ],
)
def test_degradation(chimera, server, count, condition, flag, streak):
    server.otherwise = right_when(condition)
    found = result_of(chimera, "bench", "--tasks", numbered(count))
    assert (found["degraded_significant"], found["longest_streak"]) == (flag, streak)
    assert found["pass_rate"] == streak / count
    assert found["degradation_ci_low"] <= found["degradation"] <= found["degradation_ci_high"]
    assert flag == -1.0 or (found["degradation_ci_low"] > 0) == (flag == 1.0)


@pytest.mark.parametrize(
    ("flags", "passed"), [([], [True, False, True]), (["--chain"], [True, False, False])]
)
def test_an_error_propagates_only_in_a_chain(chimera, server, flags, passed):
    def double(request):
        return f"ANSWER: {2 * int(asked(request).split()[-1])}"

    server.add(double, "ANSWER: 5", double)
    tasks = suite([{"prompt": "Double {state}", "answer": n} for n in (2, 4, 8)], start=1)
    found = result_of(chimera, "bench", "--tasks", tasks, *flags)
    assert [row["passed"] for row in found["results"]] == passed


def test_a_chain_without_state_carries_the_conversation(chimera, server):
    server.otherwise = right_when(bool)
    result_of(chimera, "bench", "--chain", "--tasks", numbered(2))
    assert "Say 1\nANSWER: 1\nSay 2" in server.requests[1].text


def test_nothing_comes_from_the_cache_and_flags_reach_the_model(chimera, server):
    server.otherwise = "ANSWER: 85"
    for _ in range(2):
        result = chimera("bench", "--limit", 2, "-m", "openai/x", env={"CHIMERA_CACHE": "on"})
    assert [request.body["model"] for request in server.requests] == ["x"] * 4
    assert re.search(r"pass rate +50.0% \(1/2, 9.5% to 90.5%\)", result.stdout)
    assert "bench" in result.stderr and "cost" in result.stderr


def test_a_ceiling_keeps_the_results_so_far(chimera, server):
    server.otherwise = Reply("ANSWER: 1", usage=Usage(input_tokens=10_000, output_tokens=0))
    flags = ("--tasks", numbered(9), "--max-usd", 0.03, "--out", "r.json")
    found = result_of(chimera, "bench", *flags, code=1)
    assert 0 < found["n"] == len(server.requests) < 9 and "of 9 tasks" in found["reason"]
    assert json.loads(Path("r.json").read_text())["results"] == found["results"]


def test_an_outage_is_not_a_wrong_answer(chimera, server):
    server.add("ANSWER: 1", Reply("broken", status=400), "ANSWER: 3")
    found = result_of(chimera, "bench", "--tasks", numbered(3), code=1)
    assert (found["n"], found["pass_rate"]) == (2, 1.0)


def test_the_page_has_charts_and_keeps_a_reply_as_text(chimera, server):
    server.add("ANSWER: 1", "ANSWER: x<script>alert(1)</script>x sk-scripted-0000")
    result_of(chimera, "bench", "--tasks", numbered(2), "--html", "new/r.html")
    page = Path("new/r.html").read_text()
    assert page.count("<svg") == 2 and "&lt;script&gt;" in page
    assert "<script" not in page and "sk-scripted" not in page


@pytest.mark.parametrize(
    "line",
    [
        "bench --tasks hadr",
        "bench --limit 0",
        "bench --out .",
        "bench --out r --html r",
        "sandbox-bench --tasks hard",
        "skillcard-bench --use-store",
        "schema-bench",
        "schema-bench --demo --openapi api.yaml",
        "schema-bench --openapi absent.yaml",
    ],
)
def test_bad_usage_costs_nothing(chimera, server, line):
    assert chimera(*line.split()).exit_code == 2 and not server.requests


def test_a_report_never_replaces_the_tasks(chimera, server):
    assert chimera("bench", "--tasks", numbered(1), "--out", "tasks.json").exit_code == 2


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("bench --fuse", "chimera-fusion"),
        ("fusion-bench", "chimera-fusion"),
        ("skillcard-bench", "chimera-memory"),
        ("schema-bench --demo", "chimera-tools-builtin"),
    ],
)
def test_an_absent_plugin_is_named(chimera, server, line, absent):
    result = chimera(*line.split(), env={"CHIMERA_PLUGINS_DENY": absent})
    assert result.exit_code == 3 and absent in result.stderr and not server.requests


def panel(request):
    """Everyone is right on 1. On 2 only the synthesizer is. On 3 the panel agrees, wrongly."""
    n, model = int(re.search(r"Say (\d)", request.text)[1]), request.body["model"]
    if model == "judge":
        return json.dumps({"consensus": ["none"]})
    if n == 2:
        return f"ANSWER: {2 if model == 'synthesizer' else ord(model[0])}"
    return f"ANSWER: {1 if n == 1 else 40}"


def test_fusion_bench(chimera, server):
    server.otherwise = panel
    found = result_of(chimera, "fusion-bench", "--tasks", numbered(3), env=PANEL)
    accuracies = [found[f"{arm}_accuracy"] for arm in ("single", "full", "selective")]
    assert accuracies == [1 / 3, 2 / 3, 2 / 3]
    assert (found["early_stops"], found["early_stops_right"]) == (2, 1)
    assert 330 == found["single_tokens"] < found["selective_tokens"] < found["full_tokens"]


def test_fusion_bench_votes_among_the_answers_that_the_judge_saw(chimera, server):
    """The majority is right on 1 and wrong on 2. The judge always picks the dissenter."""

    def reply(request):
        n, model = int(re.search(r"Say (\d)", request.text)[1]), request.body["model"]
        if model == "judge":
            return json.dumps({"best": re.search(r"Answer (\w):\n.*\nANSWER: 2", request.text)[1]})
        return {"a": "ANSWER: 2", "b": "ANSWER: 1.0"}.get(model, f"For {n}, the answer is 1")

    server.otherwise = reply
    found = result_of(chimera, "fusion-bench", "--tasks", numbered(2), env=PANEL)
    assert [row["vote_passed"] for row in found["results"]] == [True, False]
    assert [row["judge_passed"] for row in found["results"]] == [False, True]
    assert (found["vote_accuracy"], found["judge_accuracy"]) == (0.5, 0.5)
    assert found["vote_tokens"] == 3 * found["single_tokens"]
    assert found["vote_tokens_per_task_ci_low"] == found["vote_tokens_per_task"] == 330


def test_bench_by_fusion(chimera, server):
    server.otherwise = panel
    found = result_of(chimera, "bench", "--fuse", "--tasks", numbered(2), env=PANEL)
    assert (found["model"], found["pass_rate"]) == ("fusion", 1.0)


@pytest.mark.parametrize(("helps", "verdict"), [(True, "PASS"), (False, "FAIL")])
def test_skillcard_bench(chimera, server, helps, verdict):
    def reply(request):
        carded = "Spell it." in request.text
        right = "Peru" in request.text or carded == helps
        usage = Usage(input_tokens=200 if carded else 100, output_tokens=0)
        return Reply(f"ANSWER: {int(right)}", usage=usage)

    server.otherwise = reply
    prompts = ("Count the letters in the word a", "How many capitals has Peru?")
    tasks = suite([{"prompt": prompt, "answer": 1} for prompt in prompts], cards=[CARD])
    found = result_of(chimera, "skillcard-bench", "--tasks", tasks, code=int(not helps))
    assert (found["verdict"], found["hit_rate"], found["token_change"]) == (verdict, 0.5, 0.5)
    assert (found["hit_accuracy"], found["miss_accuracy"]) == (helps, 1.0)
    assert found["cards_accuracy"] - found["baseline_accuracy"] == (0.5 if helps else -0.5)


@pytest.mark.parametrize(("lost", "verdict"), [(1, "PASS"), (2, "FAIL")])
def test_cards_pass_within_one_point(lost, verdict):
    same = {"cards": 1, "baseline_passed": True, "baseline_tokens": 1, "cards_tokens": 1}
    rows = [{**same, "cards_passed": n >= lost} for n in range(100)]
    cards._describe(report := Report("skillcard-bench", "", "", rows), rows)
    assert report.figures["verdict"] == verdict


def test_the_built_in_cards_cover_half_of_the_hard_questions(chimera, server):
    server.otherwise = "ANSWER: 0"
    found = result_of(chimera, "skillcard-bench")
    hits = {row["id"].split("-")[0] for row in found["results"] if row["cards"]}
    assert {"letters", "price", "percent", "speed", "weekday", "dice"} <= hits
    assert 0.5 <= found["hit_rate"] < 0.6


def test_schema_bench_calls_no_model(chimera, server):
    found = result_of(chimera, "schema-bench", "--demo", "-m", "openai/scripted")
    assert found["tokens_saved"] == found["tokens_before"] - found["tokens_after"] > 0
    assert found["usd_saved_per_1000_requests"] == found["tokens_saved"] / 1000
    own = _suites.BUILT_IN / "demo-api.yaml"
    first = result_of(chimera, "schema-bench", "--openapi", own, "--limit", 1)
    assert first["results"] == found["results"][:1] and not server.requests
