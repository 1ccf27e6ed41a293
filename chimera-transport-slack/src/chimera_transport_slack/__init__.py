"""Chimera on Slack."""
