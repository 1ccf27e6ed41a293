"""Finding the workings behind a contract."""

import json

import pytest
from importlib_metadata import EntryPoint

from chimera import _entry_points
from chimera.errors import MissingError


def find(monkeypatch, *values):
    entries = [EntryPoint("codec", value, "chimera.drivers") for value in values]
    entries.append(EntryPoint("codec", "pickle", "chimera.plugins"))
    monkeypatch.setattr(_entry_points, "scan", lambda: entries)
    return _entry_points.driver.__wrapped__("codec")


def test_a_driver_is_loaded_by_name(monkeypatch):
    assert find(monkeypatch, "json:JSONDecoder") is json.JSONDecoder


def test_a_missing_driver_says_how_to_get_it(monkeypatch):
    with pytest.raises(MissingError, match="Install chimera-core again"):
        find(monkeypatch)


def test_a_second_claim_cannot_replace_a_driver_unseen(monkeypatch):
    with pytest.raises(MissingError, match="json and marshal both claim"):
        find(monkeypatch, "marshal", "json")
