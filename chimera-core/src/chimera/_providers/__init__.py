"""The two built-in providers, and the chat-completions format that they share."""
