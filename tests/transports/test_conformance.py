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


@pytest.mark.parametrize(
    ("fault", "value", "test"),
    [
        ("as_code", None, "test_it_pings_nobody_and_has_no_link_fetched"),
        (
            "parts",
            lambda _, text: [text.replace("<", "&lt;")[:30]],
            "test_markup_is_translated_and_code_stays_exact",
        ),
    ],
)
async def test_the_suite_fails_a_careless_adapter(open_transport, monkeypatch, fault, value, test):
    monkeypatch.setattr(f"chimera_transport_telegram._markup.Html.{fault}", value)
    transport = await open_transport(telegram := chat_platforms.Telegram())
    with pytest.raises(AssertionError):
        await getattr(conformance.TransportConformance(), test)(transport, telegram)
