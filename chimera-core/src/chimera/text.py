"""Shortening text, and making it safe to print. Unlike `chimera.cli`, it is light to import."""

from chimera._text import head_and_tail, one_line, printable

__all__ = ["head_and_tail", "one_line", "printable"]
