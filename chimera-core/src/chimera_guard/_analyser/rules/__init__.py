"""What each program does, by topic. A module lists its programs in `RULES`."""
