"""Specs, and whether a workspace meets them."""
