"""`chimera review`: findings about a diff, from models that can only read."""
