"""Chimera on Discord."""
