"""`chimera backup`: everything stored, in one file, without keys."""
