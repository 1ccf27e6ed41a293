"""The `guard` and `audit` commands."""
