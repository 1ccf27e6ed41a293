"""The routes of the first run and of Settings."""

import json
import time
from pathlib import Path

import pytest

from app_kit import PATIENCE, Embedded
from chimera.providers import ProviderError
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedServer, call
from decision_stand_ins import Oracle

NEW_USER = {"CHIMERA_DEFAULT_MODEL": None, "CHIMERA_PLUGINS_DENY": "chimera-provider-local"}
KEY = "sk-or-1234-abcd"


def saved(name):
    return Settings().raw(name)


def download(app, until):
    deadline = time.monotonic() + PATIENCE
    while not until(job := app.get("setup/download")):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return job


@pytest.fixture
def served():
    with ScriptedServer() as running:
        yield running


def test_the_models_of_ollama_and_lm_studio_are_offered(start, served):
    served.pages = {
        "/api/tags": {"models": [{"name": "qwen3:8b"}, {"name": "nomic-embed-text"}]},
        "/v1/models": {"data": [{"id": "gemma"}]},
    }
    ollama = served.url.removesuffix("/v1")
    app = start({**NEW_USER, "OLLAMA_API_BASE": ollama, "CHIMERA_LM_STUDIO_BASE_URL": served.url})
    found = app.get("setup")
    assert {o["model"] for o in found["offers"]} == {"ollama_chat/qwen3:8b", "lm_studio/gemma"}
    assert "chimera-provider-local" in found["no_embedded"]
    assert app.get("status")["model"] == ""
    app.post("setup/model", 400, model="lm_studio/gone")
    assert app.post("setup/model", model="lm_studio/gemma") == {"state": "done"}
    assert app.get("status")["model"] == saved("CHIMERA_DEFAULT_MODEL") == "lm_studio/gemma"


def test_the_embedded_model_is_the_default_only_once_it_has_answered(start):
    app = start(NEW_USER, providers=[embedded := Embedded()])
    app.post("setup/model", model="local")
    assert download(app, lambda job: job["progress"])["progress"]["done"] == 40
    app.post("setup/model", 409, model="local")
    assert app.post("setup/cancel") == {"state": "idle"}

    embedded.error = ProviderError("the disk is full")
    embedded.resume.set()
    app.post("setup/model", model="local")
    assert "the disk is full" in download(app, lambda job: job["state"] == "failed")["error"]
    assert saved("CHIMERA_DEFAULT_MODEL") is None

    embedded.error = None
    app.post("setup/model", model="local")
    download(app, lambda job: job["state"] == "done")
    assert saved("CHIMERA_DEFAULT_MODEL") == "local"


def test_a_first_key_is_kept_only_if_it_works(start, served):
    app = start({**NEW_USER, "OPENROUTER_API_BASE": served.url})
    served.add(Reply(f"no such key {KEY}", status=401), "OK")
    refused = app.post("setup/key", 502, provider="openrouter", key=KEY)["error"]
    assert ("no such key" in refused, KEY in refused) == (True, False)
    assert (saved("OPENROUTER_API_KEY"), app.get("status")["model"]) == (None, "")
    app.post("setup/key", provider="openrouter", key=f" {KEY}\n")
    assert served.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    assert app.get("status")["model"].startswith("openrouter/")


def test_a_key_can_be_written_and_removed_but_not_read(start, served):
    app = start({"OPENROUTER_API_BASE": served.url})
    served.add("OK")
    shown = app.post("settings", values={"OPENROUTER_API_KEY": "short"})
    assert (saved("OPENROUTER_API_KEY"), "short" in json.dumps(shown)) == ("short", False)
    assert [key["provider"] for key in shown["keys"] if key["set"]] == ["openrouter"]
    app.post("settings", 400, values={"CHIMERA_FUSION_JUDGE": "${OPENROUTER_API_KEY}"})
    app.post("settings", values={"OPENROUTER_API_KEY": ""})
    assert saved("OPENROUTER_API_KEY") is None


