import pytest

from chimera.conversation import Conversation, Options


@pytest.fixture
def start(make_runtime):
    """Open a conversation on a runtime of its own, as another process would."""

    async def start(thread="t", options=None, **given):
        return await Conversation.open(make_runtime(**given), thread, Options(**options or {}))

    return start
