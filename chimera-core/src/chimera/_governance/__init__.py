"""The checks that every installation has, given through the governance hook like any other."""
