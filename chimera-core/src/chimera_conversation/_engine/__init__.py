"""A conversation: its thread, its turns, its commands and its undo.

Begin at `engine.py`. A turn's `work` runs inside `taking`, while the `recorder` writes it
to the `thread`.
"""
