"""Settings says what is so: of keys, models and addresses, against the strict stand-ins."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

import httpx
import pytest

import automation_kit
from app_kit import PATIENCE, until
from chimera import _managed_folder
from chimera.conversation import Options
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedServer, call

NEW_USER = {"CHIMERA_DEFAULT_MODEL": None, "CHIMERA_PLUGINS_DENY": "chimera-provider-local"}
GOOD, WRONG, SLOW = "sk-good-1234-abcd", "sk-wrong-1234-abcd", "sk-slow-1234-abcd"
LEASE = b"The rent is 950 euros a month. The deposit is returned within 30 days."


@pytest.fixture
def served():
    """A provider that knows two keys, and holds a call with SLOW until `resume` is set."""

    def reply(request):
        headers = str(request.headers)
        if SLOW in headers:
            running.reached.set()
            running.resume.wait(PATIENCE)
        elif GOOD not in headers:
            return Reply("no such key", status=401)
        return running.answer(request)

    with ScriptedServer(otherwise=reply) as running:
        running.reached, running.resume = threading.Event(), threading.Event()
        running.answer = lambda request: "OK"
        yield running
        running.resume.set()
    assert running.strict and running.refusals == []


def saved(name):
    return Settings().raw(name)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "openrouter"])
def test_from_the_first_run_to_a_verified_answer(start, served, provider):
    name = provider.upper()
    app = start(
        {
            **NEW_USER,
            f"{name}_API_BASE": served.url,
            "CHIMERA_DECISION_BACKEND": "hosted_verbalized",
        }
    )
    assert "no such key" in app.post("setup/key", 502, provider=provider, key=WRONG)["error"]
    assert (saved(f"{name}_API_KEY"), app.get("status")["model"]) == (None, "")
    app.post("setup/key", provider=provider, key=GOOD)
    assert app.get("status")["model"].startswith(provider)

    def answer(request):
        if "one JSON object" in json.dumps(request.body):
            return '{"yes": 0.98, "no": 0.02}'
        return "The rent is 950 euros a month."

    served.answer = answer
    app.attach("lease.txt", LEASE)
    (verdict,) = app.turn("What is the rent?").of("verdict")
    assert verdict["verdict"] == "supported"
    assert "hosted_verbalized" in verdict["verifier"]


def test_a_wrong_key_leaves_the_good_one_and_all_else(start, served):
    Settings().save("OPENAI_API_KEY", GOOD)
    app = start({"OPENAI_API_BASE": served.url})
    values = {"OPENAI_API_KEY": WRONG, "CHIMERA_REACH": "read_only"}
    assert "not saved" in app.post("settings", 502, values=values)["error"]
    assert (saved("OPENAI_API_KEY"), saved("CHIMERA_REACH")) == (GOOD, None)
    assert app.runtime.settings.raw("OPENAI_API_KEY") == GOOD


@pytest.mark.parametrize(("late", "status"), [("OK", 409), (Reply("no", status=401), 502)])
def test_a_key_under_check_is_nowhere_and_never_undoes_a_later_one(start, served, late, status):
    app = start({**NEW_USER, "OPENAI_API_BASE": served.url})
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(app.post, "setup/key", status, provider="openai", key=SLOW)
        until(served.reached.is_set)
        assert (saved("OPENAI_API_KEY"), app.get("status")["model"]) == (None, "")
        app.post("setup/key", provider="openai", key=GOOD)
        served.answer = lambda request: late
        served.resume.set()
        slow.result()
    assert saved("OPENAI_API_KEY") == GOOD


def test_an_app_killed_during_a_keys_check_has_stored_it_nowhere(served, monkeypatch):
    Settings().save("OPENAI_API_KEY", GOOD)
    monkeypatch.setenv("OPENAI_API_BASE", served.url)
    process = automation_kit.start("app", "--port", 0, "--no-open", stdout=PIPE, text=True)
    with process, ThreadPoolExecutor() as pool:
        try:
            address, _, ticket = process.stdout.readline().strip().partition("/#ticket=")
            key = httpx.post(f"{address}/api/enter", json={"ticket": ticket}).json()["key"]
            pool.submit(
                httpx.post,
                f"{address}/api/setup/key",
                json={"provider": "openai", "key": SLOW},
                headers={"Authorization": f"Bearer {key}"},
                timeout=PATIENCE,
            )
            until(served.reached.is_set)
        finally:
            process.kill()
    settings = Settings()
    assert settings.raw("OPENAI_API_KEY") == GOOD
    files = [*settings.config_dir.rglob("*"), *settings.home.rglob("*")]
    assert [path for path in files if path.is_file() and SLOW.encode() in path.read_bytes()] == []


def test_a_proxys_key_is_tried_with_its_model_and_another_key_never_reaches_it(start, served):
    proxy = {"CHIMERA_DEFAULT_MODEL": "openai/house", "CHIMERA_API_BASE": served.url}
    with ScriptedServer("OK") as other:
        app = start({**proxy, "OPENROUTER_API_BASE": other.url})
        app.post("settings", values={"OPENAI_API_KEY": GOOD})
        app.post("settings", values={"OPENROUTER_API_KEY": WRONG})
    assert [request.body["model"] for request in served.requests] == ["house"]


def test_a_line_added_to_the_env_file_binds_the_next_turn(app, model):
    model.add("Hello.", call("write_file", path="a", content="b"), "Oh.")
    app.turn("Hello")
    Path(".env").write_text("CHIMERA_REACH=read_only\nCHIMERA_PLUGINS_DENY=chimera-pet\n")
    assert "once you restart" in json.dumps(app.turn("Write").items)
    assert not Path("a").exists()
    shown = app.get("settings")
    assert shown["values"]["CHIMERA_REACH"]["fixed_by"].endswith(".env")
    assert "CHIMERA_PLUGINS_DENY has changed" in shown["warnings"][0]


def test_the_flag_locks_the_default_model(start):
    app = start({"CHIMERA_DEFAULT_MODEL": None}, Options(model="scripted/flagged"))
    assert app.get("settings")["values"]["CHIMERA_DEFAULT_MODEL"]["value"] == "scripted/flagged"
    assert "--model" in app.post("settings", 400, values={"CHIMERA_DEFAULT_MODEL": "a/b"})["error"]


def test_a_managed_setting_is_locked_and_a_bounded_one_can_be_tightened(app):
    _managed_folder.FOLDER.mkdir()
    (_managed_folder.FOLDER / "managed.yaml").write_text("reach: workspace\nsandbox: {network: no}")
    assert "administrator" in app.get("settings")["values"]["CHIMERA_SANDBOX_NETWORK"]["fixed_by"]
    app.post("settings", 400, values={"CHIMERA_SANDBOX_NETWORK": "on"})
    for wanted, in_force in (("workspace_shell", "workspace"), ("read_only", "read_only")):
        reach = app.post("settings", values={"CHIMERA_REACH": wanted})["values"]["CHIMERA_REACH"]
        assert (reach["value"], reach["fixed_by"]) == (in_force, "")
        assert ("administrator" in reach["problem"]) == (wanted != in_force)


def test_a_key_is_tried_with_a_model_that_the_managed_rules_allow(start, served):
    _managed_folder.FOLDER.mkdir()
    (_managed_folder.FOLDER / "managed.yaml").write_text("models: {allow: [openai/gpt-4o]}")
    app = start({**NEW_USER, "OPENAI_API_BASE": served.url, "ANTHROPIC_API_BASE": served.url})
    assert "managed rules" in app.post("setup/key", 400, provider="anthropic", key=GOOD)["error"]
    app.post("setup/key", provider="openai", key=GOOD)
    assert [request.body["model"] for request in served.requests] == ["gpt-4o"]
    assert (saved("OPENAI_API_KEY"), saved("ANTHROPIC_API_KEY")) == (GOOD, None)


def test_a_doubtful_model_gets_a_warning(start):
    app = start({"CHIMERA_DEFAULT_MODEL": None, "OPENAI_API_KEY": GOOD})
    for model, says in {
        "not a model": "not a model's name",
        "nonsense": "not a model's name",
        "opnai/gpt-4o": "Check its spelling",
        "openai/gtp-4o": "Check its spelling",
        "anthropic/claude-haiku-5-5": "ANTHROPIC_API_KEY",
        "openai/gpt-4o": "",
        "gpt-4o": "",
        "ollama_chat/my-own": "",
        "scripted/model": "",
    }.items():
        shown = app.post("settings", values={"CHIMERA_DEFAULT_MODEL": model})
        problem = shown["values"]["CHIMERA_DEFAULT_MODEL"]["problem"]
        assert says in problem and bool(says) == bool(problem), (model, problem)


def test_each_providers_address_is_shown(start):
    keys = {"OPENAI_API_KEY": GOOD, "ANTHROPIC_API_KEY": WRONG, "CHIMERA_DEFAULT_MODEL": None}
    app = start({**keys, "CHIMERA_API_BASE": "https://ann:hunter2222@proxy.example/v1"})
    assert all("could be meant" in route["problem"] for route in app.get("settings")["addresses"])
    shown = app.post("settings", values={"CHIMERA_DEFAULT_MODEL": "openai/gpt-4o"})
    assert [(r["provider"], r["address"], r["yours"]) for r in shown["addresses"]] == [
        ("openai", "https://proxy.example/v1", True),
        ("anthropic", "https://api.anthropic.com", False),
    ]
