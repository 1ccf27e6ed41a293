"""The model providers that every install has."""
