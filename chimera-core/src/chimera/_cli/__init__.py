"""The `chimera` program: its entry point, its terminal, and one module for each command."""
