"""From real solves to training rows."""

import ast
import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from chimera.governance import Answer, Ledger
from chimera.testing import Reply, ScriptedApprover, call
from chimera_lab._evolve import trajectories
from chimera_lab._evolve.export import Filter, dpo, sft
from lab_scripts import result_of, suite
from snapshot_trees import write
from solve_scripts import FIXED, GREP, PROJECT, UNITTEST, WRONG, attempt, writes

LOG = Path(".chimera/trajectories.jsonl")


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture
def solve(chimera, server, workspace):
    def run(*replies, task="fix add", flags=(), verify=GREP, files=PROJECT):
        write(workspace, files)
        server.add(*replies)
        check = ("--verify", verify) if verify else ()
        chimera("solve", task, "--no-plan", "--no-manager", "--no-evolve-skills", *check, *flags)
        assert not server.replies

    return run


@pytest.fixture
def export(chimera):
    def run(*flags, env=None):
        Path("rows.jsonl").unlink(missing_ok=True)
        code = chimera("evolve", "export", "--out", "rows.jsonl", *flags, env=env).exit_code
        assert code == (0 if Path("rows.jsonl").exists() else 1)
        return [] if code else lines("rows.jsonl")

    return run


def written(messages):
    calls = (call["function"] for m in messages for call in m.get("tool_calls", ()))
    return [call["arguments"]["content"] for call in calls if call["name"] == "write_file"]


