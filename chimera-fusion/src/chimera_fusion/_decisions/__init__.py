"""Typed questions, and the backends that answer them with probabilities."""
