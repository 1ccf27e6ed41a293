import os

import pytest


@pytest.mark.parametrize("command", ["run", "agent"])
def test_the_flag_outranks_the_setting_for_one_command(chimera, server, monkeypatch, command):
    monkeypatch.setenv("CHIMERA_EFFORT", "low")
    server.otherwise = "ok"
    assert chimera(command, "hi", "--effort", "High").exit_code == 0
    assert chimera(command, "hi").exit_code == 0
    assert [request.body["reasoning_effort"] for request in server.requests] == ["high", "low"]


def test_a_wrong_level_lists_the_right_ones(chimera, server):
    result = chimera("run", "hi", "--effort", "huge")
    assert (result.exit_code, server.requests) == (2, [])
    assert "low, medium, high" in result.stderr
    assert "CHIMERA_EFFORT" not in os.environ


@pytest.mark.parametrize("command", ["chat", "tui", "solve", "fuse", "serve", "kanban run"])
def test_whatever_spends_takes_it(chimera, command):
    assert "--effort LEVEL" in chimera(*command.split(), "--help").stdout
