import pytest

from chimera.prices import account_of


@pytest.fixture
def reach(server, make_runtime):
    """Make a runtime whose default model is served by the stand-in."""

    def reach(model, **env):
        account = account_of(model)
        given = {
            "CHIMERA_DEFAULT_MODEL": model,
            "CHIMERA_API_BASE": server.url,
            f"{account.upper()}_API_KEY": "sk-scripted-0000",
            "CHIMERA_MAX_RETRIES": "0",
        }
        return make_runtime(env=given | env)

    return reach
