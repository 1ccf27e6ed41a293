"""The workings of `chimera.snapshots`."""
