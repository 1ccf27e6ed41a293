"""From events to the items that a screen shows. Begin at `reducer.py`."""
