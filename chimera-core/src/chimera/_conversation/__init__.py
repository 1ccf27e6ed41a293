"""The parts of `chimera.conversation`."""
