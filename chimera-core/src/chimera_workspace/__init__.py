"""The drivers behind `chimera.shell` and `chimera.snapshots`.

They are one package because a command's writes go into a journal while it runs.
"""