def test_a_setting_applies_from_the_next_turn(app, model):
    model.add("Hello.", call("write_file", path="a", content="b"), "Oh.")
    app.turn("Hello")
    shown = app.post("settings", values={"CHIMERA_REACH": "read_only", "CHIMERA_SANDBOX": "off"})
    assert (shown["values"]["CHIMERA_REACH"]["value"], shown["sandbox"]["name"]) == (
        "read_only",
        None,
    )
    assert app.turn("Write").of("tool")[0]["status"] != "ok"
    assert not Path("a").exists()


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"CHIMERA_DAILY_USD_CAP": "lots"}, "use a number"),
        ({"CHIMERA_API_BASE": "http://"}, "cannot be changed here"),
        ({"CHIMERA_FUSION_JUDGE": "a\nCHIMERA_SANDBOX=off"}, "one plain line"),
        ({"CHIMERA_DEFAULT_MODEL": "a/b"}, "set by the environment"),
        ({"CHIMERA_DECISION_BACKEND": "hosted_verbalised"}, "Did you mean hosted_verbalized"),
        ({"CHIMERA_DECISION_MODEL": "a/b"}, "takes no model"),
        (
            {"CHIMERA_DECISION_BACKEND": "openrouter_decisions", "CHIMERA_DECISION_MODEL": "a/b"},
            "is refused",
        ),
    ],
)
def test_one_bad_value_saves_nothing(app, values, says):
    error = app.post("settings", 400, values={"CHIMERA_REACH": "workspace", **values})["error"]
    assert (says in error, saved("CHIMERA_REACH")) == (True, None), error


def test_a_bad_value_in_the_file_is_shown_and_can_be_mended(start):
    Settings().save("CHIMERA_DAILY_USD_CAP", "lots")
    app = start()
    assert "not valid" in app.get("settings")["values"]["CHIMERA_DAILY_USD_CAP"]["problem"]
    app.post("settings", values={"CHIMERA_DAILY_USD_CAP": "$2"})
    assert app.get("cost")["daily_cap"] == 2


def test_only_the_named_backend_is_asked_for_its_models(start):
    class Listing(Oracle):
        async def models(self, runtime):
            self.queries.append("models")
            return ["seer"]

    app = start(decision_backends=[backend := Listing(None)])
    assert "oracle" in app.get("settings")["backends"]
    assert ("local" in app.get("settings/models")["models"], backend.queries) == (True, [])
    assert app.get("settings/models", backend="oracle") == {"models": ["seer"]}


def test_memory_is_searched_and_forgotten_without_tainting_later_work(app):
    app.run(app.runtime.invoke("memory_add", {"text": "Deploys happen on Tuesdays."}))
    tainted = app.runtime.derive(ledger=type(app.runtime.ledger)(sources=["a page"]))
    app.run(tainted.invoke("memory_add", {"text": "Prices are in cents."}))
    (fact,) = app.get("memory", query="prices")["facts"]
    assert (fact["trusted"], app.runtime.ledger.tainted) == (False, False)
    app.post("memory/forget", id=fact["id"])
    assert [fact["text"] for fact in app.get("memory")["facts"]] == ["Deploys happen on Tuesdays."]


def test_the_plugin_list_is_that_of_features(app, chimera):
    listed = json.loads(chimera("features", "--json").stdout)["plugins"]
    shown = [p for p in app.get("plugins")["plugins"] if p["distribution"] != "in process"]
    assert [p["name"] for p in shown] == [p["name"] for p in listed]


def test_an_absent_plugin_is_named(start):
    denied = "chimera-automation,chimera-memory,chimera-fusion,chimera-solve"
    app = start({"CHIMERA_PLUGINS_DENY": denied})
    assert "chimera-automation" in app.get("work", 501)["error"]
    assert "chimera-memory" in app.get("memory", 501)["error"]
    assert "chimera-fusion" in app.get("settings")["no_fusion"]
    assert "chimera-fusion" in app.attach("a.txt", "text", status=501)["error"]
    assert "chimera-solve" in app.get("status")["absent"]["solve"]
