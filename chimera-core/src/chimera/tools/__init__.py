"""The contract for tools is in `chimera.tools.base`."""
