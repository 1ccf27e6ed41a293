"""From a reply in Markdown to messages that fit a chat platform. Begin at `splitter.py`."""
