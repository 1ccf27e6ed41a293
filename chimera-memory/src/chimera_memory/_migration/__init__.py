"""Importing another agent's home: a reader for each agent fills a `Source`, which is merged."""
