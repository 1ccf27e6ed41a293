"""The core's quicker `dataclass` behaves as the standard one."""

import dataclasses
from dataclasses import field

import pytest

from chimera import _dataclasses


@pytest.fixture(params=[dataclasses.dataclass, _dataclasses.dataclass], ids=["standard", "ours"])
def dataclass(request):
    return request.param


def test_a_frozen_class_compares_hashes_and_prints_by_its_fields(dataclass):
    @dataclass(frozen=True)
    class Base:
        name: str
        key: str = field(default="", repr=False)
        note: str = field(default="", compare=False)

    @dataclasses.dataclass(frozen=True)
    class Child(Base):
        size: int = 0

    assert len({Base("a"), Base("a", note="other"), Base("a", key="k"), Child("a")}) == 3
    assert Child("a") != Child("a", size=1)
    assert repr(Base("a", "secret", "n")) == f"{Base.__qualname__}(name='a', note='n')"
    with pytest.raises(dataclasses.FrozenInstanceError):
        Base("a").name = "b"


def test_a_changeable_class_has_no_hash_and_may_hold_itself(dataclass):
    @dataclass
    class Node:
        children: list

    assert Node([]) == Node([]) != Node([1])
    with pytest.raises(TypeError, match="unhashable"):
        hash(Node([]))
    node = Node([])
    node.children.append(node)
    assert repr(node).endswith("Node(children=[...])")
