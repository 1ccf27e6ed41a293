"""The drivers behind `chimera.shell`."""
