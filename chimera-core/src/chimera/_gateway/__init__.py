"""The one path of every model call: budget, cache, key pool, retries, fallback, receipt."""
