"""`chimera acp`: the conversation in an editor, through the Agent Client Protocol."""
