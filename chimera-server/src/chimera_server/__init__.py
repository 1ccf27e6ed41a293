"""The gateway: one governed agent over HTTP, chat platforms, webhooks and MCP."""
