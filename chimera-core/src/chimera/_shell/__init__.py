"""The parts of `chimera.shell` that every turn needs, even one that runs no command."""
