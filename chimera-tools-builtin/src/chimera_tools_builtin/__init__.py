"""The built-in tools and sandboxes. Reach them through the host: nothing here is public."""
