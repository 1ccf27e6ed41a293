"""Memory, history, learning and migration. Other plugins reach them through the host."""
