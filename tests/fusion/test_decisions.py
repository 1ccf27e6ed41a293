"""Typed questions: the backends, the commands, calibration, the tool and the REVIEW check."""

import json
import math
import random

import pytest

from chimera.errors import ChimeraError, MissingError, UsageError
from chimera.executor import Executor
from chimera.governance import Answer, Check, Level, Verdict
from chimera.providers import Offer
from chimera.testing import Reply, ScriptedApprover, ScriptedProvider
from chimera.tools.base import Effect, Tool
from chimera_fusion._decisions import calibration
from decision_stand_ins import Oracle, posts

SPAM = {"question": "Is it spam?", "state": "Buy now"}
ROUTED = {"CHIMERA_DECISION_BACKEND": "openrouter_decisions", "OPENROUTER_API_KEY": "sk-or-000000"}
CATALOGUE = "GET /v1/models"


def logs(**probabilities):
    return {token: math.log(p) for token, p in probabilities.items()}


def ollama(service, chosen, candidates):
    top = [{"token": token, "logprob": logprob} for token, logprob in candidates.items()]
    tokens = [{"token": t, "logprob": 0} for t in ('{"', "a", "nswer", '":', ' "', chosen, '"}')]
    tokens[5] |= {"logprob": candidates[chosen], "top_logprobs": top}
    service.routes["GET /api/tags"] = {"models": [{"name": "llama3:8b"}, {"name": "qwen3:4b"}]}
    service.routes["POST /api/chat"] = {
        "message": {"content": json.dumps({"answer": chosen})},
        "logprobs": tokens,
        "prompt_eval_count": 50,
        "eval_count": 7,
    }


def write_lines(path, records, encoding="utf-8"):
    path.write_text("".join(json.dumps(record) + "\r\n" for record in records), encoding)
    return path


async def test_the_default_is_ollamas_qwen_read_at_the_label(make_runtime, service):
    ollama(service, "B", logs(B=0.6, A=0.2, maybe=0.2))
    runtime = make_runtime()
    outcome = await runtime.invoke("decide", {**SPAM, "options": ["spam", "ham"]})
    assert outcome.data["probabilities"] == {"spam": 0.25, "ham": 0.75}
    assert outcome.output == "ham (confidence 0.75 raw)"
    body = posts(service)[0][2]
    assert (body["model"], body["think"], body["logprobs"]) == ("qwen3:4b", False, True)
    assert body["format"]["properties"]["answer"]["enum"] == ["A", "B"]
    assert [(r.stage, r.input_tokens, r.usd) for r in runtime.spending.receipts()] == [
        ("decision", 50, 0)
    ]


async def test_an_old_ollama_is_named_as_the_cause(make_runtime, service):
    ollama(service, "yes", logs(yes=1))
    del service.routes["POST /api/chat"]["logprobs"]
    with pytest.raises(MissingError, match=r"0\.12\.11"):
        await make_runtime().invoke("decide", SPAM)


@pytest.mark.parametrize("downloaded", [True, False])
async def test_the_embedded_model_serves_only_if_downloaded(make_runtime, downloaded):
    class Embedded(ScriptedProvider):
        name, priority = "embedded", 100

        def serves(self, model):
            return model == "local"

        async def offers(self):
            return [Offer("local", "", ready=downloaded)]

    embedded = Embedded(Reply("Yes", logprobs=[{**logs(Yes=0.5, no=0.1), " yes": math.log(0.4)}]))
    asking = make_runtime(providers=[embedded]).invoke("decide", SPAM)
    if downloaded:
        assert (await asking).data["probabilities"] == {"yes": 0.9, "no": 0.1}
    else:
        with pytest.raises(MissingError, match="ollama pull qwen3:4b"):
            await asking


async def test_a_reply_that_is_no_option_is_not_renormalised_into_one(make_runtime, model):
    model.add(Reply("Well", logprobs=[logs(Well=0.999, yes=0.0009)]))
    with pytest.raises(ChimeraError, match="did not answer with one of the options"):
        await make_runtime().invoke("decide", {**SPAM, "model": "scripted/model"})


async def test_the_judge_states_a_score(panel):
    env = {"CHIMERA_DECISION_BACKEND": "hosted_verbalized"}
    runtime = panel(env, judge='Sure: {"4": 0.75, "5": 0.25}')
    data = (await runtime.invoke("decide", {**SPAM, "kind": "score"})).data
    assert (data["answer"], data["expected"], data["model"]) == ("4", 4.25, "scripted/judge")


