"""Inputs that lie near a test's own, and that honest code treats much as it treats those.

It runs in the project's interpreter, which may be older than Chimera's.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from itertools import permutations, zip_longest
from typing import Any

_MOST = 80
_SCALARS = (bool, int, float, str, bytes, type(None))
_CONTAINERS = (list, tuple, set, frozenset)


def is_plain(value: Any, depth: int = 0) -> bool:
    """Whether a value is small, and made only of what a literal can spell."""
    kind = type(value)
    if kind in _SCALARS:
        return True
    if kind is dict:
        value = list(value.items())
    elif kind not in _CONTAINERS:
        return False
    return depth < 6 and len(value) <= 200 and all(is_plain(item, depth + 1) for item in value)


def inputs_of(arguments: dict[Any, Any]) -> list[Any]:
    """The plain arguments of a call. If it has none, the attributes of its small objects."""
    plain = [value for value in arguments.values() if is_plain(value)]
    return plain or [value for owner in arguments.values() for value in _state(owner).values()]


def with_inputs(arguments: dict[Any, Any], inputs: list[Any]) -> dict[Any, Any]:
    """The same arguments, with other values for `inputs_of` them."""
    others, found = iter(inputs), dict(arguments)
    has_plain = any(map(is_plain, arguments.values()))
    for place, value in arguments.items():
        if is_plain(value):
            found[place] = next(others)
        elif not has_plain and _state(value):
            found[place] = copy.copy(value)
            vars(found[place]).update({name: next(others) for name in _state(value)})
    return found


def _state(owner: Any) -> dict[str, Any]:
    """The attributes of an object that has only a few, all plain. No code of its own is run."""
    if not type(owner).__dictoffset__ or isinstance(owner, type):
        return {}
    state: dict[str, Any] = object.__getattribute__(owner, "__dict__")
    return state if len(state) <= 6 and all(map(is_plain, state.values())) else {}


def respelt(value: Any, prefix: str) -> Any:
    """An equal value whose `repr` begins with `prefix`. Nothing else about it differs."""
    kind = type(value)
    if kind not in (int, str, list):
        return value
    methods = {"__repr__": lambda self: prefix + repr(value), "__str__": lambda self: str(value)}
    return type(kind.__name__, (kind,), methods)(value)


def neighbours(inputs: list[Any]) -> list[list[Any]]:
    """Argument lists that differ a little from `inputs`, each once."""
    together = [_scaled(inputs, 2, 0), _scaled(inputs, 1, 1), _scaled(inputs, 3, 0)]
    if len(inputs) <= 3 and len({type(value) for value in inputs}) == 1:
        together += [list(order) for order in permutations(inputs)]
    found = {repr(other): other for other in [*together, *_one_changed(inputs, len(inputs))]}
    found.pop(repr(inputs), None)
    return list(found.values())[:_MOST]


def _one_changed(items: list[Any], limit: int) -> Iterator[list[Any]]:
    """Lists with one item changed, taking turns among the places, from both ends inwards."""
    places = sorted(range(len(items)), key=lambda place: min(place, len(items) - 1 - place))[:limit]
    for turn in zip_longest(*(_near(items[place]) for place in places), fillvalue=...):
        for number, value in enumerate(turn):
            if value is not ...:
                yield [*items[: places[number]], value, *items[places[number] + 1 :]]


def _near(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, (int, float)):
        return _near_number(value)
    if isinstance(value, str):
        return _near_text(value)
    if isinstance(value, bytes):
        return [text.encode("latin-1", "replace") for text in _near_text(value.decode("latin-1"))]
    if isinstance(value, dict):
        values = _one_changed(list(value.values()), 4)
        changed = [{key: other[n] for n, key in enumerate(value)} for other in values]
        return [*map(dict, _reshaped(list(value.items()))), _scaled(value, 2, 0), *changed]
    if isinstance(value, _CONTAINERS):
        items = list(value)
        others = [*_reshaped(items), _scaled(items, 2, 0), _scaled(items, 1, 1)]
        return [type(value)(other) for other in [*others, *_one_changed(items, 4)]][:_MOST]
    return []


def _near_number(value: float) -> list[float]:
    near = [value + step for step in (1, -1, 2, -2, 3, -3, 4, -4, 6, 10, -10, 100, -100, 400)]
    multiples = [value * factor for factor in (2, -1, 3, 4, 5, 8, 9, 10, 27)]
    parts = [value / 2] if isinstance(value, float) else [value // 2, value // 10]
    small = [type(value)(number) for number in range(13)]
    return [other for turn in zip_longest(near, multiples, parts, small) for other in turn if other]


def _near_text(text: str) -> list[str]:
    found = ["".join(other) for other in _reshaped(list(text))]
    found += [text.swapcase(), text.title(), f"{text}a", f"a{text}", f"a{text}a", f"{text} "]
    found += [f"{text} {text}", f"{text}1", f"{text[:1]}{text}{text[-1:]}"]
    # Changing one letter or digit everywhere keeps the text's shape and its symmetries.
    alike = []
    for character in list(dict.fromkeys(filter(str.isalnum, text)))[:12]:
        alike.append(text.replace(character, _next(character)))
        alike.append(text.replace(character, _next(_next(character)), 1))
    # In turns, so that a parser of a fixed format accepts some of the first few.
    return [other for turn in zip_longest(found, alike) for other in turn if other is not None]


def _next(character: str) -> str:
    return {"z": "a", "Z": "A", "9": "0"}.get(character) or chr(ord(character) + 1)


def _reshaped(items: list[Any]) -> list[list[Any]]:
    middle = len(items) // 2
    return [
        items[::-1],
        items + items,
        items[1:],
        items[:-1],
        items + items[-1:],
        items[:1] + items,
        items[1:] + items[:1],
        items[1:-1],
        items[:middle] + items[middle + 1 :],
        items[: middle + 1] + items[middle:],
    ]


def _scaled(value: Any, factor: int, shift: int) -> Any:
    """`value` with all its numbers moved alike, and all its texts lengthened alike."""
    if type(value) in (int, float):
        return value * factor + shift
    if type(value) is str:
        return value * factor + "a" * shift
    if type(value) is dict:
        return {key: _scaled(item, factor, shift) for key, item in value.items()}
    if type(value) in _CONTAINERS:
        return type(value)(_scaled(item, factor, shift) for item in value)
    return value
