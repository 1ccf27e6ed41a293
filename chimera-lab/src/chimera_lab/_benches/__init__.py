"""The benches: each runs tasks and returns one kind of report."""
