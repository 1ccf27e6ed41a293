"""The MCP client. Only `session` imports the `mcp` library, which takes a second."""
