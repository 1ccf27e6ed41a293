"""Each provider's default model, in one long thread, against that provider's rules."""

import json

import pytest

from chimera import inventory
from chimera.conversation import Conversation, Options
from chimera.testing import Reply, StrictServer, call

PROVIDERS = [
    *("openrouter", "openai", "anthropic", "gemini", "deepseek", "mistral", "groq", "xai"),
    *("together_ai", "fireworks_ai", "cerebras", "moonshot"),
]


def test_no_provider_is_left_out(make_runtime):
    assert set(inventory.key_names(make_runtime())) == set(PROVIDERS)


def step(server, answer):
    calls = [call("list_dir"), call("read_file", path="a.txt")]
    server.add(Reply(reasoning="I will look.", calls=calls), Reply(answer, reasoning="So."))


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_tools_a_second_turn_a_switch_compaction_and_a_resume(
    provider, make_runtime, workspace
):
    (workspace / "a.txt").write_text("the kettle is blue")
    other = "openai" if provider == "anthropic" else "anthropic"
    with StrictServer(otherwise="A summary.") as own, StrictServer() as others:
        own.provider = provider
        env = {"CHIMERA_DEFAULT_MODEL": "", "CHIMERA_MAX_RETRIES": "0"}
        for name, server in ((provider, own), (other, others)):
            env |= {f"{name.upper()}_API_KEY": "sk-0000", f"{name.upper()}_API_BASE": server.url}
        models = {model.split("/")[0]: model for model in make_runtime(env=env).keyed_models()}
        env["CHIMERA_DEFAULT_MODEL"] = models[provider]

        async def turn(chat, server, answer):
            step(server, answer)
            finished = await chat.send("read a.txt")
            assert (finished.text, [done.ok for done in finished.calls]) == (answer, [True, True])
            assert "the kettle is blue" in json.dumps(server.requests[-1].body)

        chat = await Conversation.open(make_runtime(env=env), "t", Options())
        await turn(chat, own, "first")
        await turn(chat, own, "second")
        await chat.handle(f"/model {models[other]}")
        await turn(chat, others, "third")
        await chat.handle(f"/model {models[provider]}")
        await turn(chat, own, "fourth")
        assert await chat.compact()
        await turn(chat, own, "fifth")
        assert "A summary." in json.dumps(own.requests[-1].body)
        (workspace / "AGENTS.md").write_text("Use tabs.")
        resumed = await Conversation.open(make_runtime(env=env), "t", Options())
        await turn(resumed, own, "sixth")
        assert "fifth" in json.dumps(own.requests[-1].body)
    assert own.refusals == others.refusals == []
