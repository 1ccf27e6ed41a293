"""Learning from solves: lessons, reasoning cards and skills."""
