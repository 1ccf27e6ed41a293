"""Skill folders, and the search for skills and tools."""
