"""`chimera doctor --live`."""

import json

import pytest

from chimera.testing import Reply, call

ABLE = ["OK", call("door_code", door="red"), "It is 7391."]


def live(chimera, *flags, **env):
    result = chimera("doctor", "--live", "--json", *flags, env=env)
    findings = json.loads(result.stdout)["findings"]
    return result.exit_code, [finding for finding in findings if finding["subject"] == "live"]


def test_each_model_is_tried_once_and_priced(server, chimera):
    server.add(*ABLE, *ABLE)
    code, (default, spare) = live(
        chimera, CHIMERA_FALLBACK_MODELS="openai/spare", CHIMERA_CACHE="on"
    )
    assert code == 0
    assert (
        default["detail"] == "openai/scripted: text ✓, a tool ✓, a second turn ✓ · cost: $0.00036"
    )
    assert spare["detail"].startswith("openai/spare: text ✓, a tool ✓, a second turn ✓")
    assert server.requests[2].body["messages"][-1]["content"] == "7391"


@pytest.mark.parametrize(
    ("replies", "verdict", "advice"),
    [
        ([Reply("bad key", status=401)], "text ✗", "Check OPENAI_API_KEY"),
        ([Reply("down", status=503)], "text ✗", "try again later"),
        (["OK", "I have no tools."], "text ✓, a tool ✗", "choose another model"),
        ([*ABLE[:2], "No idea."], "a second turn ✗", "It said: No idea."),
    ],
)
def test_a_failure_is_named_with_its_remedy(server, chimera, replies, verdict, advice):
    server.add(*replies)
    code, (finding,) = live(chimera, CHIMERA_MAX_RETRIES="0")
    assert (code, finding["state"], len(server.requests)) == (1, "error", len(replies))
    assert verdict in finding["detail"]
    assert advice in finding["detail"] + finding["remedy"]


def test_no_fallback_answers_for_a_broken_model(server, chimera):
    server.add(Reply("no such model", status=404), *ABLE)
    _, findings = live(chimera, CHIMERA_FALLBACK_MODELS="openai/spare")
    assert [finding["state"] for finding in findings] == ["error", "ok"]


def test_it_keeps_to_a_ceiling(server, chimera):
    _, (finding,) = live(chimera, "--max-usd", "0.000001")
    assert "not sent" in finding["detail"]
    assert not server.requests
