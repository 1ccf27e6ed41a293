"""Actions described in English. Only `chimera guard` reads these, never a tool call."""
