"""The built-in skills, and the contract beneath them."""

import json

import pytest

from chimera.agent import Agent
from chimera.errors import UsageError
from chimera.skills.base import Skill, SkillResult, run_skill
from chimera.skills.llm_skill import LLMSkill
from chimera.testing import Reply, call, conformance

SALES = "region,units,price\nnorth,10,1.5\nsouth,1200,2.5\nnorth,,3.5\nsouth,5,4.5\n"
RECORDS = [
    {"region": r, "units": u, "price": p}
    for r, u, p in [
        ("north", 10, 1.5),
        ("south", 1200, 2.5),
        ("north", None, 3.5),
        ("south", 5, 4.5),
    ]
]


class TestCompleteCode(conformance.SkillConformance):
    name, arguments = "complete_code", {"code": "def add("}


class TestDataAnalysis(conformance.SkillConformance):
    name, arguments = "data_analysis", {"data": SALES}


@pytest.fixture
def run(make_runtime):
    def run(name, **arguments):
        runtime = make_runtime()
        return run_skill(runtime, runtime.one(Skill, name), arguments)

    return run


def test_fix_code_reads_a_file_and_prints_only_code(chimera, server, workspace):
    (workspace / "a.py").write_text("def add(a, b): return a - b\n")
    server.add("Here:\n```python\ndef add(a, b):\n    return a + b\n```\nThat is all.")
    result = chimera("skills", "run", "fix_code", "code=@a.py", "error=-", input="2 + 2 gave 0")
    assert result.stdout == "def add(a, b):\n    return a + b\n"
    assert "return a - b" in server.requests[0].text
    assert "2 + 2 gave 0" in server.requests[0].text
    assert json.loads((workspace / ".chimera/usage.jsonl").read_text())["stage"] == "skill:fix_code"


async def test_code_that_is_cut_or_does_not_parse_is_a_failure(run, model):
    model.add(
        "```\nprint(\n```", Reply("print(1)", finish="length"), "````sh\necho '\n```\n'\n````"
    )
    assert "not valid Python" in (await run("generate_script", description="greet")).error
    assert not (await run("generate_script", description="greet")).ok
    script = await run("generate_script", description="greet", language="bash")
    assert script == SkillResult(True, "echo '\n```\n'")


@pytest.mark.parametrize("words", [[], ["cod=x"], ["code= "], ["x"], ["code=@absent"]])
def test_wrong_arguments_cost_nothing(chimera, server, words):
    assert chimera("skills", "run", "complete_code", *words).exit_code == 2
    assert not server.requests


@pytest.mark.parametrize(
    "data",
    [
        SALES,
        SALES.replace(",", "\t"),
        "Sales;;\n\n" + SALES.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        SALES.replace("1200", '"1,200"').replace(",,", ",N/A,").replace("1.5", "$1.50"),
        f"```csv\n{SALES.replace('2.5', '２．５')}Total,1215,12\n```",
        json.dumps({"rows": RECORDS}, indent=1),
        "\n".join(map(json.dumps, RECORDS)),
    ],
)
async def test_figures_are_computed_and_not_left_to_the_model(run, model, data):
    model.add("South leads.")
    result = await run("data_analysis", data=data, question="Who leads?")
    assert result.output.startswith("South leads.")
    for figure in (
        "4 rows, 3 columns",
        "units (numbers, 1 missing): sum 1215, mean 405, median 10, min 5, max 1200",
        "sum (mean) of price by region: south 7 (3.5), north 5 (2.5)",
    ):
        assert figure in result.output
        assert figure in model.requests[0].messages[-1].content


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({}, "either path or data"),
        ({"path": "../a.csv"}, "outside the workspace"),
        ({"data": "a,b"}, "a row of values"),
        ({"data": "a,b\n1,2\n1,2,3\n1,2"}, "row 3 has more"),
        ({"data": "[1, 2]"}, "list of objects"),
    ],
)
async def test_a_table_that_cannot_be_read_says_why(run, given, why):
    with pytest.raises(UsageError, match=why):
        await run("data_analysis", **given)


async def test_a_stray_word_among_numbers_is_named(run, model):
    model.add("Unclear.")
    result = await run("data_analysis", data=SALES.replace("1.5", "about 2"))
    assert "price is read as text, because of 'about 2'." in result.output


async def test_the_agent_runs_a_skill_on_its_own_budget(make_runtime, model, workspace):
    (workspace / "sales.csv").write_text(SALES)
    model.add(
        call("use_skill", name="data_analysis", arguments={"path": "sales.csv"}), "Up.", "Ok."
    )
    runtime = make_runtime()
    turn = await Agent(runtime).run("Analyze the data in sales.csv")
    assert "data_analysis(path?, data?, question?)" in model.requests[0].messages[-1].content
    assert "sum 1215" in turn.calls[0].output
    assert runtime.budget.total.calls == 3


class Shout(LLMSkill):
    name, description, version = "shout", "Shout.", "1"

    def run(self, **kwargs):
        return SkillResult(
            ok=True, output=self.ask(system="Shout.", user=kwargs["text"]), error=None
        )


def test_a_skill_works_when_called_directly(server):
    server.add("HELLO")
    assert Shout().run(text="hello").output == "HELLO"


async def test_a_skill_that_raises_gives_a_result(make_runtime):
    assert await run_skill(make_runtime(), Shout(), {}) == SkillResult(
        False, "", "KeyError: 'text'"
    )


async def test_a_skill_does_not_widen_an_agents_limited_tools(make_runtime, model):
    model.add(call("use_skill", name="shout", arguments={"text": "a"}), "ok")
    turn = await Agent(make_runtime(skills=[Shout()]), tools=["read_file"]).run("shout")
    assert "tools are limited" in turn.calls[0].reason
