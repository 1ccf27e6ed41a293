"""A pet to look after, and the manual's example of a plugin that adds a command."""
