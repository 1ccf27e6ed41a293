"""The quick way to accept a call's arguments must never accept what jsonschema refuses."""

import itertools

import jsonschema

from chimera import _schema

SHAPES = [
    {"type": "string"},
    {"type": "integer", "description": "How many."},
    {"type": "boolean", "default": True},
    {"type": "string", "enum": ["b"]},
    {"type": "integer", "minimum": 5},
    {"type": ["string", "null"]},
    {},
    False,
]
RULES = [
    {},
    {"required": ["x"]},
    {"required": ["x", "y"]},
    {"additionalProperties": {"type": "integer"}},
    {"maxProperties": 0},
    {"not": {"required": ["x"]}},
    {"type": "array"},
]
CALLS = [{}, {"y": "a"}, *({"x": value} for value in ("a", 1, True, 1.5, None, [], {}))]


def test_what_plainly_fits_is_valid():
    accepted = 0
    for shape, rule, arguments in itertools.product(SHAPES, RULES, CALLS):
        schema = {"type": "object", "properties": {"x": shape}, **rule}
        if _schema._plainly_fits(arguments, schema):
            assert jsonschema.Draft202012Validator(schema).is_valid(arguments), (schema, arguments)
            accepted += bool(arguments)
    assert accepted == 9