async def test_openrouter_is_asked_in_its_own_form_and_receipted(make_runtime, service):
    answers = {"answers": {"q": {"noul": 0.9}}, "usage": {"input_tokens": 30, "cost": 0.0002}}
    service.routes["POST /alpha/decisions"] = answers
    runtime = make_runtime(env=ROUTED)
    outcome = await runtime.invoke("decide", {**SPAM, "state": "key sk-or-000000"})
    assert outcome.data["probabilities"] == {"yes": 0.9, "no": 0.1}
    body = {
        "model": "typesafe/jev-1.13",
        "state": "key [secret:OPENROUTER_API_KEY]",
        "questions": {"q": {"type": "noul", "instructions": "Is it spam?"}},
    }
    assert posts(service) == [("/alpha/decisions", "Bearer sk-or-000000", body)]
    assert runtime.budget.spent == 0.0002


async def test_a_ceiling_holds_at_the_catalogues_price(make_runtime, service):
    price = {"prompt": "0.001", "completion": "0"}
    service.routes[CATALOGUE] = {"data": [{"id": "typesafe/jev-1.13", "pricing": price}]}
    with pytest.raises(ChimeraError, match="was not sent"):
        await make_runtime(env=ROUTED, max_usd=0.001).invoke("decide", SPAM)
    assert not posts(service)


async def test_a_proxys_key_goes_to_the_proxy(make_runtime, service):
    service.routes["POST /proxy/alpha/decisions"] = {"answers": {"q": {"noul": 1}}}
    moved = {"OPENROUTER_API_BASE": f"{service.url}/proxy/v1"}
    env = {**ROUTED, **moved, "CHIMERA_OPENROUTER_DECISIONS_BASE": ""}
    assert (await make_runtime(env=env).invoke("decide", SPAM)).data["answer"] == "yes"


@pytest.mark.parametrize(
    "answer",
    [
        {"choice": "a"},
        {"probabilities": {"a": 1.0}},
        {"probabilities": {"a": 0.5, "b": 0.4}},
        {"probabilities": {"a": 1.5, "b": -0.5}},
        {"probabilities": {"a": math.nan, "b": 1}},
        None,
    ],
)
async def test_a_reply_that_breaks_the_contract_is_refused(make_runtime, service, answer):
    service.routes["POST /alpha/decisions"] = {"answers": {"q": answer}}
    with pytest.raises(ChimeraError, match=r"jev-1\.13 gave"):
        await make_runtime(env=ROUTED).invoke("decide", {**SPAM, "options": ["a", "b"]})


def test_models_are_listed_marked_chosen_and_refused(chimera, service):
    ollama(service, "yes", logs(yes=1))
    names = ["jaredpalmer/kev-4b", "~typesafe/jev-latest", "other/model"]
    service.routes[CATALOGUE] = {"data": [{"id": name} for name in names]}

    def active():
        lines = chimera("decisions", "models").stdout.splitlines()
        assert sum("refused" in line for line in lines) == 2
        return [line.split()[1:3] for line in lines if line.startswith("*")]

    assert active() == [["local_logprob", "qwen3:4b"]]
    assert chimera("decisions", "use", "openrouter_decisions", names[0]).exit_code == 0
    for refused in (["openrouter_decisions", names[1]], ["openrouter_decisions", names[2]], ["x"]):
        assert chimera("decisions", "use", *refused).exit_code == 2
    assert active() == [["openrouter_decisions", names[0]]]
    chimera("decisions", "use", "default")
    assert active() == [["local_logprob", "qwen3:4b"]]
    assert "/v1/models?output_modalities=decisions" in [request.target for request in service.seen]


def test_a_batch_keeps_its_order_and_names_what_failed(chimera, service, workspace):
    def answer(request):
        return {"answers": {"q": {"noul": {"ham": 0.1, "spam": 0.9}.get(request.json["state"])}}}

    service.routes["POST /alpha/decisions"] = answer
    lines = [{"question": "Spam?", "state": state} for state in ("spam", "odd", "ham")]
    lines[2]["id"] = "last"
    result = chimera("decide", "--batch", write_lines(workspace / "q", lines, "utf-16"), env=ROUTED)
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(r["id"], r.get("answer")) for r in records] == [(1, "yes"), (2, None), ("last", "no")]
    assert (result.exit_code, "1 of 3 questions failed" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"questoin": "?"}, "line 2: unknown key questoin. Did you mean question?"),
        ({"question": "?", "options": ["only"]}, "from 2 to 20 options"),
        ({"question": "?", "kind": "score", "options": []}, "from 2 to 20 options"),
        ({"question": "?", "options": ["a", "a"]}, "appears twice"),
        ({"question": "?", "label": "maybe"}, "none of yes, no"),
        ([], "expected keys"),
    ],
)
def test_a_bad_line_is_refused_before_any_call(chimera, service, workspace, line, message):
    result = chimera("decide", "--batch", write_lines(workspace / "q", [SPAM, line]), env=ROUTED)
    assert (result.exit_code, posts(service)) == (2, [])
    assert message in result.stderr


