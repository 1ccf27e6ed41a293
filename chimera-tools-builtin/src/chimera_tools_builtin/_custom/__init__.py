"""What people write for other agents: Markdown commands and agents, and shell hooks."""
