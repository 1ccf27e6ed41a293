"""Chimera on Telegram."""
