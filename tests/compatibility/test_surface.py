"""A program written against a release keeps working."""

import pytest

import public_surface


def test_nothing_public_is_broken_and_nothing_new_is_unrecorded():
    released, current = public_surface.released(), public_surface.current()
    assert public_surface.breaks(released, current) == []
    assert current == released, "run: python tests/support/public_surface.py"


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("a b= * c=", True),
        ("a= b= d= * c= e=", True),
        ("a b= c=", True),
        ("a * c=", False),
        ("b= a * c=", False),
        ("a * b= c=", False),
        ("a b * c=", False),
        ("a b= * c= d", False),
        ("async a b= * c=", False),
    ],
)
def test_what_counts_as_a_break(new, fits):
    assert public_surface.compatible(["a", "b=", "*", "c="], new.split()) is fits
