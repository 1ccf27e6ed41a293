"""Spotify: its tools, and the login behind playback."""
