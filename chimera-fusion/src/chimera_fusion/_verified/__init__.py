"""Answers that are checked against their documents before they are shown."""
