"""`chimera tui`: the conversation in a full-screen terminal interface."""
