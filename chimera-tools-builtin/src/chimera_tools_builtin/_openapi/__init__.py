"""Turning an OpenAPI description into tools."""
