"""What keeps a long turn on course: summaries, a plan, sub-agents, and what the model knows."""