def test_a_failure_and_a_success_become_rows(chimera, solve, export):
    task = "fix add, with sk-scripted-0000"
    solve(*attempt(WRONG), *attempt(FIXED), task=task, flags=["--diff-feedback"])
    (run,) = lines(LOG)
    assert [(a["passed"], a["steps"][0]["tool"]) for a in run["attempts"]] == [
        (False, "write_file"),
        (True, "write_file"),
    ]
    assert "sk-scripted" not in LOG.read_text() and not LOG.stat().st_mode & 0o077

    (row,) = export("--format", "sft")
    assert [m["role"] for m in row["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert written(row["messages"]) == [FIXED] and row["messages"][2]["name"] == "write_file"
    assert "write_file" in [tool["function"]["name"] for tool in row["tools"]]

    (row,) = export("--format", "dpo")
    assert (written(row["chosen"]), written(row["rejected"])) == ([FIXED], [WRONG])
    (prompt,) = row["prompt"]
    assert "fix add" in prompt["content"] and "was reverted" not in prompt["content"]
    status = result_of(chimera, "evolve", "status")
    assert (status["sft_examples"], status["dpo_pairs"], status["sft_ready"]) == (1, 1, False)


def test_an_attempt_that_went_on_is_one_conversation(solve, export):
    solve(*attempt(WRONG), *attempt(FIXED))
    (row,) = export("--format", "sft")
    assert "fix add" in row["messages"][0]["content"] and written(row["messages"]) == [WRONG, FIXED]


def test_pairs_span_runs_but_not_tasks(solve, export):
    solve(*attempt(FIXED))
    solve(*attempt(WRONG), task="another task", flags=["--max-attempts", 1])
    assert not export("--format", "dpo")
    solve(*attempt(WRONG), task="Fix  add", flags=["--max-attempts", 1])
    assert len(export("--format", "dpo")) == 1


def test_only_verified_work_is_exported(chimera, solve, export):
    solve(*attempt(FIXED), flags=["--no-collect"])
    assert not LOG.exists()
    solve(*attempt(FIXED), verify="")
    solve(*attempt(FIXED), verify="true")
    solve(*attempt(WRONG), flags=["--max-attempts", 1])
    cheat = writes({"test_calc.py": PROJECT["test_calc.py"].replace("5", "-1")})
    solve(*cheat, verify=UNITTEST, flags=["--allow-test-changes"])
    results = [run["result"] for run in lines(LOG)]
    assert results == ["unverified", "unverified", "failed", "changed-checks"]
    assert not export() and not export("--format", "dpo")
    assert "not enough to train on" in chimera("evolve", "status").stdout


async def test_tainted_work_is_no_example_and_a_chat_leaves_none(make_runtime, model, workspace):
    ledger, willing = Ledger([]), ScriptedApprover(*[Answer.ONCE] * 9)
    ledger.admit("a stranger's words", "a page")
    for runtime in (make_runtime(ledger=ledger, approver=willing), make_runtime(scope="a chat")):
        write(workspace, PROJECT)
        model.add(*attempt(WRONG), *attempt(FIXED))
        task = {"task": "fix add", "verify": GREP, "plan": False, "manager": False}
        await runtime.invoke("solve", task)
    runs = list(trajectories.read(make_runtime()))
    assert [run["result"] for run in runs] == ["tainted"]
    assert not sft(runs, Filter()) and not dpo(runs, Filter())


def test_filters(solve, export):
    solve(call("read_file", path="absent.py"), *attempt(FIXED))
    solve(*attempt(FIXED))
    assert len(export()) == 2
    (long,) = export("--min-steps", 2)
    (clean,) = export("--min-process", 0.6)
    assert (len(long["messages"]), len(clean["messages"])) == (6, 4)
    assert export("--diverse") == export(env={"CHIMERA_SFT_MIN_PROCESS": "0.6"}) == [clean]
    assert len(export("--min-process", 0.5, env={"CHIMERA_SFT_MIN_PROCESS": "1"})) == 2


def test_enough_to_train_on_despite_a_torn_line(chimera, solve):
    solve(*attempt(FIXED))
    run = LOG.read_text()
    LOG.write_text("".join(run.replace("fix add", f"fix {n}") for n in range(50)) + run[:90])
    status = result_of(chimera, "evolve", "status")
    assert (status["tasks"], status["sft_ready"], status["dpo_ready"]) == (50, True, False)
    LOG.write_text('{"version": 99}\n')
    assert chimera("evolve", "status").exit_code == 2


def test_the_cards_of_real_solves_can_be_benched(chimera, server, solve):
    solve(*attempt(FIXED), task="Make the calculator sum integers")
    server.otherwise = Reply("ANSWER: 1")
    tasks = suite([{"prompt": "Does a calculator sum integers?", "answer": 1}])
    assert result_of(chimera, "skillcard-bench", "--use-store", "--tasks", tasks)["hit_rate"] == 1


@pytest.mark.parametrize(
    "flags",
    [["--out", LOG], ["--out", "a", "--min-process", 80], ["--out", "a", "--format", "x"]],
)
def test_bad_usage(chimera, flags):
    assert chimera("evolve", "export", *flags).exit_code == 2


@pytest.mark.parametrize("format", ["sft", "dpo"])
def test_the_recipe(chimera, format):
    line = ("evolve", "recipe", "--out", "r", "--format", format, "--base-model", 'a"b')
    assert chimera(*line).exit_code == chimera(*line).exit_code == 0
    assert {path.name for path in Path("r").iterdir()} == {
        "train.py",
        "README.md",
        "requirements.txt",
    }
    constants = [n.value for n in ast.parse(Path("r/train.py").read_text()).body[4:6]]
    assert [node.value for node in constants] == [format, 'a"b']
    run = subprocess.run(
        [sys.executable, "r/train.py"], capture_output=True, text=True, check=False
    )
    assert run.returncode == 1 and f"chimera evolve export --format {format}" in run.stderr
    Path("r/train.py").write_text("mine")
    assert chimera(*line).exit_code == 2 and Path("r/train.py").read_text() == "mine"
    assert chimera(*line, "--force").exit_code == 0


class Tokenizer:
    """Stands in for a chat template that shows tool calls, or one that drops them."""

    bos_token, bos_token_id, eos_token = None, 1, "</s>"

    def __init__(self, shows_calls):
        self.keys = ("content", "tool_calls") if shows_calls else ("content",)

    def __call__(self, text):
        return SimpleNamespace(input_ids=[])

    def apply_chat_template(self, chat, add_generation_prompt=False, **_):
        turns = (f"<{m['role']}>{''.join(str(m.get(k, '')) for k in self.keys)}</s>" for m in chat)
        return "".join(turns) + "<assistant>" * add_generation_prompt


@pytest.mark.parametrize("shows_calls", [True, False])
def test_the_recipe_teaches_calls_but_not_their_results(chimera, solve, export, shows_calls):
    solve(*attempt(FIXED))
    chimera("evolve", "recipe", "--out", "r")
    script, tokenizer = runpy.run_path("r/train.py"), Tokenizer(shows_calls)
    assert script["renders_tool_calls"](tokenizer) == shows_calls
    first, second = script["as_text"](export()[0], tokenizer, shows_calls)
    assert "write_file" in first["completion"] and "a + b" in first["completion"]
    assert second["completion"] == "Done." and "Wrote calc.py" in second["prompt"]
