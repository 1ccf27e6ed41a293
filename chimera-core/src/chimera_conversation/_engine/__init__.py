"""A conversation: its thread, its turns, its commands and its undo.

Begin at `conversation.py`. A turn's `work` runs inside `taking`, while the `recorder` writes it
to the `thread`.
"""
