import json
import time

import pytest


@pytest.fixture
def pet(chimera):
    def run(*words):
        result = json.loads(chimera("pet", *words, "--json").stdout)
        return [result[key] for key in ("mood", "fullness", "happiness", "energy")]

    return run


def test_care_changes_the_levels_and_they_persist(pet):
    assert pet("new", "--name", "Chimi")[1:] == [70, 70, 70]
    assert pet("play") == ["happy", 60, 95, 50]
    assert pet("feed") == ["happy", 90, 100, 50]
    assert pet("rest") == pet("status") == ["happy", 85, 100, 90]


def test_it_drifts_while_you_are_away(pet, monkeypatch):
    pet("new")
    later = time.time() + 15 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert pet("status") == ["hungry", 10, 40, 100]


def test_what_cannot_be_done_says_what_can(chimera, workspace):
    assert "pet new" in chimera("pet", "feed").stderr
    assert chimera("pet", "new", "--name", "[b]Rex").stdout.startswith("[b]Rex is ")
    assert chimera("pet", "new").exit_code == 2
    assert [chimera("pet", "play").exit_code for _ in range(4)] == [0, 0, 0, 1]
    (workspace / ".chimera/pet.json").write_text("[")
    assert "--force" in chimera("pet", "status").stderr
    assert chimera("pet", "new", "--force").exit_code == 0
