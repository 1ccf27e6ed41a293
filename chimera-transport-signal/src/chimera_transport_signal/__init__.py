"""Chimera on Signal."""
