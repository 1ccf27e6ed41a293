"""Trajectories, training data from them, and tuning."""
