"""Fusion that can act, typed decisions, and answers checked against their sources."""
