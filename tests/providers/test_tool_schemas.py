"""Schemas as MCP servers and OpenAPI documents really write them."""

import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chimera.testing._protocols.rules import check_tool
from chimera_providers._schemas import plain, portable

TEXT = {"type": "string"}


def of(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({}, of()),
        ({"anyOf": [of(a=TEXT), {"required": ["a"]}]}, of(a=TEXT)),
        ({"oneOf": [of(a=TEXT), {"oneOf": [of(b=TEXT), of(c=TEXT)]}]}, of(a=TEXT, b=TEXT, c=TEXT)),
        (of(a={"anyOf": [TEXT]}, b={"$ref": "#/properties/a/anyOf/0"}), of(a=TEXT, b=TEXT)),
        (of(a={"type": "array"}), of(a={"type": "array", "items": {}})),
        (of(a={"type": "string", "required": True, "nullable": True, "x-go": 1}), of(a=TEXT)),
        (of(a={"type": "file"}, b=True), of(a={}, b={})),
        (of(a={"minimum": 1, "exclusiveMinimum": True}), of(a={"minimum": 1})),
        (of(a={"pattern": r"\p{L}"}), of(a={"description": r"(pattern: \p{L})"})),
        (of(a={"$ref": "#/$defs/a"}) | {"$defs": {"a": TEXT}}, of(a=TEXT)),
        (of(a={"$ref": "#/components/gone"}, b={"$ref": "#"}), of(a={}, b={"type": "object"})),
        (of(type=TEXT, items=TEXT) | {"required": ["gone"]}, of(type=TEXT, items=TEXT)),
        (
            {"allOf": [of(a=TEXT) | {"required": ["a"]}, of(b=TEXT)]},
            of(a=TEXT, b=TEXT) | {"required": ["a"]},
        ),
        (
            {
                "oneOf": [
                    of(kind={"const": "id"}, id=TEXT) | {"required": ["kind", "id"]},
                    of(kind={"const": "all"}) | {"required": ["kind"]},
                ]
            },
            of(kind={"anyOf": [{"enum": ["id"]}, {"enum": ["all"]}]}, id=TEXT)
            | {"required": ["kind"]},
        ),
    ],
)
def test_a_schema_keeps_its_meaning_in_a_form_that_all_accept(given, sent):
    assert portable(given) == sent


def test_references_that_multiply_stay_small():
    levels = {
        f"l{n}": of(**{k: {"$ref": f"#/$defs/l{n + 1}"} for k in "abcdef"}) for n in range(40)
    }
    assert len(json.dumps(portable({"$ref": "#/$defs/l0", "$defs": levels}))) < 100_000


WORDS = st.sampled_from(
    [
        *("type", "properties", "items", "prefixItems", "anyOf", "oneOf", "allOf", "$ref", "enum"),
        *("required", "const", "minimum", "default", "additionalProperties", "description"),
        *("array", "object", "null", "#", "#/properties"),
    ]
)
ANYTHING = st.recursive(
    WORDS | st.none() | st.booleans() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)
SCHEMAS = st.dictionaries(WORDS, ANYTHING, max_size=4)


@settings(max_examples=120)
@given(SCHEMAS | SCHEMAS.map(lambda inner: of(a=inner)))
def test_no_schema_fails_the_request(schema):
    for sent in (portable(schema), plain(portable(schema))):
        check_tool("t", json.loads(json.dumps(sent, allow_nan=False)))
    jsonschema.Draft202012Validator.check_schema(portable(schema))
