"""The workings behind `chimera.conversation`, `chat`, `display`, `markup` and `threads`.

The core finds them as drivers, and they use only its public names.
"""
