"""Answering one request with several models."""
