"""Benches, and training data and tuning from what the agent did."""
