"""The parts of `chimera.shell`."""
