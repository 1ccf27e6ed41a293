"""A running process takes up changed settings, or says that it cannot."""

import os
import subprocess
from pathlib import Path

import pytest

from chimera import inventory
from chimera.conversation import Conversation
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.settings import Settings
from chimera.testing import call
from chimera.tools.base import Tool

KEY = "sk-or-1234-abcd-5678"


def warnings(events):
    return [e.text for e in events if isinstance(e, Notice) and e.level == "warning"]


async def test_each_turn_obeys_the_file_as_it_then_is(make_runtime, model):
    chat = await Conversation.open(make_runtime())
    for name, line in (("a", ""), ("b", "CHIMERA_REACH=read_only"), ("c", "")):
        Path(".env").write_text(line)
        model.add(call("write_file", path=name, content="x"), "Done.")
        await chat.handle(f"Write {name}")
    assert [Path(name).exists() for name in "abc"] == [True, False, True]


async def test_what_needs_a_restart_stays_and_is_named_once(make_runtime, events):
    runtime = make_runtime()
    for more in ("", "CHIMERA_TIMEOUT=5\n"):
        Path(".env").write_text(f"CHIMERA_DATABASE_URL=postgresql://nowhere/db\n{more}")
        runtime.refresh_settings()
    said = ["CHIMERA_DATABASE_URL has changed, but applies only once you restart Chimera."]
    assert warnings(events) == inventory.setting_warnings(runtime) == said
    assert runtime.settings.raw("CHIMERA_DATABASE_URL") is None
    assert runtime.settings.raw("CHIMERA_TIMEOUT") == "5"
    Path(".env").unlink()
    runtime.refresh_settings()
    assert inventory.setting_warnings(runtime) == []


async def test_a_misspelt_or_untrusted_change_is_named(make_runtime, events):
    Path(".env").write_text("A=1\n")
    subprocess.run("git init -q && git add .env", shell=True, check=True)
    runtime = make_runtime()
    Path(".env").write_text("CHIMERA_SANDBOX=off\nCHIMERA_RAECH=read_only\n")
    runtime.refresh_settings()
    assert runtime.settings.raw("CHIMERA_SANDBOX") is None
    misspelt, untrusted = warnings(events)
    assert "CHIMERA_REACH?" in misspelt and "chimera trust" in untrusted
    subprocess.run(["git", "rm", "-qf", "--cached", ".env"], check=True)
    Path(".env").write_text("CHIMERA_SANDBOX=off\n")
    runtime.refresh_settings()
    assert runtime.settings.raw("CHIMERA_SANDBOX") == "off"


async def test_no_turn_runs_on_the_old_settings_while_the_file_is_unusable(make_runtime, model):
    chat = await Conversation.open(make_runtime())
    Path(".env").write_text("CHIMERA_REACH=read_only" + " " * 3000)
    for _ in range(2):
        with pytest.raises(UsageError, match="2,000 blanks"):
            await chat.handle("Hello")
    assert model.requests == []


async def test_prices_and_optional_tools_follow_and_a_removed_key_stays_masked(make_runtime):
    Settings().save("TAVILY_API_KEY", KEY)
    runtime = make_runtime()
    await runtime.model_info()
    assert "web_search" in runtime.derive().all(Tool)
    Settings().save("TAVILY_API_KEY", None)
    Settings().save("CHIMERA_PRICES", "scripted/model=7/9")
    runtime.refresh_settings()
    assert (await runtime.model_info()).price.output == 9
    assert "web_search" not in runtime.derive().all(Tool)
    assert runtime.settings.redact(KEY) == "[secret:TAVILY_API_KEY]"


def test_a_trial_stores_nothing_and_keeps_the_address_with_its_owner():
    environ = {**os.environ, "OPENAI_API_KEY": "sk-0000", "CHIMERA_API_BASE": "http://proxy/v1"}
    settings = Settings(environ)
    trial = settings.as_if_saved("GROQ_API_KEY", KEY)
    assert (trial.raw("GROQ_API_KEY"), trial.raw("CHIMERA_API_BASE_OWNERS")) == (
        KEY,
        "openai@proxy",
    )
    assert settings.raw("GROQ_API_KEY") is None
    assert not (settings.config_dir / ".env").exists()
