"""The tools that read, search and change the workspace."""
