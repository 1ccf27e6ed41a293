"""Every adapter, with its real client library, against the one suite."""

import pytest

import chat_platforms
from chimera.testing import conformance


class Adapter(conformance.TransportConformance):
    @pytest.fixture
    async def platform(self):
        async with self.stand_in() as running:
            self.name = running.name
            yield running


class TestDiscord(Adapter):
    stand_in = chat_platforms.Discord


class TestSlack(Adapter):
    stand_in = chat_platforms.Slack


class TestTelegram(Adapter):
    stand_in = chat_platforms.Telegram


class TestWhatsApp(Adapter):
    stand_in = chat_platforms.WhatsApp


class TestSignalOverJsonRpc(Adapter):
    stand_in = chat_platforms.Signal


class TestSignalPolled(Adapter):
    def stand_in(self):
        return chat_platforms.Signal("normal")
