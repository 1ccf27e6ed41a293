"""Stand-ins for the chat platforms, written from their documentation."""

from chat_platforms._discord import Discord
from chat_platforms._signal import Signal
from chat_platforms._slack import Slack
from chat_platforms._telegram import Telegram
from chat_platforms._whatsapp import WhatsApp

ALL = (Discord, Signal, Slack, Telegram, WhatsApp)

__all__ = ["ALL", "Discord", "Signal", "Slack", "Telegram", "WhatsApp"]
