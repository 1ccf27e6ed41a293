"""Unattended work that survives crashes and spreads over machines."""
