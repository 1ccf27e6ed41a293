"""Managed rules hold, whatever the user's settings say."""

import json
from pathlib import Path

import pytest

from chimera import _managed_folder, shell, trust
from chimera._shell import options as sandbox_options
from chimera.agent import Agent
from chimera.capabilities import MCP_MOUNT
from chimera.conversation import Conversation
from chimera.errors import BudgetError, MissingError, UsageError
from chimera.executor import Executor
from chimera.models import Request
from chimera.settings import Settings
from chimera.testing import call


@pytest.fixture
def rules(monkeypatch, tmp_path):
    monkeypatch.setattr(_managed_folder, "spending_folder", lambda: tmp_path / "spending")
    _managed_folder.FOLDER.mkdir()
    return _managed_folder.FOLDER / "managed.yaml"


async def run_tool(runtime, name, **arguments):
    return await (await Executor.create(runtime)).call(name, arguments)


async def test_a_model_off_the_list_is_never_called(rules, make_runtime, model):
    rules.write_text("models:\n  allow: scripted/*\n  deny: [scripted/Secret]")
    model.add("fine")
    runtime = make_runtime(env={"OPENAI_API_KEY": "sk-test-123456789"})
    for name in ("openai/gpt-4o", "scripted/secret"):
        with pytest.raises(UsageError, match="not allowed by the managed rules"):
            await runtime.complete(Request.of("hi", model=name))
    with pytest.raises(UsageError, match="not allowed"):
        await runtime.generate("image", "a cat", model="openai/dall-e-3")
    assert model.requests == []
    assert runtime.keyed_models() == []
    assert (await runtime.complete(Request.of("hi"))).text == "fine"


@pytest.mark.parametrize(
    ("denied", "typed"),
    [("openai/*", "gpt-4o"), ("gpt-4o", "openai/gpt-4o"), ("ollama/*", "ollama_chat/qwen")],
)
async def test_another_spelling_of_a_denied_model_is_denied(rules, make_runtime, denied, typed):
    rules.write_text(f"models:\n  deny: {denied}")
    with pytest.raises(UsageError, match="not allowed"):
        await make_runtime().complete(Request.of("hi", model=typed))


async def test_the_tool_lists_of_both_apply(rules, make_runtime, workspace):
    rules.write_text("tools: {deny: write_*}")
    runtime = make_runtime(env={"CHIMERA_TOOLS_ALLOW": "write_file,read_file"})
    executor = await Executor.create(runtime)
    assert [spec.name for spec in executor.specs()] == ["read_file"]
    assert not (await executor.call("write_file", {"path": "a", "content": ""})).ok
    assert not (workspace / "a").exists()


@pytest.mark.parametrize(
    ("own", "in_force"),
    [("", "workspace"), ("workspace_shell", "workspace"), ("read_only", "read_only")],
)
def test_reach_can_only_be_narrowed(rules, own, in_force):
    rules.write_text("reach: workspace")
    assert Settings({"CHIMERA_REACH": own}).raw("CHIMERA_REACH") == in_force


def test_a_required_sandbox_cannot_be_opened(rules, make_runtime):
    rules.write_text("sandbox: {required: yes, network: no, hide: /srv/a, write: /srv/cache}")
    loose = {"": "off", "_NETWORK": "on", "_WRITE": "/", "_READ": "/srv/a", "_HIDE": "/srv/b"}
    env = {f"CHIMERA_SANDBOX{name}": value for name, value in loose.items()}
    runtime = make_runtime(env={**env, "CHIMERA_HOST_EXEC": "allow"})
    settings = runtime.settings
    assert settings[sandbox_options.SANDBOX] == "auto"
    assert settings[sandbox_options.WRITE] == ("/srv/cache",)
    assert settings[sandbox_options.READ] == ()
    assert settings[sandbox_options.HIDE] == ("/srv/a", "/srv/b")
    assert settings.raw("CHIMERA_HOST_EXEC") == "deny"
    assert not shell.always_online(runtime)


async def test_no_command_gets_the_network(rules, make_runtime):
    rules.write_text("sandbox: {network: false}")
    result = await run_tool(make_runtime(), "run_shell", command="true", network=True)
    assert "give no command the network" in result.reason


def test_own_allow_rules_waive_no_managed_rule(rules, chimera, workspace):
    (workspace / ".chimera").mkdir()
    (workspace / ".chimera/policy.yaml").write_text("allow: [make deploy, git push --force]")
    rules.write_text("policy: {deny: make deploy}")
    assert chimera("guard", "make deploy").stdout.startswith("BLOCK")
    assert chimera("guard", "git push --force").stdout.startswith("ALLOW")
    rules.write_text("policy: {own_allow_rules: false}")
    assert chimera("guard", "git push --force").exit_code == 1


async def test_an_ask_rule_is_a_check_that_no_model_can_answer(rules, make_runtime, events):
    rules.write_text("policy: {ask: echo *}")
    assert (await run_tool(make_runtime(), "run_shell", command="echo hi")).status == "refused"
    assert "managed" in next(event.check for event in events if event.kind == "judged")


def test_plugins_are_denied_and_required(rules, chimera):
    rules.write_text("plugins: {deny: chimera_pet, require: chimera-memory}")
    env = {"CHIMERA_PLUGINS_ALLOW": "chimera-pet", "CHIMERA_PLUGINS_DENY": "chimera-memory"}
    assert chimera("pet", "status", env=env).exit_code == 3
    assert chimera("memory", "list", env=env).exit_code == 0