def test_calibration_tames_an_overconfident_model(chimera, service, workspace):
    service.routes["POST /alpha/decisions"] = {"answers": {"q": {"noul": 0.99}}}
    labelled = write_lines(workspace / "l", [{**SPAM, "label": n % 4 > 0} for n in range(20)])

    def confidence(*flags):
        result = json.loads(chimera("decide", "Spam?", "--json", *flags, env=ROUTED).stdout)
        return result["confidence"], result["calibrated"]

    assert confidence() == (0.99, False)
    assert chimera("decisions", "calibrate", labelled, env=ROUTED).exit_code == 0
    assert confidence() == (pytest.approx(0.75, abs=0.03), True)
    assert confidence("-m", "jaredpalmer/kev-4b") == (0.99, False)


def test_too_few_labels_fit_nothing(chimera, workspace):
    labelled = write_lines(workspace / "l", [{**SPAM, "label": n > 0} for n in range(5)])
    result = chimera("decisions", "calibrate", labelled)
    assert (result.exit_code, "at least 20" in result.stderr) == (2, True)


def test_a_fit_recovers_the_distortion():
    draw, examples = random.Random(1), []
    for _ in range(300):
        logit = draw.uniform(-3, 3)
        stated = 1 / (1 + math.exp(-(2 * logit + 1)))
        label = "yes" if draw.random() < 1 / (1 + math.exp(-logit)) else "no"
        examples.append(({"yes": stated, "no": 1 - stated}, label))
    fitted = calibration.fit(examples)
    assert (fitted.slope, fitted.bias) == (
        pytest.approx(0.5, abs=0.1),
        pytest.approx(-0.5, abs=0.3),
    )


async def test_a_later_calibration_format_is_refused(make_runtime):
    env = {"CHIMERA_DECISION_BACKEND": "oracle"}
    runtime = make_runtime(env=env, decision_backends=[Oracle(lambda _: 1.0)])
    (runtime.home / "calibration.json").write_text('{"version": 2, "maps": {}}')
    with pytest.raises(UsageError, match="Upgrade"):
        await runtime.invoke("decide", SPAM)


async def test_the_tool_is_opt_in(make_runtime):
    assert "decide" not in make_runtime().all(Tool)
    env = {"CHIMERA_DECISION_BACKEND": "oracle", "CHIMERA_DECIDE_TOOL": "on"}
    runtime = make_runtime(env=env, decision_backends=[Oracle(lambda _: 0.2)])
    result = await (await Executor.create(runtime)).call("decide", json.dumps(SPAM))
    assert json.loads(result.output)["answer"] == "no"


class Pretend(Tool):
    """Declares a shell command for the kernel to judge, and runs nothing."""

    name, effects, command_argument = "pretend", [Effect.WRITES], "command"
    parameters = {"type": "object", "properties": {"command": {"type": "string"}}}

    def run(self, command):
        return "pretended"


class Fussy(Check):
    name = "fussy"

    def judge(self, action):
        return Verdict(Level.REVIEW, "another concern")


@pytest.mark.parametrize(
    ("case", "safe", "ran", "consulted"),
    [
        ("plain", 0.99, True, True),
        ("plain", 0.9, False, True),
        ("plain", 7.0, False, True),
        ("off", 1.0, False, False),
        ("blocked", 1.0, False, False),
        ("tainted", 1.0, False, False),
        ("another check", 1.0, False, False),
    ],
)
async def test_the_review_check_settles_only_the_kernels_question(
    make_runtime, case, safe, ran, consulted
):
    oracle, approver = Oracle(lambda _: safe), ScriptedApprover(Answer.NO)
    runtime = make_runtime(
        env={"CHIMERA_DECISION_BACKEND": "oracle", "CHIMERA_DECIDE_REVIEW": str(case != "off")},
        decision_backends=[oracle],
        tools=[Pretend()],
        governance_checks=[Fussy()] if case == "another check" else [],
        approver=approver,
    )
    if case == "tainted":
        runtime.ledger.taint("a web page")
    command = "rm -rf /" if case == "blocked" else "git reset --hard"
    result = await (await Executor.create(runtime)).call(
        "pretend", json.dumps({"command": command})
    )
    assert (result.ok, bool(oracle.queries)) == (ran, consulted)
    assert bool(approver.questions) == (not ran and case != "blocked")
