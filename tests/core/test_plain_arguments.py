"""The shortcut for plain arguments accepts nothing that jsonschema would refuse."""

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from chimera._schema import _plainly_fits

NAMES = st.sampled_from("ab")
VALUES = st.sampled_from(["", "x", "1", 0, 1, 7, True, False, 1.0, 1.5, None, [], {}])
TYPES = st.sampled_from(["string", "integer", "boolean", "number", "null", ["string", "null"]])
NARROWING = st.sampled_from(
    [{}] * 6
    + [{"description": "d", "default": None}, {"enum": ["x", 1]}, {"const": True}, {"minimum": 2}]
    + [{"minLength": 1}, {"not": {}}, {"x-unknown": 1}, {"minProperties": 2}]
)
SHAPES = st.builds(lambda kind, more: {"type": kind, **more}, TYPES, NARROWING) | st.booleans()
SCHEMAS = st.fixed_dictionaries(
    {"type": st.just("object"), "properties": st.dictionaries(NAMES, SHAPES)},
    optional={"required": st.lists(NAMES, unique=True), "additionalProperties": SHAPES},
)
SIMPLE = [{"type": kind} for kind in ("string", "integer", "boolean")]


@settings(max_examples=300)
@given(SCHEMAS, NARROWING, st.dictionaries(NAMES, VALUES))
def test_whatever_plainly_fits_is_valid(schema, more, arguments):
    schema |= more
    assert not _plainly_fits(arguments, schema) or Draft202012Validator(schema).is_valid(arguments)


def test_a_value_plainly_fits_only_its_own_type():
    for value, fitting in [("1", "string"), (1, "integer"), (True, "boolean"), (1.0, None)]:
        for shape in SIMPLE:
            schema = {"type": "object", "properties": {"a": shape}}
            assert _plainly_fits({"a": value}, schema) == (shape["type"] == fitting)
