"""Scripted panels and stand-in services."""

import pytest

import web_stand_in


@pytest.fixture(autouse=True)
def _no_real_verifier(_clean_environment, monkeypatch, tmp_path):
    """Keep a downloaded embedded model, and the real OpenRouter, out of reach."""
    monkeypatch.setenv("CHIMERA_LOCAL_CACHE", str(tmp_path / "no-models"))
    monkeypatch.setenv("CHIMERA_OPENROUTER_DECISIONS_BASE", "http://:0")


@pytest.fixture
def service(_no_real_verifier, monkeypatch):
    """One loopback server that stands in for both Ollama and OpenRouter's decisions."""
    with web_stand_in.serving() as running:
        monkeypatch.setenv("OLLAMA_API_BASE", running.url)
        monkeypatch.setenv("CHIMERA_OPENROUTER_DECISIONS_BASE", running.url)
        monkeypatch.setenv("CHIMERA_MAX_RETRIES", "0")
        yield running


@pytest.fixture
def panel(model, make_runtime):
    """Build a runtime in which `scripted/NAME` gives the line that the keyword NAME holds.

    The panel is a, b and c. A list is a line for each call in turn.
    """

    def make(env=None, given=None, **lines):
        lines = {"judge": '{"consensus": ["all"], "best": "A"}', "synth": "fused", **lines}

        def answer(request):
            line = lines[request.model.removeprefix("scripted/")]
            line = line.pop(0) if isinstance(line, list) else line
            return line(request) if callable(line) else line

        model.otherwise = answer
        settings = {
            "CHIMERA_FUSION_PANEL": "scripted/a,scripted/b,scripted/c",
            "CHIMERA_FUSION_JUDGE": "scripted/judge",
            "CHIMERA_FUSION_SYNTHESIZER": "scripted/synth",
            "CHIMERA_MAX_RETRIES": "0",
        }
        return make_runtime(env={**settings, **(env or {})}, **(given or {}))

    return make


@pytest.fixture
def asked(model):
    """Return the short names of the models called so far, in order."""
    return lambda: [request.model.removeprefix("scripted/") for request in model.requests]


@pytest.fixture
def said(events):
    """Return the text of every event of a kind."""
    return lambda kind: [event.text for event in events if isinstance(event, kind)]
