"""Compact schemas, and searching for tools."""

import copy

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chimera.agent import Agent
from chimera.contracts import ToolSource
from chimera.schemas import compact
from chimera.testing import call
from chimera.tools.base import Tool
from chimera_skills import _relevance

WORDY = {
    "title": "Arguments",
    "type": "object",
    "required": ["title"],
    "properties": {
        "title": {"type": "string", "title": "Title", "examples": ["a"], "description": "Short."},
        "default": {"enum": [{"title": 1}], "default": {"title": 1}, "description": "word " * 30},
        "properties": {
            "type": "array",
            "description": "The tags, e.g. red. " + "More. " * 20,
            "items": {"anyOf": [{"$ref": "#/$defs/examples", "title": "T"}], "x-order": 1},
        },
    },
    "$defs": {"examples": {"const": {"default": 1}, "example": 1}},
}


def test_compaction_drops_keywords_and_never_names_or_data():
    before = copy.deepcopy(WORDY)
    assert compact(WORDY) == {
        "type": "object",
        "required": ["title"],
        "properties": {
            "title": {"type": "string", "description": "Short."},
            "default": {"enum": [{"title": 1}]},
            "properties": {
                "type": "array",
                "description": "The tags, e.g. red.",
                "items": {"anyOf": [{"$ref": "#/$defs/examples"}]},
            },
        },
        "$defs": {"examples": {"const": {"default": 1}}},
    }
    assert before == WORDY


NAMES = st.sampled_from(["title", "default", "description", "x-a"])
VALUES = st.recursive(
    st.sampled_from([1, "a", None]), lambda inner: st.dictionaries(NAMES, inner), max_leaves=3
)
SCHEMAS = st.recursive(
    st.fixed_dictionaries({"type": st.sampled_from(["string", "integer"]), "default": VALUES})
    | st.fixed_dictionaries({"const": VALUES}),
    lambda inner: st.fixed_dictionaries(
        {"title": NAMES, "properties": st.dictionaries(NAMES, inner)},
        optional={"required": st.lists(NAMES, unique=True), "additionalProperties": inner},
    ),
    max_leaves=3,
)


@given(SCHEMAS, VALUES)
def test_a_compact_schema_accepts_the_same(schema, value):
    whole, short = map(jsonschema.Draft202012Validator, (schema, compact(schema)))
    assert whole.is_valid(value) == short.is_valid(value)


class Named(Tool):
    effects, parameters = (), WORDY

    def __init__(self, name, description):
        self.name, self.description = name, description

    def run(self, title):
        return f"{self.name} ran"


class Many(ToolSource):
    name = "many"

    async def tools(self, runtime):
        fillers = [Named(f"api_shop__get_{n}", f"Get shelf{n // 5}.") for n in range(60)]
        return [*fillers, Named("api_shop__undo", "Refund a payment.")]


def names(request):
    return [spec.name for spec in request.tools]


@pytest.mark.parametrize(
    ("env", "sent"), [({}, WORDY), ({"CHIMERA_COMPACT_SCHEMAS": "1"}, compact(WORDY))]
)
async def test_only_the_models_copy_is_compact(make_runtime, model, env, sent):
    tool = Named("wordy", "A long description. " * 20)
    model.add("ok")
    await Agent(make_runtime(env=env, tools=[tool]), tools=["wordy"]).run("hi")
    (spec,) = model.requests[0].tools
    assert (spec.description, spec.parameters, tool.parameters) == (tool.description, sent, WORDY)


async def test_many_tools_are_searched_for_and_stay_loaded(make_runtime, model):
    model.add(call("search_tools", query="refunding payments"), call("api_shop__undo", title="a"))
    model.otherwise = "ok"
    runtime = make_runtime(tool_sources=[Many()])
    turn = await Agent(runtime).run("hi")
    await Agent(runtime).run("again", history=turn.messages)
    first, second, third, later = map(names, model.requests)
    assert {"read_file", "search_tools"} < set(first)
    assert not [name for name in first if name.startswith("api_")]
    assert second == third == later == [*first, "api_shop__undo"]
    assert turn.calls[1].output == "api_shop__undo ran"


async def test_what_a_search_names_is_shown_even_at_the_limit(make_runtime, model):
    model.add(*(call("search_tools", query=f"shelf{n}") for n in range(6)))
    model.add(call("search_tools", query="api_shop__get_0 api_shop__undo"), "ok")
    await Agent(make_runtime(tool_sources=[Many()])).run("hi")
    loaded = [name for name in names(model.requests[-1]) if name.startswith("api_")]
    assert len(loaded) == 30
    assert {"api_shop__get_0", "api_shop__undo"} < set(loaded)


async def test_a_denied_tool_is_not_found_and_zero_sends_all(make_runtime, model):
    model.add(call("search_tools", query="refund"), "ok", "ok")
    denying = make_runtime(env={"CHIMERA_TOOLS_DENY": "*undo"}, tool_sources=[Many()])
    assert (await Agent(denying).run("hi")).calls[0].output.startswith("No tool matches")
    await Agent(make_runtime(env={"CHIMERA_MAX_TOOLS": "0"}, tool_sources=[Many()])).run("hi")
    assert "api_shop__undo" in names(model.requests[-1])
    assert "search_tools" not in names(model.requests[-1])


def test_a_long_description_does_not_sink_a_fitting_name():
    described = {f"other_{n}": "Do a thing." for n in range(9)}
    described["issues_create-label"] = "Create an issue label."
    described["issues_create"] = "Create an issue. " + " ".join(f"word{n}" for n in range(200))
    assert _relevance.rank("create issue", described)[0].name == "issues_create"
