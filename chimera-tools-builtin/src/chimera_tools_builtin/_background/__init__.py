"""Commands that keep running across steps and turns, and the ways to reach their ports."""
