"""`chimera solve`: keep a change only when a real check passes."""
