"""The checks that judge every tool call."""
