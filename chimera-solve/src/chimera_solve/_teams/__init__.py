"""Crews, the lifecycle, and agents designed for one job."""