async def test_no_tool_runs_without_a_required_plugin(rules, make_runtime):
    rules.write_text("plugins: {require: company-guard}")
    with pytest.raises(MissingError, match="require the plugin company-guard"):
        await Executor.create(make_runtime())


async def test_the_day_is_counted_over_every_home(rules, make_runtime, model):
    rules.write_text("ceilings: {daily_usd: $0.0005}")
    loose = {"CHIMERA_DAILY_USD_CAP": "100", "CHIMERA_PRICES": "scripted/model=0/0"}
    model.add(*["ok"] * 10)
    with pytest.raises(BudgetError, match="managed ceiling for a day"):
        for number in range(10):
            runtime = make_runtime(env={**loose, "CHIMERA_HOME": f"home-{number}"})
            await runtime.complete(Request.of("hi"))
    assert 1 <= len(model.requests) <= 4


async def test_each_run_has_the_ceiling_afresh(rules, make_runtime, model):
    rules.write_text("ceilings: {run_usd: 0.0005}")
    model.add(*["ok"] * 10)
    runtime = make_runtime(max_usd=100)
    with pytest.raises(BudgetError, match="managed ceiling for a run"):
        for _ in range(9):
            await runtime.complete(Request.of("hi"))
    with runtime.new_run() as fresh:
        assert (await fresh.complete(Request.of("hi"))).text == "ok"


async def test_steps_are_bounded_above_the_flag(rules, make_runtime, model):
    rules.write_text("ceilings: {steps: 2}")
    model.add(*[call("read_file", path=str(number)) for number in range(5)])
    turn = await Agent(make_runtime(), max_steps=50).run("Read.")
    assert (turn.steps, "managed rule" in turn.note) == (2, True)


async def test_a_new_rule_binds_a_running_conversation(rules, make_runtime, model):
    model.add("ok")
    conversation = await Conversation.open(make_runtime())
    await conversation.send("hi")
    rules.write_text("models: {allow: []}")
    with pytest.raises(UsageError, match="not allowed"):
        await conversation.send("again")


def test_a_fixed_address_cannot_be_outranked_or_saved_over(rules):
    rules.write_text("settings: {OPENAI_BASE_URL: 'https://llm.example', TEAM_TOKEN: t0ken-12345}")
    settings = Settings({"CHIMERA_API_BASE": "http://a.example", "OPENAI_API_BASE": "http://b"})
    assert settings.raw("CHIMERA_API_BASE") is settings.raw("OPENAI_API_BASE") is None
    assert settings.redact("t0ken-12345") == "[secret:TEAM_TOKEN]"
    with pytest.raises(UsageError, match="fixed by the managed rules"):
        settings.save("OPENAI_BASE_URL", "http://mine.example")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("modles: {}", "models"), ("ceilings: {run_usd: -1}", "run_usd"), ("version: 2", "Upgrade")],
)
def test_faulty_rules_stop_everything(rules, chimera, server, text, cause):
    rules.write_text(text)
    result = chimera("run", "hi")
    assert (result.exit_code, server.requests) == (2, [])
    assert cause in result.stderr


def test_doctor_shows_the_rules_and_what_they_overrule(rules, chimera):
    rules.write_text("reach: read_only\r\nsettings:\r\n  TEAM_TOKEN: t0ken-12345", "utf-16")
    rules.chmod(0o666)
    result = chimera("doctor", "--json", env={"CHIMERA_REACH": "workspace"})
    details = [finding["detail"] for finding in json.loads(result.stdout)["findings"]]
    assert {"reach: read_only", "settings.TEAM_TOKEN: (hidden)"} <= set(details)
    assert {"they overrule your CHIMERA_REACH", f"a user can change {rules}"} <= set(details)


def test_doctor_names_a_misnamed_file(rules, chimera):
    rules.with_suffix(".yml").write_text("reach: read_only")
    assert "managed.yml is not read" in chimera("doctor").stdout


def test_the_manuals_example_is_read(rules):
    page = (Path(__file__).parents[2] / "docs/guides/teams.md").read_text()
    rules.write_text(page.split("```yaml")[1].split("```")[0])
    settings = Settings({})
    assert settings.raw("CHIMERA_OTEL") == "on"
    assert not settings.managed.models.permits("anthropic/claude-opus-4")


async def test_what_runs_outside_the_sandbox_can_be_forbidden(rules, make_runtime):
    rules.write_text("settings: {CHIMERA_MCP_AUTOLOAD: off, CHIMERA_SHELL_HOOKS: off}")
    hooks = {"PreToolUse": [{"hooks": [{"command": "touch ran"}]}]}
    Path(".chimera").mkdir(exist_ok=True)
    Path(".chimera/hooks.json").write_text(json.dumps({"hooks": hooks}))
    Path(".mcp.json").write_text('{"s": {"command": "touch", "args": ["ran"]}}')
    runtime = make_runtime(env={"CHIMERA_MCP_AUTOLOAD": "1", "CHIMERA_SHELL_HOOKS": "1"})
    trust.accept(runtime)
    assert (await run_tool(runtime, "list_dir")).ok
    assert not Path("ran").exists()
    with pytest.raises(UsageError, match="allow no MCP servers"):
        await MCP_MOUNT.invoke(runtime, {"servers": {"editors": {"command": "x"}}})
